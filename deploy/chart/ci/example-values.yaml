image:
  repository: registry.example.org/opnsense-lb
# The scheduler puts them on different nodes if it can, so that one is left when a node dies.
replicas: 2
settings:
  url: https://firewall.example.org
  secret_name: opnsense-api-key
  pools:
    - name: public
      addresses: [203.0.113.10-203.0.113.20]
  # Fast failover: see docs/failover.md. The last three need more privileges on the firewall, which `doctor` names.
  live_tables: true
  clear_states: true
  verify: true
