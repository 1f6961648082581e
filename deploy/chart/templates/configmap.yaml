{{- if include "opnsense-lb.enabled" . -}}
{{- $variables := dict }}
{{- range $name, $value := .Values.settings }}
  {{- $_ := set $variables (print "opnsense_lb_" $name) $value }}
{{- end }}
{{- $_ := set $variables "opnsense_lb_secret_namespace" (include "opnsense-lb.secretNamespace" .) -}}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "opnsense-lb.metadata" . | nindent 2 }}
data:
  {{- /* !unsafe keeps Ansible from taking text for a template, and JSON keeps YAML from taking "no" for false. */}}
  settings.yml: |
    --- !unsafe
    {{- toPrettyJson $variables | nindent 4 }}
  {{- with .Values.caCertificate }}
  ca.pem: {{ toJson . }}
  {{- end }}
{{- end }}
