# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
url: <OPNSENSE_URL>
api_key_file: <OPNSENSE_API_KEY_FILE>
secret_name: ''
secret_namespace: default
ca_file: <OPNSENSE_CA_FILE>
fingerprint: ''
validate_certs: true
load_balancer_class: opnsense.org/opnsense-lb
pools:
- name: public
  addresses: [203.0.113.10-203.0.113.50, '2001:db8:1::100-2001:db8:1::1ff']
  interface: wan
  mode: alias
  auto_assign: true
  shared: false
  namespaces: []
  ports: []
  may_exist: false
- name: carp
  addresses: [203.0.113.5]
  interface: wan
  mode: existing
  auto_assign: false
  shared: true
  namespaces: []
  ports: []
  may_exist: false
- name: home
  addresses: []
  interface: wan
  mode: interface
  auto_assign: false
  shared: true
  namespaces: [default]
  ports:
  - first: 27000
    last: 27020
    protocols: [udp]
  may_exist: false
- name: routed
  addresses: [100.64.0.8-100.64.0.11]
  interface: wan
  mode: alias
  auto_assign: false
  shared: false
  namespaces: []
  ports: []
  may_exist: false
renumber: false
name: prod
adopt: []
namespaces: []
node_selector: ''
kubeconfig: <KUBECONFIG>
context: ''
lease_namespace: kube-system
lease_name: ''
lock_seconds: 60
interval: 60
firewall_pass: rule
reflection: default
keep_address_in_outage: false
ready_condition: true
ha_sync: false
teardown: null
