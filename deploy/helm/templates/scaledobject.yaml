{{- if .Values.autoscaling.enabled }}
{{- $name := include "familiard.fullname" . -}}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}-worker
  labels: {{- include "familiard.labels" (list . "worker") | nindent 4 }}
spec:
  scaleTargetRef:
    name: {{ $name }}-worker
  minReplicaCount: {{ .Values.autoscaling.minReplicas }}
  maxReplicaCount: {{ .Values.autoscaling.maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # A worker that leaves takes its caches with it, and may cut a run short.
        scaleDown: { stabilizationWindowSeconds: 900 }
  triggers:
    - type: prometheus
      metadata:
        serverAddress: {{ required "autoscaling needs autoscaling.prometheusUrl." .Values.autoscaling.prometheusUrl | quote }}
        # Every web process reports the same totals, so `max` counts them once.
        query: sum(max by (state) (familiard_queue_jobs{namespace="{{ .Release.Namespace }}",service="{{ $name }}",queue="runs",state=~"waiting|active"}))
        threshold: {{ (include "familiard.config" . | fromYaml).concurrency | default 2 | quote }}
        # With no data, keep the workers that there are.
        ignoreNullValues: "false"
{{- end }}
