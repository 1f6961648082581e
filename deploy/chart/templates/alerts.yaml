{{- if and (include "opnsense-lb.enabled" .) .Values.monitoring.alerts -}}
{{- $ours := printf "job=%q, namespace=%q" (include "opnsense-lb.name" .) .Release.Namespace -}}
{{- /* The Prometheus Operator routes an alert by its namespace, which absent() and max() would drop. */ -}}
{{- $namespace := .Release.Namespace | quote -}}
{{- /* An interface pool has one address of each family, and is meant to be full. */ -}}
{{- $fillable := $ours -}}
{{- range .Values.settings.pools -}}
  {{- if eq (toString .mode) "interface" -}}
    {{- $fillable = printf "%s, pool!=%q" $fillable (.name | default "default" | trim) -}}
  {{- end -}}
{{- end -}}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "opnsense-lb.monitoringMetadata" . | nindent 2 }}
spec:
  groups:
    - name: opnsense-lb
      rules:
        - alert: OpnsenseLbHasNoLeader
          expr: absent(opnsense_lb_leader{ {{- $ours -}} } == 1)
          for: 5m
          labels: {severity: critical, namespace: {{ $namespace }}}
          annotations:
            summary: No replica of opnsense-lb is working. Look at its pods.
        - alert: OpnsenseLbPassesFail
          expr: >-
            time() - max(opnsense_lb_last_success_timestamp_seconds{ {{- $ours -}} })
            > {{ add 120 (.Values.settings.interval | default 60) }}
          for: 10m
          labels: {severity: critical, namespace: {{ $namespace }}}
          annotations:
            summary: No pass of opnsense-lb completes. The leader's log says why.
        - alert: OpnsenseLbStaysPaused
          {{- /* Over a few minutes, so that a new leader does not restart the count. */}}
          expr: max(max_over_time(opnsense_lb_paused{ {{- $ours -}} }[3m])) == 1
          for: 2h
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: opnsense-lb has been paused for two hours, and follows no change. Run opnsense-lb resume.
        - alert: OpnsenseLbServicesPending
          expr: max(opnsense_lb_services{ {{- $ours }}, state="pending"}) > 0
          for: 15m
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: Some LoadBalancer Services have no address. Their Warning Events say why.
        - alert: OpnsenseLbPoolNearlyFull
          {{- /* A pool of one address is meant to be full. */}}
          expr: >-
            max by (pool) (opnsense_lb_pool_used{ {{- $fillable -}} }
            / (opnsense_lb_pool_size{ {{- $ours -}} } > 1)) >= 0.9
          for: 15m
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: The pool {{ "{{ $labels.pool }}" }} is at least 90% used. Add addresses to it.
{{- end }}
