apiVersion: examples.trimtab.dev/v1
kind: Database
metadata: {name: orders}
spec:
  image: example.com/database:1
  tlsSecret: orders-tls
