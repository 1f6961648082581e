{{- define "opnsense-lb.watch" }}{{ if eq .Values.mode "Deployment" }}, watch{{ end }}{{ end }}

{{- define "opnsense-lb.rules.cluster" }}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list{{ include "opnsense-lb.watch" . }}]
{{- /* Its UID identifies the cluster on the firewall. */}}
- apiGroups: [""]
  resources: [namespaces]
  resourceNames: [kube-system]
  verbs: [get]
{{- end }}

{{- define "opnsense-lb.rules.services" }}
- apiGroups: [""]
  resources: [services]
  verbs: [patch, list{{ include "opnsense-lb.watch" . }}]
- apiGroups: [""]
  resources: [services/status]
  verbs: [patch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list{{ include "opnsense-lb.watch" . }}]
{{- /* Cilium leaves opnsense.org/publish on a Service after its Gateway has dropped it. */}}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways]
  verbs: [get]
{{- /* Listed so that none is repeated. */}}
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
{{- $hostPorts := false }}
{{- range include "opnsense-lb.pools" . | fromJsonArray }}{{ if .host_ports }}{{ $hostPorts = true }}{{ end }}{{ end }}
{{- if $hostPorts }}
{{- /* Host ports go to the node of a Service's oldest ready pod. */}}
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
{{- end }}
{{- end }}

{{- /* Kubernetes keeps the Events of Nodes in the namespace default. */}}
{{- define "opnsense-lb.rules.nodeEvents" }}
- apiGroups: [""]
  resources: [events]
  verbs: [create]
{{- end }}

{{- define "opnsense-lb.rules.secret" }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ .Values.settings.secret_name | quote }}]
  verbs: [get{{ if eq .Values.mode "Deployment" }}, list, watch{{ end }}]
{{- end }}

{{- /* A Lease is created by a PUT on its name, so `create` can be limited to that name. */}}
{{- define "opnsense-lb.rules.lease" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: {{ toJson . }}
  verbs: [get, create, update]
{{- end }}

{{- /* The settings in force. Server-side apply creates them, so here too `create` can be limited to the name. */}}
{{- define "opnsense-lb.rules.record" }}
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [{{ quote . }}]
  verbs: [get, create, patch]
{{- end }}

{{- /* The loop runs a pass as soon as a pause ends. */}}
{{- define "opnsense-lb.rules.pause" }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote . }}]
  verbs: [list, watch]
{{- end }}

{{- if include "opnsense-lb.enabled" . }}
{{- $settings := .Values.settings }}
{{- $class := regexReplaceAll "[^a-z0-9]+" (include "opnsense-lb.class" . | lower) "-" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "opnsense-lb.metadata" . | nindent 2 }}

{{- $rules := include "opnsense-lb.rules.cluster" . }}
{{- include "opnsense-lb.grant" (dict "root" . "purpose" "cluster" "rules" $rules) }}

{{- $rules = include "opnsense-lb.rules.services" . }}
{{- range $settings.namespaces | default (list "") | uniq }}
{{- include "opnsense-lb.grant" (dict "root" $ "purpose" "services" "namespace" . "rules" $rules) }}
{{- end }}

{{- if and (eq .Values.mode "Deployment") (ne (toString $settings.health_checks) "false") $settings.namespaces (not (has "default" $settings.namespaces)) }}
{{- $rules = include "opnsense-lb.rules.nodeEvents" . }}
{{- include "opnsense-lb.grant" (dict "root" . "purpose" "node-events" "namespace" "default" "rules" $rules) }}
{{- end }}

{{- $rules = include "opnsense-lb.rules.secret" . }}
{{- include "opnsense-lb.grant" (dict "root" . "purpose" "secret" "namespace" (include "opnsense-lb.secretNamespace" .) "rules" $rules) }}

{{- $rules = include "opnsense-lb.rules.lease" (list (print $class "-lock") (print $class "-state")) }}
{{- $rules = print $rules (include "opnsense-lb.rules.record" (print $class "-settings")) }}
{{- if eq .Values.mode "Deployment" }}
{{- $rules = print $rules (include "opnsense-lb.rules.pause" (print $class "-state")) }}
{{- end }}
{{- include "opnsense-lb.grant" (dict "root" . "purpose" "lock" "namespace" "kube-system" "rules" $rules) }}

{{- if eq .Values.mode "Deployment" }}
{{- $rules = include "opnsense-lb.rules.lease" (list ($settings.lease_name | default (print $class "-leader"))) }}
{{- include "opnsense-lb.grant" (dict "root" . "purpose" "leader" "namespace" ($settings.lease_namespace | default "kube-system") "rules" $rules) }}
{{- end }}
{{- end }}
