apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations:
    helm.sh/hook: test
spec:
  restartPolicy: Never
  containers:
    - name: app
      image: {{ .Values.image | quote }}
      imagePullPolicy: Never
      command: [specimen, get, "http://{{ .Release.Name }}:{{ .Values.port }}", "1"]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: app
          image: {{ .Values.image | quote }}
          imagePullPolicy: Never
          command: [specimen, echo, "migrated to revision {{ .Release.Revision }}"]
