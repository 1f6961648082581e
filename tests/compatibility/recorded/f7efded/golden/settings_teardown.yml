# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
url: <OPNSENSE_URL>
api_key_file: <OPNSENSE_API_KEY_FILE>
secret_name: ''
secret_namespace: default
ca_file: <OPNSENSE_CA_FILE>
fingerprint: ''
validate_certs: true
load_balancer_class: opnsense.org/opnsense-lb
pools: []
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
teardown: {confirmed: false, id: '', without_firewall: false}
