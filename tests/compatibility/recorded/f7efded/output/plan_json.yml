# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
clusters:
- host: localhost
  id: c71053df
  services:
  - service: default/carp
    state: served
    addresses: [203.0.113.5]
    ports: [443/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
  - service: default/dns-tcp
    state: served
    addresses: [203.0.113.11]
    ports: [53/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
  - service: default/dns-udp
    state: served
    addresses: [203.0.113.11]
    ports: [53/udp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
  - service: default/game
    state: served
    addresses: [203.0.113.2]
    ports: [27015/udp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: [RuleDisabled]
  - service: default/local
    state: served
    addresses: [203.0.113.12]
    ports: [80/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
  - service: default/office
    state: served
    addresses: [203.0.113.13, '2001:db8:1::100']
    ports: [22/tcp]
    backends: [192.0.2.11, 192.0.2.12, '2001:db8:2::11', '2001:db8:2::12']
    reasons: []
  - service: default/old
    state: leaving
    addresses: []
    ports: []
    backends: []
    reasons: []
  - service: default/pending
    state: pending
    addresses: []
    ports: []
    backends: []
    reasons: [NoVIP]
  - service: default/routed
    state: served
    addresses: [100.64.0.8]
    ports: [80/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
  - service: default/web
    state: served
    addresses: [203.0.113.15, '2001:db8:1::101']
    ports: [80/tcp, 443/tcp]
    backends: [192.0.2.11, 192.0.2.12, '2001:db8:2::11', '2001:db8:2::12']
    reasons: []
  - service: default/young
    state: served
    addresses: [203.0.113.30]
    ports: [80/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
  pools:
  - {name: public, size: 297, used: 7}
  - {name: carp, size: 1, used: 1}
  - {name: home, size: 1, used: 1}
  - {name: routed, size: 4, used: 1}
  changes:
  - {action: claim, kind: service, name: default/young, reason: 203.0.113.30}
  - {action: replace, kind: vip, name: 100.64.0.8 on wan, reason: interface opt1 -> wan}
  - {action: delete, kind: vip, name: 203.0.113.14 on wan, reason: no Service needs it}
  - {action: update, kind: vip, name: 203.0.113.15 on wan, reason: it was edited on the firewall}
  - {action: create, kind: vip, name: 203.0.113.30 on wan, reason: for default/young}
  - {action: create, kind: alias, name: lb_c71053df_9ca9658e22532e_s4, reason: for default/young}
  - {action: delete, kind: alias, name: lb_c71053df_f8f1e6290ce836_s4, reason: no Service needs it}
  - {action: update, kind: alias, name: lb_c71053df_nodes4, reason: -192.0.2.13/32}
  - {action: update, kind: alias, name: lb_c71053df_nodes6_2, reason: '-2001:db8:2::13/128'}
  - {action: update, kind: rule, name: 'default/office 2001:db8:1::100 22/tcp', reason: sticky False -> True}
  - {action: update, kind: rule, name: default/office 203.0.113.13 22/tcp, reason: sticky False -> True}
  - {action: delete, kind: rule, name: default/old 203.0.113.14 80/tcp, reason: the Service is being deleted}
  - {action: replace, kind: rule, name: default/routed 100.64.0.8 80/tcp, reason: interface opt1 -> wan}
  - {action: create, kind: rule, name: default/young 203.0.113.30 80/tcp, reason: to node port 32126}
  - {action: delete, kind: rule, name: shop/cart 203.0.113.40 80/tcp, reason: the Service no longer exists}
  - {action: apply, kind: firewall, name: 'vip, alias, rule', reason: to make the changes live}
  - {action: update, kind: status, name: default/game, reason: its Ready condition}
  - {action: update, kind: status, name: default/old, reason: no address}
  - {action: release, kind: service, name: default/old, reason: its rules are gone}
  - {action: update, kind: status, name: default/young, reason: 203.0.113.30}
  problems:
  - {service: default/game, reason: RuleDisabled, message: 'The rule for 27015/udp on wan/IPv4 is disabled on the firewall,
      and stays so. Enable it there to serve it.'}
  - {service: default/pending, reason: NoVIP, message: 'Pool "missing" does not exist. Ask for one that is open to it: public,
      carp, home, routed.'}
  - {service: '', reason: LeftOnFirewall, message: '203.0.113.40 is left on the firewall, because the rule "Uses the address
      that the cart had" uses it. It goes once that no longer does.'}
  failure: null
