# Recorded from 8c128a1 by tests/compatibility/record.py. Never edit it.
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: opnsense-org-opnsense-lb-leader
    namespace: kube-system
    uid: 1e451f09-af36-4c7f-bf70-052a318de440
    resourceVersion: '364'
    creationTimestamp: '2026-12-31T07:08:36Z'
    annotations: {opnsense.org/leads-class: opnsense.org/opnsense-lb, opnsense.org/obeys-pause: '2026-12-31T07:08:36.581682Z'}
  spec: {holderIdentity: '', leaseDurationSeconds: 15, acquireTime: '2026-12-31T07:08:36.581682Z', renewTime: '2026-12-31T07:08:49.429237Z'}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: opnsense-org-opnsense-lb-lock
    namespace: kube-system
    uid: ce95f502-d0eb-486e-b249-1b9b83b0ffb0
    resourceVersion: '454'
    creationTimestamp: '2026-12-31T07:08:39Z'
    annotations: {opnsense.org/applied-alias: '', opnsense.org/applied-host: '', opnsense.org/applied-snat: '', opnsense.org/applied-sync: '',
      opnsense.org/loop: lease=kube-system/opnsense-org-opnsense-lb-leader until=1798704648, opnsense.org/obeys-pause: '2026-12-31T07:10:31.709505Z',
      opnsense.org/unapplied: 'yes'}
  spec: {holderIdentity: '', leaseDurationSeconds: 60, acquireTime: '2026-12-31T07:10:31.709505Z', renewTime: '2026-12-31T07:10:33.877774Z'}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: opnsense-org-opnsense-lb-state
    namespace: kube-system
    uid: a568b792-20dd-4127-ab06-0804e1185b3e
    resourceVersion: '450'
    creationTimestamp: '2026-12-31T07:08:43Z'
    annotations: {opnsense.org/flapping-nodes: 'node-5 departures=2 ready=no since=1798701013

        node-3 departures=1 ready=no since=1798701032', opnsense.org/kinds-in-use: host snat, opnsense.org/live-tables: 'lb_fd651435_nodes4
        since=1798701013 changed=1798701032 backends=c3aca890

        lb_fd651435_nodes6_2 since=1798701032 changed=1798701032 backends=f4006924', opnsense.org/node-health: 'until=1798700990

        node-2 dead', opnsense.org/node-subnets: 'lan subnet=192.0.2.0/24 address=192.0.2.1 gateway=no

        lan subnet=2001:db8:2::/64 address=2001:db8:2::1 gateway=no', opnsense.org/nodes-with-states: '192.0.2.11-192.0.2.15,2001:db8:2::11-2001:db8:2::13',
      opnsense.org/remembered-addresses: 'default/chat@edge since=1798700920 addresses=203.0.113.70 uid=69b3dab0-1d2e-4348-ab8a-b8acf4f191f9
        ports=5222/tcp

        default/theirs@edge since=1798700920 addresses=203.0.113.71 uid=3824f08f-8e5e-4066-a66d-d07805b65c7e ports=8080/tcp

        default/old since=1798701032 addresses=203.0.113.14

        shop/cart since=1798701032 addresses=203.0.113.40

        default/gone since=1798700997 addresses=203.0.113.45', opnsense.org/states-to-clear: 'default/old 203.0.113.14 80/tcp
        31661 lost= narrowed

        shop/cart 203.0.113.40 80/tcp 36410 lost= narrowed'}
  spec: {}
