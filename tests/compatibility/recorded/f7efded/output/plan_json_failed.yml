# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
clusters:
- host: localhost
  id: ''
  services:
  - service: default/carp
    state: served
    addresses: [203.0.113.5]
    ports: []
    backends: []
    reasons: []
  - service: default/dns-tcp
    state: served
    addresses: [203.0.113.11]
    ports: []
    backends: []
    reasons: []
  - service: default/dns-udp
    state: served
    addresses: [203.0.113.11]
    ports: []
    backends: []
    reasons: []
  - service: default/game
    state: served
    addresses: [203.0.113.2]
    ports: []
    backends: []
    reasons: []
  - service: default/local
    state: served
    addresses: [203.0.113.12]
    ports: []
    backends: []
    reasons: []
  - service: default/office
    state: served
    addresses: [203.0.113.13, '2001:db8:1::100']
    ports: []
    backends: []
    reasons: []
  - service: default/old
    state: leaving
    addresses: [203.0.113.14]
    ports: []
    backends: []
    reasons: [CleanupBlocked]
  - service: default/pending
    state: pending
    addresses: []
    ports: []
    backends: []
    reasons: [FirewallUnavailable]
  - service: default/routed
    state: served
    addresses: [100.64.0.8]
    ports: []
    backends: []
    reasons: []
  - service: default/web
    state: served
    addresses: [203.0.113.15, '2001:db8:1::101']
    ports: []
    backends: []
    reasons: []
  - service: default/young
    state: pending
    addresses: []
    ports: []
    backends: []
    reasons: [FirewallUnavailable]
  pools: []
  changes: []
  problems:
  - {service: default/old, reason: CleanupBlocked, message: 'Its finalizer stays until its rules are gone. The firewall at
      <OPNSENSE_URL> rejects the API key (HTTP 401). Check the key and its secret, or make new ones under System: Access:
      Users. To force it, and leave the rules to a later pass: kubectl -n default patch service old -p ''{"metadata":{"$deleteFromPrimitiveList/finalizers":["opnsense.org/opnsense-lb"]}}'''}
  - {service: default/pending, reason: FirewallUnavailable, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP
      401). Check the key and its secret, or make new ones under System: Access: Users.'}
  - {service: default/young, reason: FirewallUnavailable, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP
      401). Check the key and its secret, or make new ones under System: Access: Users.'}
  failure: {kind: setup, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP 401). Check the key and its secret,
      or make new ones under System: Access: Users.'}
