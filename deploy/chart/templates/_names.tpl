{{/* A CronJob's name has at most 52 characters, and a Service's has no dot and starts with a letter. */}}
{{- define "opnsense-lb.name" -}}
{{- $prefix := ternary "" "opnsense-lb-" (hasPrefix "opnsense-lb" .Release.Name) -}}
{{- .Values.fullnameOverride | default (print $prefix .Release.Name) | replace "." "-" | trunc 52 | trimAll "-" -}}
{{- end }}

{{/* Two copies in one release have the same instance, and each must select only its own pods. */}}
{{- define "opnsense-lb.selector" -}}
app.kubernetes.io/name: {{ .Values.fullnameOverride | default "opnsense-lb" | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "opnsense-lb.ownLabels" -}}
{{ include "opnsense-lb.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The chart's own win, since the selectors depend on them. */}}
{{- define "opnsense-lb.labels" -}}
{{ merge (include "opnsense-lb.ownLabels" . | fromYaml) (.Values.commonLabels | default dict) | toYaml }}
{{- end }}

{{- define "opnsense-lb.podLabels" -}}
{{- $own := include "opnsense-lb.ownLabels" . | fromYaml -}}
{{ mergeOverwrite (include "opnsense-lb.labels" . | fromYaml) (.Values.podLabels | default dict) $own | toYaml }}
{{- end }}

{{/* With a digest, the tag is only for the reader. */}}
{{- define "opnsense-lb.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}{{ with .Values.image.digest }}@{{ . }}{{ end }}
{{- end }}

{{- define "opnsense-lb.monitoringMetadata" -}}
{{- $metadata := include "opnsense-lb.metadata" . | fromYaml -}}
{{- $_ := mergeOverwrite $metadata.labels (.Values.monitoring.labels | default dict) -}}
{{ toYaml $metadata }}
{{- end }}

{{- define "opnsense-lb.metadata" -}}
name: {{ include "opnsense-lb.name" . | quote }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "opnsense-lb.labels" . | nindent 2 }}
{{- end }}

{{/* Empty only for `enabled: false`. `helm upgrade --reuse-values` may bring values that lack the key. */}}
{{- define "opnsense-lb.enabled" -}}
{{ if ne (toString .Values.enabled) "false" }}true{{ end }}
{{- end }}

{{- define "opnsense-lb.class" -}}
{{ .Values.settings.class | default "opnsense.org/opnsense-lb" }}
{{- end }}

{{/* As JSON. In place of the list there may be {vip: ADDRESS}, which has none of a pool's keys. */}}
{{- define "opnsense-lb.pools" -}}
{{ ternary .Values.settings.pools list (kindIs "slice" .Values.settings.pools) | toJson }}
{{- end }}

{{- define "opnsense-lb.secretNamespace" -}}
{{ .Values.settings.secret_namespace | default .Release.Namespace }}
{{- end }}
