# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
owner:
  name: prod
  id: c71053df
  adopt: []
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
  state: served
  claim: null
  addresses: [203.0.113.5]
  ports: [443/tcp]
  backends: [lb_c71053df_nodes4]
  notices: []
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
  state: served
  claim: null
  addresses: [203.0.113.11]
  ports: [53/tcp]
  backends: [lb_c71053df_nodes4]
  notices: []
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
  state: served
  claim: null
  addresses: [203.0.113.11]
  ports: [53/udp]
  backends: [lb_c71053df_nodes4]
  notices: []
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
  state: served
  claim: null
  addresses: [203.0.113.2]
  ports: [27015/udp]
  backends: [lb_c71053df_nodes4]
  notices:
  - {reason: RuleDisabled, message: 'The rule for 27015/udp on wan/IPv4 is disabled on the firewall, and stays so. Enable
      it there to serve it.'}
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
  state: served
  claim: null
  addresses: [203.0.113.12]
  ports: [80/tcp]
  backends: [lb_c71053df_06fa7be1d03d6f_n4]
  notices: []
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
  state: served
  claim: null
  addresses: [203.0.113.13, '2001:db8:1::100']
  ports: [22/tcp]
  backends: [lb_c71053df_nodes4, lb_c71053df_nodes6_2]
  notices: []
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
  state: leaving
  claim: null
  addresses: []
  ports: []
  backends: []
  notices: []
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
  state: pending
  claim: null
  addresses: []
  ports: []
  backends: []
  notices:
  - {reason: NoVIP, message: 'Pool "missing" does not exist. Ask for one that is open to it: public, carp, home, routed.'}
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
  state: served
  claim: null
  addresses: [100.64.0.8]
  ports: [80/tcp]
  backends: [lb_c71053df_nodes4]
  notices: []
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
  state: served
  claim: null
  addresses: [203.0.113.15, '2001:db8:1::101']
  ports: [80/tcp, 443/tcp]
  backends: [lb_c71053df_nodes4, lb_c71053df_nodes6_2]
  notices: []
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
  state: served
  claim: uid=0635d568-1fd4-4b48-8374-32f9cf1b4fa4 addresses=203.0.113.30
  addresses: [203.0.113.30]
  ports: [80/tcp]
  backends: [lb_c71053df_nodes4]
  notices: []
changes:
- action: replace
  target: {address: 100.64.0.8, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 443ac2ce-eeb0-46ce-9583-7d8e9c407488,
    kind: vip}
  reason: interface opt1 -> wan
  services: [default/routed]
- action: delete
  target: {address: 203.0.113.14, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 71419982-38da-4f89-b468-983e9feec9fd,
    kind: vip}
  reason: no Service needs it
  services: [default/old]
- action: update
  target: {address: 203.0.113.15, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: 41b4e337-49da-4a13-88b9-501fc02492c7,
    kind: vip}
  reason: it was edited on the firewall
  services: [default/web]
- action: create
  target: {address: 203.0.113.30, interface: wan, description: 'opnsense-lb:prod:c71053df', altered: false, uuid: '', kind: vip}
  reason: for default/young
  services: [default/young]
- action: create
  target:
    name: lb_c71053df_9ca9658e22532e_s4
    holds: networks
    members: [198.51.100.128/25]
    description: opnsense-lb:prod:c71053df default/young
    altered: false
    service: default/young
    uuid: ''
    kind: alias
  reason: for default/young
  services: [default/young]
- action: delete
  target:
    name: lb_c71053df_f8f1e6290ce836_s4
    holds: networks
    members: [198.51.100.7/32]
    description: opnsense-lb:prod:c71053df default/old
    altered: false
    service: default/old
    uuid: 624bca2c-c9b7-4e64-92ce-2cddb185ec58
    kind: alias
  reason: no Service needs it
  services: [default/old]
- action: update
  target:
    name: lb_c71053df_nodes4
    holds: addresses
    members: [192.0.2.11/32, 192.0.2.12/32]
    description: opnsense-lb:prod:c71053df
    altered: false
    service: ''
    uuid: 3fa62f62-874a-4c94-b4a4-fa0cdfa1a84d
    kind: alias
  reason: -192.0.2.13/32
  services: [default/carp, default/dns-tcp, default/dns-udp, default/game, default/office, default/routed, default/web, default/young]
- action: update
  target:
    name: lb_c71053df_nodes6_2
    holds: addresses
    members: ['2001:db8:2::11/128', '2001:db8:2::12/128']
    description: opnsense-lb:prod:c71053df
    altered: false
    service: ''
    uuid: 40078da5-7e3f-441e-b265-f72351a6d4a5
    kind: alias
  reason: -2001:db8:2::13/128
  services: [default/office, default/web]
- action: update
  target:
    service: default/office
    interface: wan
    place: 2001:db8:1::100
    port: {number: 22, protocol: tcp}
    sources: lb_c71053df_923966b1a0209d_s6
    backends: lb_c71053df_nodes6_2
    node_port: 35639
    sticky: true
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/office
    altered: false
    position: 500000
    disabled: false
    uuid: 8b536d43-2413-4863-9050-c0a5a87d1a28
    kind: rule
  reason: sticky False -> True
  services: [default/office]
- action: update
  target:
    service: default/office
    interface: wan
    place: 203.0.113.13
    port: {number: 22, protocol: tcp}
    sources: lb_c71053df_923966b1a0209d_s4
    backends: lb_c71053df_nodes4
    node_port: 35639
    sticky: true
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/office
    altered: false
    position: 500000
    disabled: false
    uuid: 53a27042-773e-4059-915a-506e8cf7a939
    kind: rule
  reason: sticky False -> True
  services: [default/office]
- action: delete
  target:
    service: default/old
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
  reason: the Service is being deleted
  services: [default/old]
- action: replace
  target:
    service: default/routed
    interface: wan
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
  reason: interface opt1 -> wan
  services: [default/routed]
- action: create
  target:
    service: default/young
    interface: wan
    place: 203.0.113.30
    port: {number: 80, protocol: tcp}
    sources: lb_c71053df_9ca9658e22532e_s4
    backends: lb_c71053df_nodes4
    node_port: 32126
    sticky: false
    firewall_pass: rule
    reflection: default
    description: opnsense-lb:prod:c71053df default/young
    altered: false
    position: 500000
    disabled: false
    uuid: ''
    kind: rule
  reason: to node port 32126
  services: [default/young]
- action: delete
  target:
    service: shop/cart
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
  reason: the Service no longer exists
  services: [shop/cart]
unapplied: false
orphans: [shop/cart]
pools:
- {name: public, size: 297, used: 7}
- {name: carp, size: 1, used: 1}
- {name: home, size: 1, used: 1}
- {name: routed, size: 4, used: 1}
backends:
  lb_c71053df_06fa7be1d03d6f_n4: [192.0.2.11, 192.0.2.12]
  lb_c71053df_nodes4: [192.0.2.11, 192.0.2.12]
  lb_c71053df_nodes6_2: ['2001:db8:2::11', '2001:db8:2::12']
notices:
- {reason: LeftOnFirewall, message: '203.0.113.40 is left on the firewall, because the rule "Uses the address that the cart
    had" uses it. It goes once that no longer does.'}
failure: null
