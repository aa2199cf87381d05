{{- define "requal.name" -}}
{{ ternary .Release.Name (printf "%s-requal" .Release.Name) (contains "requal" .Release.Name) }}
{{- end }}

{{- define "requal.labels" -}}
app.kubernetes.io/name: requal
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "requal.metadata" -}}
name: {{ include "requal.name" . }}
labels:
  {{- include "requal.labels" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}
