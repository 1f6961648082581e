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
firewall:
  vips:
  - {address: 100.64.0.8, interface: opt1, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 443ac2ce-eeb0-46ce-9583-7d8e9c407488,
    kind: vip}
  - {address: '2001:db8:1::100', interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: ba9c720e-5c24-447c-907c-f1c641ef0c18,
    kind: vip}
  - {address: '2001:db8:1::101', interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 9ac930b3-715c-4a4f-a1fd-a7c149acbb6d,
    kind: vip}
  - {address: 203.0.113.11, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 7185994f-0067-4703-9f96-a3e5d6b16023,
    kind: vip}
  - {address: 203.0.113.12, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 7eb24921-b934-45dc-a2f9-274f490974a4,
    kind: vip}
  - {address: 203.0.113.13, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: fa6f06ea-5e22-457b-bcac-184aa100c8e6,
    kind: vip}
  - {address: 203.0.113.14, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 71419982-38da-4f89-b468-983e9feec9fd,
    kind: vip}
  - {address: 203.0.113.15, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: true, uuid: 41b4e337-49da-4a13-88b9-501fc02492c7,
    kind: vip}
  - {address: 203.0.113.40, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 6680de94-fa86-469e-af75-9e96466c45ff,
    kind: vip}
  aliases:
  - name: lb_c71053df_06fa7be1d03d6f_n4
    holds: addresses
    members: [192.0.2.11/32, 192.0.2.12/32]
    description: opnsense-lb:prod:c71053df default/local
    altered: false
    service: default/local
    uuid: 41ac26fc-96a0-4fe6-965d-342d7175ead0
    kind: alias
  - name: lb_c71053df_923966b1a0209d_s4
    holds: networks
    members: [198.51.100.0/24]
    description: opnsense-lb:prod:c71053df default/office
    altered: false
    service: default/office
    uuid: f9b5156b-4537-452e-9998-adff56cab5f8
    kind: alias
  - name: lb_c71053df_923966b1a0209d_s6
    holds: networks
    members: ['2001:db8:7::/48']
    description: opnsense-lb:prod:c71053df default/office
    altered: false
    service: default/office
    uuid: 44e9b27a-c140-4b47-9545-955f04f0cfae
    kind: alias
  - name: lb_c71053df_f8f1e6290ce836_s4
    holds: networks
    members: [198.51.100.7/32]
    description: opnsense-lb:prod:c71053df default/old
    altered: false
    service: default/old
    uuid: 624bca2c-c9b7-4e64-92ce-2cddb185ec58
    kind: alias
  - name: lb_c71053df_nodes4
    holds: addresses
    members: [192.0.2.11/32, 192.0.2.12/32, 192.0.2.13/32]
    description: opnsense-lb:prod:c71053df
    altered: false
    service: ''
    uuid: 3fa62f62-874a-4c94-b4a4-fa0cdfa1a84d
    kind: alias
  - name: lb_c71053df_nodes6_2
    holds: addresses
    members: ['2001:db8:2::11/128', '2001:db8:2::12/128', '2001:db8:2::13/128']
    description: opnsense-lb:prod:c71053df
    altered: false
    service: ''
    uuid: 40078da5-7e3f-441e-b265-f72351a6d4a5
    kind: alias
  rules:
  - service: default/carp
    interface: wan
    place: 203.0.113.5
    port: {number: 443, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 34364
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/carp
    altered: false
    position: 500000
    disabled: false
    uuid: 17a9e7a2-3a9a-4db0-ae94-6e30b4c64471
    kind: rule
  - service: default/dns-tcp
    interface: wan
    place: 203.0.113.11
    port: {number: 53, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 34586
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/dns-tcp
    altered: false
    position: 500000
    disabled: false
    uuid: d3bdddaf-9c21-4121-a9b7-af4159525dd4
    kind: rule
  - service: default/dns-udp
    interface: wan
    place: 203.0.113.11
    port: {number: 53, protocol: udp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 33037
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/dns-udp
    altered: false
    position: 500000
    disabled: false
    uuid: e3343652-a8d2-4405-8230-3536dc049ce4
    kind: rule
  - service: default/local
    interface: wan
    place: 203.0.113.12
    port: {number: 80, protocol: tcp}
    sources: ''
    backends: lb_c71053df_06fa7be1d03d6f_n4
    node_port: 32049
    sticky: true
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/local
    altered: false
    position: 500000
    disabled: false
    uuid: e25ea2a5-d6af-4fbd-bc01-5efb0a2628be
    kind: rule
  - service: default/office
    interface: wan
    place: 2001:db8:1::100
    port: {number: 22, protocol: tcp}
    sources: lb_c71053df_923966b1a0209d_s6
    backends: lb_c71053df_nodes6_2
    node_port: 35639
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/office
    altered: false
    position: 500000
    disabled: false
    uuid: 8b536d43-2413-4863-9050-c0a5a87d1a28
    kind: rule
  - service: default/office
    interface: wan
    place: 203.0.113.13
    port: {number: 22, protocol: tcp}
    sources: lb_c71053df_923966b1a0209d_s4
    backends: lb_c71053df_nodes4
    node_port: 35639
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/office
    altered: false
    position: 500000
    disabled: false
    uuid: 53a27042-773e-4059-915a-506e8cf7a939
    kind: rule
  - service: default/old
    interface: wan
    place: 203.0.113.14
    port: {number: 80, protocol: tcp}
    sources: lb_c71053df_f8f1e6290ce836_s4
    backends: lb_c71053df_nodes4
    node_port: 35167
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/old
    altered: false
    position: 500000
    disabled: false
    uuid: 3f168d40-a8d0-4539-a63b-0aa12e440b84
    kind: rule
  - service: default/routed
    interface: opt1
    place: 100.64.0.8
    port: {number: 80, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 39897
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/routed
    altered: false
    position: 500000
    disabled: false
    uuid: 9d09e0f9-93c8-490c-a972-863448cbf74c
    kind: rule
  - service: default/web
    interface: wan
    place: 2001:db8:1::101
    port: {number: 443, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes6_2
    node_port: 30615
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/web
    altered: false
    position: 500000
    disabled: false
    uuid: 2364bb3c-cac5-436e-9424-95f03375fd3a
    kind: rule
  - service: default/web
    interface: wan
    place: 2001:db8:1::101
    port: {number: 80, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes6_2
    node_port: 36523
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/web
    altered: false
    position: 500000
    disabled: false
    uuid: 7efaa1c2-d232-4026-8b20-24f2672842bb
    kind: rule
  - service: default/web
    interface: wan
    place: 203.0.113.15
    port: {number: 443, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 30615
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/web
    altered: false
    position: 500000
    disabled: false
    uuid: 8ad64a74-2802-4708-9cfe-f4be32e22566
    kind: rule
  - service: default/web
    interface: wan
    place: 203.0.113.15
    port: {number: 80, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 36523
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/web
    altered: false
    position: 500000
    disabled: false
    uuid: be7d4f31-dbb0-4f6c-90f0-4bf9933938f5
    kind: rule
  - service: shop/cart
    interface: wan
    place: 203.0.113.40
    port: {number: 80, protocol: tcp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 35046
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df shop/cart
    altered: false
    position: 500000
    disabled: false
    uuid: 414934ed-52c8-4942-a5a3-a85ce78f8ff9
    kind: rule
  - service: default/game
    interface: wan
    place: wan/IPv4
    port: {number: 27015, protocol: udp}
    sources: ''
    backends: lb_c71053df_nodes4
    node_port: 31348
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/game
    altered: false
    position: 600000
    disabled: true
    uuid: e4a0770b-8d9e-47d7-9710-194bd87e2a97
    kind: rule
  foreign_vips:
  - addresses: [203.0.113.10]
    interface: wan
    description: Mail
    carp: false
  - addresses: [203.0.113.200]
    interface: wan
    description: opnsense-lb:staging:a1234567
    carp: false
  - addresses: [203.0.113.5]
    interface: wan
    description: Shared with the backup
    carp: true
  foreign_rules:
  - description: Anti-Lockout Rule
    ports:
    - first: 80
      last: 80
      protocols: [tcp]
    interfaces: [lan]
    addresses: []
    own_address_of: [lan]
    subnet_of: []
    anywhere: false
    negated: false
    families: [4, 6]
    disabled: false
    position: 0
    built_in: true
  - description: Anti-Lockout Rule
    ports:
    - first: 443
      last: 443
      protocols: [tcp]
    interfaces: [lan]
    addresses: []
    own_address_of: [lan]
    subnet_of: []
    anywhere: false
    negated: false
    families: [4, 6]
    disabled: false
    position: 0
    built_in: true
  - description: Mail
    ports:
    - first: 25
      last: 25
      protocols: [tcp]
    - first: 587
      last: 587
      protocols: [tcp]
    interfaces: [wan]
    addresses: [203.0.113.10]
    own_address_of: []
    subnet_of: []
    anywhere: false
    negated: false
    families: [4]
    disabled: false
    position: 200
    built_in: false
  - description: SSH
    ports:
    - first: 2222
      last: 2222
      protocols: [tcp]
    interfaces: [wan]
    addresses: []
    own_address_of: [wan]
    subnet_of: []
    anywhere: false
    negated: false
    families: [4]
    disabled: false
    position: 300
    built_in: false
  - description: opnsense-lb:staging:a1234567 default/web
    ports:
    - first: 80
      last: 80
      protocols: [tcp]
    interfaces: [wan]
    addresses: [203.0.113.200]
    own_address_of: []
    subnet_of: []
    anywhere: false
    negated: false
    families: [4]
    disabled: false
    position: 400
    built_in: false
  - description: Uses the address that the cart had
    ports:
    - first: 8443
      last: 8443
      protocols: [tcp]
    interfaces: [wan]
    addresses: [203.0.113.40]
    own_address_of: []
    subnet_of: []
    anywhere: false
    negated: false
    families: [4]
    disabled: false
    position: 600100
    built_in: false
  foreign_alias_names: [lb_c71053df_nodes6]
  other_clusters:
  - {name: staging, id: a1234567, service: ''}
  pins: {203.0.113.40: the rule "Uses the address that the cart had"}
  labels: {wan: WAN, lan: LAN, opt1: DMZ}
  interfaces:
  - identifier: wan
    primary: [203.0.113.2, '2001:db8:1::2']
    others: [203.0.113.2, 203.0.113.5, 203.0.113.15, '2001:db8:1::2']
    subnets: [203.0.113.0/24, '2001:db8:1::/64']
    gateways: [203.0.113.1, '2001:db8:1::1']
  - identifier: lan
    primary: [192.0.2.1, '2001:db8:2::1']
    others: [192.0.2.1, '2001:db8:2::1']
    subnets: [192.0.2.0/24, '2001:db8:2::/64']
    gateways: []
  - identifier: opt1
    primary: [198.51.100.1]
    others: [198.51.100.1]
    subnets: [198.51.100.0/24]
    gateways: []
failure: null
