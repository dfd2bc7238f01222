version: 1
metrics: true
certificateImage: registry.example/certificate:1
