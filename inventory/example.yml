---
# Two clusters behind one firewall: `opnsense-lb once -i inventory/example.yml`.
# They need different names and pools that do not overlap.
opnsense_lb:
  vars:
    opnsense_lb_url: https://firewall.example.org
    opnsense_lb_api_key_file: ~/apikey.txt
  hosts:
    production:
      opnsense_lb_name: production
      opnsense_lb_context: production
      opnsense_lb_pools:
        - name: public
          addresses: [203.0.113.10-203.0.113.20]
    staging:
      opnsense_lb_name: staging
      opnsense_lb_context: staging
      opnsense_lb_pools:
        - name: dmz
          addresses: [198.51.100.64/28]
          interface: DMZ
