apiVersion: v2
name: kettle
description: A small operator for the tests, with a CRD, a webhook, RBAC, and a certificate that a hook makes
version: 1.0.0
