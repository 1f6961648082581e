{{/* A CronJob's name has at most 52 characters, and a Service's has no dot and starts with a letter. */}}
{{- define "opnsense-lb.name" -}}
{{- $prefix := ternary "" "opnsense-lb-" (hasPrefix "opnsense-lb" .Release.Name) -}}
{{- print $prefix .Release.Name | replace "." "-" | trunc 52 | trimAll "-" -}}
{{- end }}

{{- define "opnsense-lb.selector" -}}
app.kubernetes.io/name: opnsense-lb
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "opnsense-lb.labels" -}}
{{ include "opnsense-lb.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "opnsense-lb.metadata" -}}
name: {{ include "opnsense-lb.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "opnsense-lb.labels" . | nindent 2 }}
{{- end }}

{{- define "opnsense-lb.class" -}}
{{ .Values.settings.class | default "opnsense.org/opnsense-lb" }}
{{- end }}

{{- define "opnsense-lb.secretNamespace" -}}
{{ .Values.settings.secret_namespace | default .Release.Namespace }}
{{- end }}
