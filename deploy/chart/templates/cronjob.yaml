{{- if and (include "opnsense-lb.enabled" .) (eq .Values.mode "CronJob") -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "opnsense-lb.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    metadata:
      labels:
        {{- include "opnsense-lb.labels" . | nindent 8 }}
    spec:
      {{- /* The next Job is the retry. */}}
      backoffLimit: 0
      {{- /* A stuck Job holds up all later ones. A sound one may pull the image, wait for a long pass and run one. */}}
      activeDeadlineSeconds: {{ add 300 (mul 30 (.Values.settings.lock_seconds | default 60)) }}
      template:
        {{- include "opnsense-lb.pod" . | nindent 8 }}
{{- end }}
