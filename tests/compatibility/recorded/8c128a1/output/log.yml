# Recorded from 8c128a1 by tests/compatibility/record.py. Never edit it.
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'Serving opnsense.org/opnsense-lb in the context "lab" at https://127.0.0.1:1.
    Probes: 127.0.0.1:1. Metrics: 127.0.0.1:1.', probes: '127.0.0.1:1', metrics: '127.0.0.1:1'}
- {time: '2000-01-01T00:00:00.000Z', level: debug, message: 'A pass starts: the list of EndpointSlices changed.', cause: the
    list of EndpointSlices changed}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update table lb_fd651435_nodes4: -192.0.2.13', action: update,
  kind: table, name: lb_fd651435_nodes4, reason: -192.0.2.13}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update table lb_fd651435_nodes6_2: -2001:db8:2::13', action: update,
  kind: table, name: lb_fd651435_nodes6_2, reason: '-2001:db8:2::13'}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'delete states default/old 203.0.113.14 80/tcp: the rule is gone',
  action: delete, kind: states, name: default/old 203.0.113.14 80/tcp, reason: the rule is gone}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'delete states shop/cart 203.0.113.40 80/tcp: the rule is gone',
  action: delete, kind: states, name: shop/cart 203.0.113.40 80/tcp, reason: the rule is gone}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'claim service default/young: 203.0.113.30', action: claim, kind: service,
  name: default/young, reason: 203.0.113.30}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'replace vip 100.64.0.8 on wan: interface opt1 -> wan', action: replace,
  kind: vip, name: 100.64.0.8 on wan, reason: interface opt1 -> wan}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'delete vip 203.0.113.14 on wan: no Service needs it', action: delete,
  kind: vip, name: 203.0.113.14 on wan, reason: no Service needs it}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update vip 203.0.113.16 on wan: it was edited on the firewall',
  action: update, kind: vip, name: 203.0.113.16 on wan, reason: it was edited on the firewall}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'create vip 203.0.113.30 on wan: for default/young', action: create,
  kind: vip, name: 203.0.113.30 on wan, reason: for default/young}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'create alias lb_fd651435_9ca9658e22532e_s4: for default/young',
  action: create, kind: alias, name: lb_fd651435_9ca9658e22532e_s4, reason: for default/young}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'delete alias lb_fd651435_f8f1e6290ce836_s4: no Service needs it',
  action: delete, kind: alias, name: lb_fd651435_f8f1e6290ce836_s4, reason: no Service needs it}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update alias lb_fd651435_list4: -192.0.2.13/32 -192.0.2.15/32',
  action: update, kind: alias, name: lb_fd651435_list4, reason: -192.0.2.13/32 -192.0.2.15/32}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update alias lb_fd651435_list6: -2001:db8:2::13/128', action: update,
  kind: alias, name: lb_fd651435_list6, reason: '-2001:db8:2::13/128'}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update rule default/office 2001:db8:1::100 22/tcp: sticky False
    -> True', action: update, kind: rule, name: 'default/office 2001:db8:1::100 22/tcp', reason: sticky False -> True}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update rule default/office 203.0.113.13 22/tcp: sticky False ->
    True', action: update, kind: rule, name: default/office 203.0.113.13 22/tcp, reason: sticky False -> True}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'delete rule default/old 203.0.113.14 80/tcp: the Service is being
    deleted', action: delete, kind: rule, name: default/old 203.0.113.14 80/tcp, reason: the Service is being deleted}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'replace rule default/routed 100.64.0.8 80/tcp: interface opt1
    -> wan', action: replace, kind: rule, name: default/routed 100.64.0.8 80/tcp, reason: interface opt1 -> wan}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'create rule default/young 203.0.113.30 80/tcp: to node port 34016',
  action: create, kind: rule, name: default/young 203.0.113.30 80/tcp, reason: to node port 34016}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'delete rule shop/cart 203.0.113.40 80/tcp: the Service no longer
    exists', action: delete, kind: rule, name: shop/cart 203.0.113.40 80/tcp, reason: the Service no longer exists}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'apply firewall vip, alias, rule: to make the changes live', action: apply,
  kind: firewall, name: 'vip, alias, rule', reason: to make the changes live}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update status default/game: its Ready condition', action: update,
  kind: status, name: default/game, reason: its Ready condition}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update status default/old: no address', action: update, kind: status,
  name: default/old, reason: no address}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'release service default/old: its rules are gone', action: release,
  kind: service, name: default/old, reason: its rules are gone}
- {time: '2000-01-01T00:00:00.000Z', level: info, message: 'update status default/young: 203.0.113.30', action: update, kind: status,
  name: default/young, reason: 203.0.113.30}
- {time: '2000-01-01T00:00:00.000Z', level: warning, message: 'default/game: RuleDisabled: The rule for 27015/udp on wan/IPv4
    is disabled on the firewall, and stays so. Enable it there to serve it.', service: default/game, reason: RuleDisabled}
- {time: '2000-01-01T00:00:00.000Z', level: warning, message: 'default/pending: NoVIP: Pool "missing" does not exist. Ask
    for one that is open to it: public, carp, home, routed, lan, staff, edge.', service: default/pending, reason: NoVIP}
- {time: '2000-01-01T00:00:00.000Z', level: warning, message: 'default/stopped: RuleDisabled: The rule for 80/tcp on 203.0.113.15
    is disabled on the firewall, and stays so. Enable it there to serve it.', service: default/stopped, reason: RuleDisabled}
- {time: '2000-01-01T00:00:00.000Z', level: warning, message: 'firewall: LeftOnFirewall: 203.0.113.40 is left on the firewall,
    because the rule "Uses the address that the cart had" uses it. It goes once that no longer does.', service: '', reason: LeftOnFirewall}
- {time: '2000-01-01T00:00:00.000Z', level: warning, message: 'firewall: HealthChecksLapsed: The loop has stopped renewing
    its health checks, which node-2 had failed, so only a node''s Ready condition counts now. Check that the loop runs, and
    has opnsense_lb_health_checks on.', service: '', reason: HealthChecksLapsed}
- {time: '2000-01-01T00:00:00.000Z', level: debug, message: 'The pass completed after 7.6 s: 24 changes, 7 firewall saves.',
  seconds: 1.0, changes: 24, saves: 7}
- {time: '2000-01-01T00:00:00.000Z', level: error, message: 'The pass failed. The firewall at <OPNSENSE_URL> rejects the API
    key (HTTP 401). Check the key and its secret, or make new ones under System: Access: Users.', failure: setup}
