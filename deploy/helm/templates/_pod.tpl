{{/* The pod of a web process or a worker. Takes (list $ ROLE). */}}
{{- define "familiard.pod" -}}
{{- $ := first . }}
{{- $role := last . }}
{{- $values := $.Values }}
{{- $own := get $values $role }}
{{- $isWorker := eq $role "worker" -}}
metadata:
  labels:
    {{- include "familiard.labels" . | nindent 4 }}
    {{- range $name, $value := merge (dict) $own.podLabels $values.podLabels }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
  annotations:
    checksum/config: {{ include "familiard.config" $ | sha256sum | trunc 32 | quote }}
    {{- range $name, $value := $values.podAnnotations }}
    {{ $name }}: {{ $value | quote }}
    {{- end }}
spec:
  serviceAccountName: {{ include "familiard.serviceAccount" $ }}
  # familiard never calls Kubernetes. A cloud's workload identity brings a token of its own.
  automountServiceAccountToken: false
  enableServiceLinks: false
  {{- with $values.imagePullSecrets }}
  imagePullSecrets: {{- toYaml . | nindent 4 }}
  {{- end }}
  {{- include "familiard.placement" $own | indent 2 }}
  {{- if $isWorker }}
  hostUsers: false
  terminationGracePeriodSeconds: {{ include "familiard.workerGraceSeconds" $ }}
  {{- end }}
  securityContext:
    fsGroup: 1000
  containers:
    - name: {{ $role }}
      image: {{ include "familiard.image" $ | quote }}
      imagePullPolicy: {{ $values.image.pullPolicy }}
      args: [serve, --role, {{ $role }}]
      ports:
        - { name: http, containerPort: 3000 }
      env:
        - { name: {{ ternary "FAMILIARD_WORKER_PORT" "PORT" $isWorker }}, value: "3000" }
        - name: REDIS_URL
          {{- if $values.redis.urlSecret.name }}
          valueFrom: { secretKeyRef: {{ toJson $values.redis.urlSecret }} }
          {{- else }}
          value: {{ required "Set redis.url or redis.urlSecret.name. The pods share nothing but Redis and the blobs." $values.redis.url | quote }}
          {{- end }}
        {{- range $name, $value := dict "FAMILIARD_BLOB_URL" $values.blobs.url "AWS_REGION" $values.blobs.region "AWS_ENDPOINT_URL_S3" $values.blobs.endpoint }}
        {{- if $value }}
        - { name: {{ $name }}, value: {{ quote $value }} }
        {{- end }}
        {{- end }}
        {{- if and $values.metrics.tokenSecret.name (not $isWorker) }}
        - name: FAMILIARD_METRICS_TOKEN
          valueFrom: { secretKeyRef: {{ toJson $values.metrics.tokenSecret }} }
        {{- end }}
        {{- with concat $values.env $own.env }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with concat $values.envFrom $own.envFrom }}
      envFrom: {{- toYaml . | nindent 8 }}
      {{- end }}
      startupProbe:
        httpGet: { path: /healthz, port: http }
        periodSeconds: 2
        timeoutSeconds: 5
        failureThreshold: 150
      # A restart would not bring Redis back, so only readiness depends on it. A busy worker may be slow to answer.
      livenessProbe:
        httpGet: { path: /healthz, port: http }
        timeoutSeconds: 10
        failureThreshold: 6
      readinessProbe:
        httpGet: { path: /readyz, port: http }
        timeoutSeconds: 5
      {{- if not $isWorker }}
      # Deliveries still arrive until every proxy has learnt that this pod is leaving.
      lifecycle:
        preStop: { sleep: { seconds: 5 } }
      {{- end }}
      resources: {{- toYaml $own.resources | nindent 8 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
        {{- if $isWorker }}
        # The kernel lets a sandbox mount its own /proc only if no part of the container's is covered.
        procMount: Unmasked
        seccompProfile: {{ $own.seccompProfile | default (dict "type" "Localhost" "localhostProfile" (printf "familiard/%s" (include "familiard.seccompFile" $))) | toJson }}
        {{- with $own.appArmorProfile }}
        appArmorProfile: {{ toJson . }}
        {{- end }}
        {{- else }}
        seccompProfile: { type: RuntimeDefault }
        {{- end }}
      volumeMounts:
        - { name: config, mountPath: /etc/familiard, readOnly: true }
        - { name: data, mountPath: /data }
        - { name: tmp, mountPath: /tmp }
        {{- with $values.volumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: config
      projected:
        defaultMode: 288 # 0440
        sources:
          - configMap:
              name: {{ include "familiard.fullname" $ }}
              items: [{ key: familiard.yml, path: familiard.yml }]
          {{- with $values.envFileSecret }}
          - secret:
              name: {{ quote . }}
              items: [{ key: .env, path: .env }]
          {{- end }}
    - name: data
      {{- $own.dataVolume | default (dict "emptyDir" (dict)) | toYaml | nindent 6 }}
    - { name: tmp, emptyDir: {} }
    {{- with $values.volumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
