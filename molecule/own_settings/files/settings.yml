---
# An example of your settings. The lab replaces the URL, the key, the TLS settings and the kubeconfig with its own.
opnsense_lb_url: https://firewall.example.org
opnsense_lb_api_key_file: ~/apikey.txt
opnsense_lb_pools:
  - name: public
    addresses: [203.0.113.64/28]
  - name: dmz
    addresses: [198.51.100.64/28]
    interface: DMZ
    auto_assign: false
