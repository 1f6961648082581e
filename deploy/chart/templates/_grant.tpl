{{/* A role with these `rules` and its binding: in `namespace`, or cluster-wide without one. */}}
{{- define "opnsense-lb.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- $name := printf "%s:%s:%s:%s" (.root.Values.fullnameOverride | default "opnsense-lb") .root.Release.Namespace .root.Release.Name .purpose -}}
{{- $metadata := dict "name" $name "labels" (include "opnsense-lb.labels" .root | fromYaml) -}}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- .rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ include "opnsense-lb.name" .root | quote }}
    namespace: {{ .root.Release.Namespace | quote }}
{{- end }}
