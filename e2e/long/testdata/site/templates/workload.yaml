apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      serviceAccountName: {{ .Release.Name }}
      containers:
        - name: app
          image: {{ .Values.image | quote }}
          imagePullPolicy: Never
          command: [specimen, serve, --warm-up=1s, {{ print "--greeting=" .Values.greeting | quote }}]
          envFrom:
            - secretRef: {name: {{ .Release.Name }}}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /check/ready, port: http}
            periodSeconds: 1
            timeoutSeconds: 30
          # Charts leave such fields null.
          resources:
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: LoadBalancer
  selector: {app: {{ .Release.Name }}}
  ports:
    - {port: {{ .Values.port }}, targetPort: http}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .Release.Name }}
