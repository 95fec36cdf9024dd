{{- if .Values.metrics.serviceMonitor.enabled }}
{{- $_ := required "metrics.serviceMonitor needs metrics.tokenSecret.name." .Values.metrics.tokenSecret.name -}}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "familiard.fullname" . }}
  labels:
    {{- include "familiard.labels" (list . "web") | nindent 4 }}
    {{- with .Values.metrics.serviceMonitor.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
spec:
  selector:
    matchLabels: {{- include "familiard.selector" (list . "web") | nindent 6 }}
  endpoints:
    - port: http
      authorization: { credentials: {{ toJson .Values.metrics.tokenSecret }} }
{{- end }}
