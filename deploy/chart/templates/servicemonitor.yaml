{{- if and (include "opnsense-lb.enabled" .) .Values.monitoring.serviceMonitor -}}
apiVersion: v1
kind: Service
metadata:
  {{- include "opnsense-lb.metadata" . | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "opnsense-lb.selector" . | nindent 4 }}
  ports:
    - name: metrics
      port: 8080
      targetPort: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "opnsense-lb.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "opnsense-lb.selector" . | nindent 6 }}
  endpoints:
    - port: metrics
{{- end }}
