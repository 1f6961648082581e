# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
cluster:
  id: c71053df
  services:
  - record:
      key: default/carp
      uid: c86b8275-b080-4b1d-b808-e1d92b706465
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=c86b8275-b080-4b1d-b808-e1d92b706465 addresses=203.0.113.5@carp
      addresses: [203.0.113.5]
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: The firewall forwards 203.0.113.5.}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 443, protocol: tcp, node_port: 34364}
    deleting: false
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: carp
    addresses: ''
    sharing_key: ''
    source_ranges: []
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/dns-tcp
      uid: c3cdfe75-209d-4f8e-9c24-34a66e1373a2
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=c3cdfe75-209d-4f8e-9c24-34a66e1373a2 addresses=203.0.113.11
      addresses: [203.0.113.11]
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: The firewall forwards 203.0.113.11.}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 53, protocol: tcp, node_port: 34586}
    deleting: false
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: ''
    addresses: ''
    sharing_key: dns
    source_ranges: []
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/dns-udp
      uid: 4eb4931e-770c-427f-a45d-6d65c510e05c
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=4eb4931e-770c-427f-a45d-6d65c510e05c addresses=203.0.113.11
      addresses: [203.0.113.11]
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: The firewall forwards 203.0.113.11.}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 53, protocol: udp, node_port: 33037}
    deleting: false
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: ''
    addresses: ''
    sharing_key: dns
    source_ranges: []
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/game
      uid: efe1209b-aa9f-433a-813c-92bb8b9efdb5
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=efe1209b-aa9f-433a-813c-92bb8b9efdb5 addresses=wan/IPv4@home
      addresses: [203.0.113.2]
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: The firewall forwards 203.0.113.2.}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 27015, protocol: udp, node_port: 31348}
    deleting: false
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: home
    addresses: ''
    sharing_key: ''
    source_ranges: []
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/local
      uid: 00624fbd-638c-4ad8-aa89-d1382defbb0d
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=00624fbd-638c-4ad8-aa89-d1382defbb0d addresses=203.0.113.12
      addresses: [203.0.113.12]
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: The firewall forwards 203.0.113.12.}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 80, protocol: tcp, node_port: 32049}
    deleting: false
    families: [4]
    needs_all_families: false
    local: true
    sticky: true
    pool: ''
    addresses: ''
    sharing_key: ''
    source_ranges: []
    ready_nodes: [node-1, node-2]
    draining_nodes: []
  - record:
      key: default/office
      uid: b003d705-4c7d-4736-b424-0507eb8815b6
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=b003d705-4c7d-4736-b424-0507eb8815b6 addresses=203.0.113.13,2001:db8:1::100
      addresses: [203.0.113.13, '2001:db8:1::100']
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: 'The firewall forwards 203.0.113.13, 2001:db8:1::100.'}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 22, protocol: tcp, node_port: 35639}
    deleting: false
    families: [4, 6]
    needs_all_families: true
    local: false
    sticky: true
    pool: ''
    addresses: ''
    sharing_key: ''
    source_ranges: [198.51.100.0/24, '2001:db8:7::/48']
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/old
      uid: 19ef307a-81e4-4d70-823f-2f3683989444
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=19ef307a-81e4-4d70-823f-2f3683989444 addresses=203.0.113.14
      addresses: [203.0.113.14]
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: The firewall forwards 203.0.113.14.}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 80, protocol: tcp, node_port: 35167}
    deleting: true
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: ''
    addresses: ''
    sharing_key: ''
    source_ranges: [198.51.100.7/32]
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/pending
      uid: 48619b37-89b2-4ab0-b479-25f8654bee8e
      has_class: true
      finalizers: []
      claim: ''
      addresses: []
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: false, reason: NoVIP, message: 'Pool "missing" does not exist. Ask for one that is open to it: public,
          carp, home, routed.'}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 80, protocol: tcp, node_port: 37843}
    deleting: false
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: missing
    addresses: ''
    sharing_key: ''
    source_ranges: []
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/routed
      uid: ed6b2de8-0d0c-4d23-92b8-083463f809e9
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=ed6b2de8-0d0c-4d23-92b8-083463f809e9 addresses=100.64.0.8@routed
      addresses: [100.64.0.8]
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: The firewall forwards 100.64.0.8.}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 80, protocol: tcp, node_port: 39897}
    deleting: false
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: routed
    addresses: ''
    sharing_key: ''
    source_ranges: []
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/web
      uid: bad3e449-5e97-45e4-851c-3082627314f1
      has_class: true
      finalizers: [opnsense.org/opnsense-lb]
      claim: uid=bad3e449-5e97-45e4-851c-3082627314f1 addresses=203.0.113.15,2001:db8:1::101
      addresses: [203.0.113.15, '2001:db8:1::101']
      status_altered: false
      condition_types: [Ready]
      readiness: {ready: true, reason: Synced, message: 'The firewall forwards 203.0.113.15, 2001:db8:1::101.'}
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 80, protocol: tcp, node_port: 36523}
    - {number: 443, protocol: tcp, node_port: 30615}
    deleting: false
    families: [4, 6]
    needs_all_families: true
    local: false
    sticky: false
    pool: ''
    addresses: ''
    sharing_key: ''
    source_ranges: []
    ready_nodes: []
    draining_nodes: []
  - record:
      key: default/young
      uid: 0635d568-1fd4-4b48-8374-32f9cf1b4fa4
      has_class: true
      finalizers: []
      claim: ''
      addresses: []
      status_altered: false
      condition_types: []
      readiness: null
    created: '2000-01-01T00:00:00Z'
    ports:
    - {number: 80, protocol: tcp, node_port: 32126}
    deleting: false
    families: [4]
    needs_all_families: false
    local: false
    sticky: false
    pool: ''
    addresses: 203.0.113.30
    sharing_key: ''
    source_ranges: [198.51.100.128/25]
    ready_nodes: []
    draining_nodes: []
  nodes:
  - name: node-1
    addresses: [192.0.2.11, '2001:db8:2::11']
    eligible: true
  - name: node-2
    addresses: [192.0.2.12, '2001:db8:2::12']
    eligible: true
  - name: node-3
    addresses: [192.0.2.13, '2001:db8:2::13']
    eligible: false
  - name: node-4
    addresses: [192.0.2.14]
    eligible: false
  unapplied: 'no'
firewall: null
failure: {kind: setup, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP 401). Check the key and its secret,
    or make new ones under System: Access: Users.'}
