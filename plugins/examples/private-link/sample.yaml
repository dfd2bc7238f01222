apiVersion: v1
kind: Secret
metadata:
  name: credentials
stringData:
  token: replace-this-token
---
apiVersion: examples.trimtab.dev/v1alpha1
kind: ControlPlane
metadata:
  name: main
spec:
  secretName: credentials
---
apiVersion: examples.trimtab.dev/v1alpha1
kind: Endpoint
metadata:
  name: api
spec:
  controlPlane: main
  hostnames: [api.shop.example, login.shop.example]
