{{- /* Renders nothing. The schema could refuse these too, but it cannot say what to do about them. */}}
{{- $settings := .Values.settings }}
{{- $problems := list }}

{{- if not .Values.image.repository }}
  {{- $problems = append $problems "image.repository is not set. No image is published: build deploy/Containerfile, push it, and set image.repository to it." }}
{{- end }}
{{- if not $settings.secret_name }}
  {{- $problems = append $problems "settings.secret_name is not set. Create a Secret with `kubectl create secret generic NAME --from-env-file=apikey.txt`, and set settings.secret_name to NAME." }}
{{- end }}
{{- if not $settings.pools }}
  {{- $problems = append $problems "settings.pools is empty. List a pool, such as [{addresses: [203.0.113.10-203.0.113.20]}]." }}
{{- end }}

{{- $inSecret := "Put the API key in a Secret, and name that in settings.secret_name." }}
{{- $inCluster := "Remove it: the pod serves its own cluster, under the chart's ServiceAccount." }}
{{- $instead := dict "api_key" $inSecret "api_secret" $inSecret "api_key_file" $inSecret "kubeconfig" $inCluster "context" $inCluster "ca_file" "Pass the file with --set-file caCertificate=FILE." }}
{{- range $name, $fix := $instead }}
  {{- if hasKey $settings $name }}
    {{- $problems = append $problems (printf "settings.%s does not belong in values. %s" $name $fix) }}
  {{- end }}
{{- end }}
{{- if contains "@" (default "" $settings.url) }}
  {{- $problems = append $problems (printf "settings.url holds a user name or password. %s" $inSecret) }}
{{- end }}

{{- with .Values.caCertificate }}
  {{- if or (contains "PRIVATE KEY" .) (not (contains "BEGIN CERTIFICATE" .)) }}
    {{- $problems = append $problems "caCertificate must hold PEM certificates and no private key. Pass the file with --set-file caCertificate=FILE." }}
  {{- end }}
{{- end }}

{{- $ownVariables := dict "TMPDIR" "Remove it: only /tmp is writable." "OPNSENSE_LB_CHART" "Remove it." }}
{{- if .Values.caCertificate }}
  {{- $_ := set $ownVariables "OPNSENSE_CA_FILE" "Remove it, or remove caCertificate." }}
{{- end }}
{{- range .Values.extraEnv }}
  {{- if hasKey $ownVariables .name }}
    {{- $problems = append $problems (printf "extraEnv sets %s, which the chart sets. %s" .name (get $ownVariables .name)) }}
  {{- else if and .value (has .name (list "OPNSENSE_API_KEY" "OPNSENSE_API_SECRET")) }}
    {{- $problems = append $problems (printf "extraEnv holds the value of %s. %s" .name $inSecret) }}
  {{- end }}
{{- end }}
{{- if and (eq (toString .Values.dnsPolicy) "None") (not (.Values.dnsConfig | default dict).nameservers) }}
  {{- $problems = append $problems "dnsPolicy None leaves the pod without a DNS server. List one in dnsConfig.nameservers." }}
{{- end }}
{{- if and .Values.image.digest (contains "@" (print .Values.image.repository .Values.image.tag)) }}
  {{- $problems = append $problems "The image has two digests. Keep image.digest, and remove the one after the @." }}
{{- end }}
{{- if or (regexMatch ":[^/@]*$" (.Values.image.repository | default "")) (regexMatch "^[^@]*:" (.Values.image.tag | default "")) }}
  {{- $problems = append $problems "The image's parts are mixed up. Put only its name in image.repository, its tag in image.tag, and its digest in image.digest." }}
{{- end }}

{{- if and (eq .Values.mode "CronJob") (or .Values.monitoring.serviceMonitor .Values.monitoring.alerts .Values.monitoring.dashboard) }}
  {{- $problems = append $problems "A CronJob has no metrics. Turn monitoring off, or set mode to Deployment." }}
{{- else if and .Values.monitoring.alerts (not .Values.monitoring.serviceMonitor) }}
  {{- $problems = append $problems "monitoring.alerts reads what the ServiceMonitor collects. Set monitoring.serviceMonitor too." }}
{{- end }}

{{- if and $problems (include "opnsense-lb.enabled" .) }}
  {{- fail (printf "\n%s" (join "\n" $problems)) }}
{{- end }}
