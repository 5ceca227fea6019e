# A guestbook in three tiers, at http://guestbook.localhost:8880. Build its image first:
#
#   docker build -t wherry-guestbook examples/guestbook
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: guestbook
spec:
  rules:
    - host: guestbook.localhost
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: guestbook
                port: {name: http}
---
apiVersion: v1
kind: Service
metadata:
  name: guestbook
spec:
  selector: {app: guestbook}
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: guestbook
spec:
  replicas: 2
  selector:
    matchLabels: {app: guestbook}
  template:
    metadata:
      labels: {app: guestbook}
    spec:
      containers:
        - name: web
          image: wherry-guestbook:latest
          imagePullPolicy: IfNotPresent
          env:
            - {name: PGHOST, value: guestbook-db}
            - {name: PGUSER, value: postgres}
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: guestbook-db, key: password}
          ports:
            - {name: http, containerPort: 8080}
          resources:
            requests: {cpu: 50m, memory: 16Mi}
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
---
# For anything but an example, keep the password out of the file: `kubectl create secret` makes the same object.
apiVersion: v1
kind: Secret
metadata:
  name: guestbook-db
stringData:
  password: only-an-example
---
apiVersion: v1
kind: Service
metadata:
  name: guestbook-db
spec:
  clusterIP: None
  selector: {app: guestbook-db}
  ports:
    - {name: postgres, port: 5432}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: guestbook-db
spec:
  serviceName: guestbook-db
  selector:
    matchLabels: {app: guestbook-db}
  template:
    metadata:
      labels: {app: guestbook-db}
    spec:
      containers:
        - name: postgres
          image: postgres:17
          env:
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: guestbook-db, key: password}
          ports:
            - {name: postgres, containerPort: 5432}
          resources:
            requests: {cpu: 500m, memory: 128Mi}
          readinessProbe:
            exec:
              command: [pg_isready, --host=127.0.0.1, --username=postgres, --timeout=0]
            periodSeconds: 2
            timeoutSeconds: 30
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
  # The claim outlives the pod and the StatefulSet: `kubectl delete pvc data-guestbook-db-0` removes the rows.
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
# Only the web tier reaches the database.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: guestbook-db
spec:
  podSelector:
    matchLabels: {app: guestbook-db}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: guestbook}
      ports:
        - port: postgres
