apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: broker
  annotations:
    examples.trimtab.dev/service-per-pod: ClusterIP
spec:
  replicas: 2
  selector:
    matchLabels: {app: broker}
  template:
    metadata:
      labels: {app: broker}
    spec:
      containers:
        - name: broker
          image: registry.example/broker:1
          ports:
            - {name: clients, containerPort: 9092}
            - {containerPort: 9093}
