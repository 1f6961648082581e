image:
  repository: registry.example.org/opnsense-lb
settings:
  url: https://firewall.example.org
  secret_name: opnsense-api-key
  pools:
    - name: public
      addresses: [203.0.113.10-203.0.113.20]
