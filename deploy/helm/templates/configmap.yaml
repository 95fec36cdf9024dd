apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "familiard.fullname" . }}
  labels: {{- include "familiard.labels" (list . "config") | nindent 4 }}
data:
  familiard.yml: {{ include "familiard.config" . | toJson }}
