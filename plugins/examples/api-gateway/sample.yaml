apiVersion: examples.trimtab.dev/v1alpha1
kind: ApiGateway
metadata:
  name: shop
  annotations:
    disable-async: "false" # "true" removes the listener's and the worker's autoscalers
spec:
  image: registry.example/gateway:1
  production: {hpa: true}
  listener: {replicas: 2, hpa: true}
  worker: {replicas: 2}
