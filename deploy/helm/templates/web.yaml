{{- $web := list . "web" }}
{{- $name := include "familiard.fullname" . -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}-web
  labels: {{- include "familiard.labels" $web | nindent 4 }}
spec:
  replicas: {{ .Values.web.replicas }}
  strategy:
    rollingUpdate: { maxUnavailable: 0 }
  selector:
    matchLabels: {{- include "familiard.selector" $web | nindent 6 }}
  template: {{- include "familiard.pod" $web | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "familiard.labels" $web | nindent 4 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "familiard.selector" $web | nindent 4 }}
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}-web
  labels: {{- include "familiard.labels" $web | nindent 4 }}
spec:
  maxUnavailable: 1
  # While Redis is down no pod is ready, and that must not keep a node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "familiard.selector" $web | nindent 6 }}
