apiVersion: v2
name: guestbook
description: A small chart for the tests that take over a Helm release
version: 1.0.0
