{{- $worker := list . "worker" -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "familiard.fullname" . }}-worker
  labels: {{- include "familiard.labels" $worker | nindent 4 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.worker.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "familiard.selector" $worker | nindent 6 }}
  template: {{- include "familiard.pod" $worker | nindent 4 }}
