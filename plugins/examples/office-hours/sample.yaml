apiVersion: apps/v1
kind: Deployment
metadata:
  name: wiki
  labels:
    examples.trimtab.dev/office-hours: "true"
spec:
  replicas: 3
  selector:
    matchLabels: {app: wiki}
  template:
    metadata:
      labels: {app: wiki}
    spec:
      containers:
        - {name: wiki, image: "registry.example/wiki:1"}
