apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "berth.name" . }}
  labels:
    {{- include "berth.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.google }}
  annotations:
    iam.gke.io/gcp-service-account: {{ quote . }}
  {{- end }}
