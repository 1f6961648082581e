# Recorded from 8c128a1 by tests/compatibility/record.py. Never edit it.
clusters:
- host: localhost
  context: lab
  server: https://127.0.0.1:1
  id: ''
  services:
  - service: default/carp
    state: served
    addresses: [203.0.113.5]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/chat
    state: served
    addresses: [192.0.2.240]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: [203.0.113.70]
  - service: default/dns-tcp
    state: served
    addresses: [203.0.113.11]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/dns-udp
    state: served
    addresses: [203.0.113.11]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/game
    state: served
    addresses: [203.0.113.2]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/inherited
    state: served
    addresses: [192.0.2.245]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/local
    state: served
    addresses: [203.0.113.12]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/office
    state: served
    addresses: [203.0.113.13, '2001:db8:1::100']
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/old
    state: leaving
    addresses: [203.0.113.14]
    ports: []
    backends: []
    reasons: [CleanupBlocked]
    degraded: []
    published_addresses: []
  - service: default/pending
    state: pending
    addresses: []
    ports: []
    backends: []
    reasons: [FirewallUnavailable]
    degraded: []
    published_addresses: []
  - service: default/reserved
    state: served
    addresses: [203.0.113.65]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/routed
    state: served
    addresses: [100.64.0.8]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/stopped
    state: served
    addresses: [203.0.113.15]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/theirs
    state: served
    addresses: []
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: [203.0.113.71]
  - service: default/web
    state: served
    addresses: [203.0.113.16, '2001:db8:1::101']
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/wiki
    state: served
    addresses: [203.0.113.60]
    ports: []
    backends: []
    reasons: []
    degraded: []
    published_addresses: []
  - service: default/young
    state: pending
    addresses: []
    ports: []
    backends: []
    reasons: [FirewallUnavailable]
    degraded: []
    published_addresses: []
  pools: []
  changes: []
  exposures: []
  problems:
  - {service: default/old, reason: CleanupBlocked, message: 'Its finalizer stays until its rules are gone. The firewall at
      <OPNSENSE_URL> rejects the API key (HTTP 401). Check the key and its secret, or make new ones under System: Access:
      Users. To force it, and leave the rules to a later pass: kubectl -n default patch service old -p ''{"metadata":{"$deleteFromPrimitiveList/finalizers":["opnsense.org/opnsense-lb"]}}'''}
  - {service: default/pending, reason: FirewallUnavailable, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP
      401). Check the key and its secret, or make new ones under System: Access: Users.'}
  - {service: default/young, reason: FirewallUnavailable, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP
      401). Check the key and its secret, or make new ones under System: Access: Users.'}
  pause: null
  failure: {kind: setup, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP 401). Check the key and its secret,
      or make new ones under System: Access: Users.'}
