# false makes nothing, for a parent chart that has this one as a subchart.
enabled: true
# The name of the objects, in place of opnsense-lb-RELEASE. Up to 52 lowercase letters, digits and -.
fullnameOverride: ""
# For every object and pod.
commonLabels: {}

# Deployment: a loop that runs a pass at every change. CronJob: one pass at every `schedule`.
mode: Deployment

image:
  # Required. No image is published: build deploy/Containerfile, and push it where the cluster can pull it.
  repository: ""
  # The chart's appVersion if empty.
  tag: ""
  # Such as sha256:0123… If set, it decides which image runs, whatever the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The role's settings, without their opnsense_lb_ prefix. See ci/example-values.yaml.
settings:
  # Required. An existing Secret with the entries key and secret, in secret_namespace or else the release's.
  secret_name: ""
  # Required.
  pools: []

# The authority that signed the firewall's certificate, as PEM. For a self-signed one, settings.fingerprint is simpler.
caCertificate: ""

# Deployment only. One replica works, and another takes over if that one's node dies.
replicas: 2
logFormat: text
# Deployment only.
monitoring:
  # These two need the Prometheus Operator.
  serviceMonitor: false
  alerts: false
  # For both objects, so that Prometheus selects them.
  labels: {}
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboard: false
  # The labels that the sidecar looks for. If empty, grafana_dashboard: "1".
  dashboardLabels: {}
  # Such as the one from which the sidecar takes the folder.
  dashboardAnnotations: {}

# CronJob only.
schedule: "* * * * *"

# No CPU limit: a pass is a short burst, and throttling it only delays addresses.
resources:
  requests:
    cpu: 50m
    memory: 160Mi
  limits:
    memory: 512Mi

# More variables for the container, as under a container's `env`.
extraEnv: []

# Use these if the firewall's name resolves through a DNS server whose address opnsense-lb itself serves.
hostAliases: []
dnsPolicy: ""
dnsConfig: {}

# They win over commonLabels. The chart's own labels win over both.
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
