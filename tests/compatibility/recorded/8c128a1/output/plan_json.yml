# Recorded from 8c128a1 by tests/compatibility/record.py. Never edit it.
clusters:
- host: localhost
  context: lab
  server: https://127.0.0.1:1
  id: fd651435
  services:
  - service: default/carp
    state: served
    addresses: [203.0.113.5]
    ports: [443/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/chat
    state: served
    addresses: [192.0.2.240]
    ports: [5222/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: [203.0.113.70]
  - service: default/dns-tcp
    state: served
    addresses: [203.0.113.11]
    ports: [53/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/dns-udp
    state: served
    addresses: [203.0.113.11]
    ports: [53/udp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/game
    state: served
    addresses: [203.0.113.2]
    ports: [27015/udp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: [RuleDisabled]
    degraded: [RuleDisabled]
    published_addresses: []
  - service: default/inherited
    state: served
    addresses: [192.0.2.245]
    ports: [8080/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/local
    state: served
    addresses: [203.0.113.12]
    ports: [80/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/office
    state: served
    addresses: [203.0.113.13, '2001:db8:1::100']
    ports: [22/tcp]
    backends: [192.0.2.11, 192.0.2.12, '2001:db8:2::11', '2001:db8:2::12']
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/old
    state: leaving
    addresses: []
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/pending
    state: pending
    addresses: []
    ports: []
    backends: []
    reasons: [NoVIP]
    degraded: []
    published_addresses: []
  - service: default/reserved
    state: served
    addresses: [203.0.113.65]
    ports: [443/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/routed
    state: served
    addresses: [100.64.0.8]
    ports: [80/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/stopped
    state: served
    addresses: [203.0.113.15]
    ports: [80/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: [RuleDisabled]
    degraded: [RuleDisabled]
    published_addresses: []
  - service: default/theirs
    state: served
    addresses: []
    ports: [8080/tcp]
    backends: [192.0.2.200]
    reasons: []
    degraded: []
    published_addresses: [203.0.113.71]
  - service: default/web
    state: served
    addresses: [203.0.113.16, '2001:db8:1::101']
    ports: [80/tcp, 443/tcp]
    backends: [192.0.2.11, 192.0.2.12, '2001:db8:2::11', '2001:db8:2::12']
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/wiki
    state: served
    addresses: [203.0.113.60]
    ports: [443/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/young
    state: served
    addresses: [203.0.113.30]
    ports: [80/tcp]
    backends: [192.0.2.11, 192.0.2.12]
    reasons: []
    degraded: []
    published_addresses: []
  pools:
  - {name: public, size: 297, used: 8}
  - {name: carp, size: 1, used: 1}
  - {name: home, size: 1, used: 1}
  - {name: routed, size: 4, used: 1}
  - {name: lan, size: 27, used: 2}
  - {name: staff, size: 10, used: 2}
  - {name: edge, size: 10, used: 2}
  changes:
  - {action: update, kind: table, name: lb_fd651435_nodes4, reason: -192.0.2.13}
  - {action: update, kind: table, name: lb_fd651435_nodes6_2, reason: '-2001:db8:2::13'}
  - {action: delete, kind: states, name: default/old 203.0.113.14 80/tcp, reason: the rule is gone}
  - {action: delete, kind: states, name: shop/cart 203.0.113.40 80/tcp, reason: the rule is gone}
  - {action: claim, kind: service, name: default/young, reason: 203.0.113.30}
  - {action: replace, kind: vip, name: 100.64.0.8 on wan, reason: interface opt1 -> wan}
  - {action: delete, kind: vip, name: 203.0.113.14 on wan, reason: no Service needs it}
  - {action: update, kind: vip, name: 203.0.113.16 on wan, reason: it was edited on the firewall}
  - {action: create, kind: vip, name: 203.0.113.30 on wan, reason: for default/young}
  - {action: create, kind: alias, name: lb_fd651435_9ca9658e22532e_s4, reason: for default/young}
  - {action: delete, kind: alias, name: lb_fd651435_f8f1e6290ce836_s4, reason: no Service needs it}
  - {action: update, kind: alias, name: lb_fd651435_list4, reason: -192.0.2.13/32 -192.0.2.15/32}
  - {action: update, kind: alias, name: lb_fd651435_list6, reason: '-2001:db8:2::13/128'}
  - {action: update, kind: rule, name: 'default/office 2001:db8:1::100 22/tcp', reason: sticky False -> True}
  - {action: update, kind: rule, name: default/office 203.0.113.13 22/tcp, reason: sticky False -> True}
  - {action: delete, kind: rule, name: default/old 203.0.113.14 80/tcp, reason: the Service is being deleted}
  - {action: replace, kind: rule, name: default/routed 100.64.0.8 80/tcp, reason: interface opt1 -> wan}
  - {action: create, kind: rule, name: default/young 203.0.113.30 80/tcp, reason: to node port 34016}
  - {action: delete, kind: rule, name: shop/cart 203.0.113.40 80/tcp, reason: the Service no longer exists}
  - {action: apply, kind: firewall, name: 'vip, alias, rule', reason: to make the changes live}
  - {action: update, kind: status, name: default/game, reason: its Ready condition}
  - {action: update, kind: status, name: default/old, reason: no address}
  - {action: release, kind: service, name: default/old, reason: its rules are gone}
  - {action: update, kind: status, name: default/young, reason: 203.0.113.30}
  exposures:
  - {service: default/old, before: '80/tcp at 203.0.113.14 on lan and wan, from 198.51.100.7/32', after: closed, set_by: ''}
  - {service: default/routed, before: '80/tcp at 100.64.0.8 on lan and opt1, from anyone', after: '80/tcp at 100.64.0.8 on
      lan and wan, from anyone', set_by: ''}
  - {service: default/young, before: closed, after: '80/tcp at 203.0.113.30 on lan and wan, from 198.51.100.128/25', set_by: 'Last
      set: its address by "python-requests"; its ports by "python-requests"; its sources by "python-requests"'}
  - {service: shop/cart, before: '80/tcp at 203.0.113.40 on lan and wan, from anyone', after: closed, set_by: ''}
  problems:
  - {service: default/game, reason: RuleDisabled, message: 'The rule for 27015/udp on wan/IPv4 is disabled on the firewall,
      and stays so. Enable it there to serve it.'}
  - {service: default/pending, reason: NoVIP, message: 'Pool "missing" does not exist. Ask for one that is open to it: public,
      carp, home, routed, lan, staff, edge.'}
  - {service: default/stopped, reason: RuleDisabled, message: 'The rule for 80/tcp on 203.0.113.15 is disabled on the firewall,
      and stays so. Enable it there to serve it.'}
  - {service: '', reason: LeftOnFirewall, message: '203.0.113.40 is left on the firewall, because the rule "Uses the address
      that the cart had" uses it. It goes once that no longer does.'}
  - {service: '', reason: HealthChecksLapsed, message: 'The loop has stopped renewing its health checks, which node-2 had
      failed, so only a node''s Ready condition counts now. Check that the loop runs, and has opnsense_lb_health_checks on.'}
  pause: null
  failure: null
