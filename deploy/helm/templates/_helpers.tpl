{{/* Short enough for a suffix such as -seccomp within a name's 63 characters. */}}
{{- define "familiard.fullname" -}}
{{- ternary .Release.Name (printf "%s-familiard" .Release.Name) (contains "familiard" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "familiard.selector" -}}
app.kubernetes.io/name: familiard
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{/* Takes (list $ COMPONENT). */}}
{{- define "familiard.labels" -}}
{{ include "familiard.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ (first .).Release.Service }}
{{- end }}

{{- define "familiard.image" -}}
{{ required "Set image.repository to where you pushed the image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- define "familiard.serviceAccount" -}}
{{ .Values.serviceAccount.name | default (ternary (include "familiard.fullname" .) "default" .Values.serviceAccount.create) }}
{{- end }}

{{/* The text of familiard.yml. */}}
{{- define "familiard.config" -}}
{{- if not .Values.config }}{{ fail "Give familiard.yml, with --set-file config=familiard.yml." }}{{ end }}
{{- if kindIs "string" .Values.config }}{{ .Values.config }}{{ else }}{{ toYaml .Values.config }}{{ end }}
{{- end }}

{{/* The configuration's `drain`, and a minute in which to stop. */}}
{{- define "familiard.workerGraceSeconds" -}}
{{- $drain := (include "familiard.config" . | fromYaml).drain | default "5m" | toString }}
{{- $unit := get (dict "s" 1 "m" 60 "h" 3600) (regexFind "[smh]$" $drain) | required "config's drain must be a time, such as 5m." }}
{{- mulf (regexFind "^[0-9.]+" $drain) $unit | ceil | int | add 60 }}
{{- end }}

{{/* Named by its content, so that an upgrade never changes the profile of pods that it has not replaced. */}}
{{- define "familiard.seccompFile" -}}
{{ .Files.Get "seccomp.json" | sha256sum | trunc 12 }}.json
{{- end }}

{{/* Takes the values of `web` or `worker`. */}}
{{- define "familiard.placement" -}}
{{- range $key, $value := pick . "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}
