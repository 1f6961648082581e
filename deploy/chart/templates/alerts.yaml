{{- if and (include "opnsense-lb.enabled" .) .Values.monitoring.alerts -}}
{{- $ours := printf "job=%q, namespace=%q" (include "opnsense-lb.name" .) .Release.Namespace -}}
{{- /* The Prometheus Operator routes an alert by its namespace, which absent() and max() would drop. */ -}}
{{- $namespace := .Release.Namespace | quote -}}
{{- /* Only the leader has most series, and a new one only after its first pass. Looking back this far bridges the gap,
which would otherwise resolve an alert and start its `for` again. */ -}}
{{- $lately := "[3m]" -}}
{{- /* An interface pool has one address of each family, and is meant to be full. */ -}}
{{- $fillable := $ours -}}
{{- range include "opnsense-lb.pools" . | fromJsonArray -}}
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
            time() - max(max_over_time(opnsense_lb_last_success_timestamp_seconds{ {{- $ours -}} }{{ $lately }}))
            > {{ add 120 (.Values.settings.interval | default 60) }}
          for: 10m
          labels: {severity: critical, namespace: {{ $namespace }}}
          annotations:
            summary: No pass of opnsense-lb completes. The leader's log says why.
        - alert: OpnsenseLbStaysPaused
          expr: max(max_over_time(opnsense_lb_paused{ {{- $ours -}} }{{ $lately }})) == 1
          for: 2h
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: opnsense-lb has been paused for two hours, and follows no change. Run opnsense-lb resume.
        - alert: OpnsenseLbServicesPending
          expr: max(max_over_time(opnsense_lb_services{ {{- $ours }}, state="pending"}{{ $lately }})) > 0
          for: 15m
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: Some LoadBalancer Services have no address. Their Warning Events say why.
        - alert: OpnsenseLbPoolNearlyFull
          {{- /* A pool of one address is meant to be full. */}}
          expr: >-
            max by (pool) (max_over_time(opnsense_lb_pool_used{ {{- $fillable -}} }{{ $lately }})
            / (max_over_time(opnsense_lb_pool_size{ {{- $ours -}} }{{ $lately }}) > 1)) >= 0.9
          for: 15m
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: The pool {{ "{{ $labels.pool }}" }} is at least 90% used. Add addresses to it.
        - alert: OpnsenseLbServiceDegraded
          {{- /* A forward that pf lacks is one of the reasons, so it needs no alert of its own. */}}
          expr: >-
            max by (service_namespace, service_name, reason)
            (max_over_time(opnsense_lb_service_degraded{ {{- $ours -}} }{{ $lately }}))
          for: 10m
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            {{- $service := "{{ $labels.service_namespace }}/{{ $labels.service_name }}" }}
            summary: >-
              The Service {{ $service }} has its address, but loses traffic ({{ "{{ $labels.reason }}" }}).
              Run opnsense-lb explain {{ $service }}.
        {{- /* Every replica checks the nodes, but only what the leader sees moves traffic. */}}
        {{- $asTheLeaderSees := printf "and on (instance) max_over_time(opnsense_lb_leader{%s}%s) == 1" $ours $lately }}
        - alert: OpnsenseLbNodeUnhealthy
          expr: >-
            max by (node) (max_over_time(opnsense_lb_node_health{ {{- $ours }}, state=~"dead|draining"}{{ $lately }})
            {{ $asTheLeaderSees }})
          for: 10m
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: The node {{ "{{ $labels.node }}" }} fails its health check. Look at the node and its kube-proxy.
        - alert: OpnsenseLbNodesUnreachable
          {{- /* One alert for all of them, since the cause is usually on the pod's side. */}}
          expr: >-
            count(max by (node) (
            max_over_time(opnsense_lb_node_health{ {{- $ours }}, state=~"never_answered|not_judged"}{{ $lately }})
            {{ $asTheLeaderSees }}))
          for: 10m
          labels: {severity: warning, namespace: {{ $namespace }}}
          annotations:
            summary: >-
              Health checks cannot judge {{ "{{ $value }}" }} of the nodes, and so do not take them out.
              Check that those nodes are up, and that the pods of opnsense-lb may reach their health check port.
{{- end }}
