# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
done:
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
refused: []
saves: 7
applies: [vip, alias, rule]
live: true
failure: null
