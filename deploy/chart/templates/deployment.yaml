{{- if and (include "opnsense-lb.enabled" .) (eq .Values.mode "Deployment") -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "opnsense-lb.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "opnsense-lb.selector" . | nindent 6 }}
  template:
    {{- include "opnsense-lb.pod" . | nindent 4 }}
{{- end }}
