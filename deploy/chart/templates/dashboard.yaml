{{- if and (include "opnsense-lb.enabled" .) .Values.monitoring.dashboard -}}
{{- $name := include "opnsense-lb.name" . -}}
{{- $dashboard := .Files.Get "dashboard.yaml" | fromYaml -}}
{{- with $dashboard.Error }}{{ fail (print "dashboard.yaml: " .) }}{{ end -}}

{{- /* Grafana needs a uid and a title of its own for each release, and the sidecar a file name. */ -}}
{{- $release := printf "%s/%s" .Release.Namespace $name -}}
{{- $uid := printf "opnsense-lb-%s" (sha256sum $release | trunc 12) -}}
{{- $_ := set $dashboard "uid" $uid -}}
{{- $_ := set $dashboard "title" (printf "opnsense-lb (%s)" $release) -}}
{{- $chosen := dict "namespace" .Release.Namespace "job" $name -}}
{{- range $variable := $dashboard.templating.list -}}
  {{- with get $chosen $variable.name -}}
    {{- $_ := set $variable "current" (dict "text" . "value" .) -}}
  {{- end -}}
{{- end -}}

{{- $metadata := include "opnsense-lb.metadata" . | fromYaml -}}
{{- $_ := set $metadata "name" (print $name "-dashboard") -}}
{{- $_ := mergeOverwrite $metadata.labels (.Values.monitoring.dashboardLabels | default (dict "grafana_dashboard" "1")) -}}
{{- with .Values.monitoring.dashboardAnnotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- toYaml $metadata | nindent 2 }}
data:
  {{ $uid }}.json: |
    {{- toPrettyJson $dashboard | nindent 4 }}
{{- end }}
