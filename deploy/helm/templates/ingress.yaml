{{- if .Values.ingress.host }}
{{- $ingress := .Values.ingress -}}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ include "familiard.fullname" . }}
  labels: {{- include "familiard.labels" (list . "web") | nindent 4 }}
  annotations: {{- toYaml $ingress.annotations | nindent 4 }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - { hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }} }
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: { name: {{ include "familiard.fullname" . }}, port: { name: http } }
{{- end }}
