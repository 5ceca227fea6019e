{{- $existing := lookup "v1" "Secret" .Release.Namespace .Release.Name }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
data:
  PASSWORD: {{ dig "data" "PASSWORD" (randAlphaNum 16 | b64enc) $existing }}
{{- if and .Values.banner (.Capabilities.APIVersions.Has "chart.example.com/v1/Sign") }}
---
apiVersion: chart.example.com/v1
kind: Sign
metadata:
  name: {{ .Release.Name }}
spec:
  text: {{ .Values.greeting | quote }}
{{- end }}
