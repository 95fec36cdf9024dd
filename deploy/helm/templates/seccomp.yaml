{{- if not .Values.worker.seccompProfile }}
{{- $seccomp := list . "seccomp" }}
{{- $name := printf "%s-seccomp" (include "familiard.fullname" .) }}
{{- $file := include "familiard.seccompFile" . -}}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "familiard.labels" $seccomp | nindent 4 }}
data:
  seccomp.json: {{ .Files.Get "seccomp.json" | toJson }}
---
# The kubelet reads a seccomp profile only from its own disk. This copies ours there, and then sleeps.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $name }}
  labels: {{- include "familiard.labels" $seccomp | nindent 4 }}
spec:
  updateStrategy:
    rollingUpdate: { maxUnavailable: 100% }
  selector:
    matchLabels: {{- include "familiard.selector" $seccomp | nindent 6 }}
  template:
    metadata:
      labels: {{- include "familiard.labels" $seccomp | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- include "familiard.placement" (dict "nodeSelector" .Values.worker.nodeSelector "tolerations" .Values.worker.tolerations "affinity" (pick .Values.worker.affinity "nodeAffinity")) | indent 6 }}
      containers:
        - name: install
          image: {{ include "familiard.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [tini, --, sh, -c]
          args:
            - cp /profile/seccomp.json "/node/$HOSTNAME" && mv "/node/$HOSTNAME" /node/{{ $file }} && exec sleep infinity
          resources:
            requests: { cpu: 1m, memory: 8Mi }
            limits: { memory: 32Mi }
          securityContext:
            # Root owns the folder, so it needs no capability.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: profile, mountPath: /profile, readOnly: true }
            - { name: node, mountPath: /node }
      volumes:
        - name: profile
          configMap: { name: {{ $name }} }
        - name: node
          hostPath: { path: {{ printf "%s/seccomp/familiard" .Values.worker.kubeletRoot | quote }}, type: DirectoryOrCreate }
{{- end }}
