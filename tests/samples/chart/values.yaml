debug: true
