{{- if eq .Values.mode "CronJob" -}}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "opnsense-lb.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.schedule | quote }}
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      {{- /* The next Job is the retry. */}}
      backoffLimit: 0
      {{- /* A stuck Job holds up all later ones. A sound one may pull the image, wait out three locks and use two. */}}
      activeDeadlineSeconds: {{ add 300 (mul 5 (.Values.settings.lock_seconds | default 60)) }}
      template:
        {{- include "opnsense-lb.pod" . | nindent 8 }}
{{- end }}
