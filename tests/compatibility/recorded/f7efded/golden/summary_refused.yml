# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
id: c71053df
changes:
- {action: claim, kind: service, name: default/young, reason: 203.0.113.30}
- {action: update, kind: vip, name: 203.0.113.15 on wan, reason: it was edited on the firewall}
- {action: create, kind: vip, name: 203.0.113.30 on wan, reason: for default/young}
- {action: create, kind: alias, name: lb_c71053df_9ca9658e22532e_s4, reason: for default/young}
- {action: update, kind: alias, name: lb_c71053df_nodes4, reason: -192.0.2.13/32}
- {action: update, kind: alias, name: lb_c71053df_nodes6_2, reason: '-2001:db8:2::13/128'}
- {action: update, kind: rule, name: 'default/office 2001:db8:1::100 22/tcp', reason: sticky False -> True}
- {action: update, kind: rule, name: default/office 203.0.113.13 22/tcp, reason: sticky False -> True}
- {action: create, kind: rule, name: default/young 203.0.113.30 80/tcp, reason: to node port 32126}
- {action: apply, kind: firewall, name: 'vip, alias, rule', reason: to make the changes live}
- {action: update, kind: status, name: default/game, reason: its Ready condition}
- {action: update, kind: status, name: default/routed, reason: no address}
- {action: update, kind: status, name: default/young, reason: 203.0.113.30}
problems:
- {service: default/game, reason: RuleDisabled, message: 'The rule for 27015/udp on wan/IPv4 is disabled on the firewall,
    and stays so. Enable it there to serve it.'}
- {service: default/old, reason: CleanupBlocked, message: 'Its finalizer stays until its rules are gone. Cannot delete rule
    default/old 203.0.113.14 80/tcp: the firewall refuses: No To force it, and leave the rules to a later pass: kubectl -n
    default patch service old -p ''{"metadata":{"$deleteFromPrimitiveList/finalizers":["opnsense.org/opnsense-lb"]}}'''}
- {service: default/pending, reason: NoVIP, message: 'Pool "missing" does not exist. Ask for one that is open to it: public,
    carp, home, routed.'}
- {service: default/routed, reason: ApplyNATRulesFailed, message: 'Cannot replace rule default/routed 100.64.0.8 80/tcp: the
    firewall refuses: No'}
- {service: default/routed, reason: LeftOnFirewall, message: 'Cannot replace vip 100.64.0.8 on wan: the firewall refuses:
    100.64.0.8 cannot be deleted: rule ''opnsense-lb:prod:c71053df default/routed'' names it'}
- {service: '', reason: LeftOnFirewall, message: '203.0.113.40 is left on the firewall, because the rule "Uses the address
    that the cart had" uses it. It goes once that no longer does.'}
states: {served: 8, pending: 2, leaving: 1}
pools:
- {name: public, size: 297, used: 7}
- {name: carp, size: 1, used: 1}
- {name: home, size: 1, used: 1}
- {name: routed, size: 4, used: 1}
saves: 3
services: []
failure: null
