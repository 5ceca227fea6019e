image: ""
port: 8080
replicas: 1
greeting: hello-
banner: true
