# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
owner: null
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
  addresses: []
  ports: []
  backends: []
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
  addresses: []
  ports: []
  backends: []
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
  addresses: []
  ports: []
  backends: []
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
  addresses: []
  ports: []
  backends: []
  notices: []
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
  addresses: []
  ports: []
  backends: []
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
  addresses: []
  ports: []
  backends: []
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
  notices: []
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
  addresses: []
  ports: []
  backends: []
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
  addresses: []
  ports: []
  backends: []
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
  state: pending
  claim: null
  addresses: []
  ports: []
  backends: []
  notices: []
changes: []
unapplied: false
orphans: []
pools: []
backends: {}
notices: []
failure: {kind: setup, message: 'The firewall at <OPNSENSE_URL> rejects the API key (HTTP 401). Check the key and its secret,
    or make new ones under System: Access: Users.'}
