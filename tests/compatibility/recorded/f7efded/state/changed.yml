# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
settings:
  name: prod
  ready_condition: true
  pools:
  - name: public
    addresses: [203.0.113.10-203.0.113.50, '2001:db8:1::100/120']
  - name: carp
    addresses: [203.0.113.5]
    mode: existing
    auto_assign: false
    shared: true
  - name: home
    mode: interface
    ports: [27000-27020/udp]
    namespaces: [default]
  - name: routed
    addresses: [100.64.0.8/30]
    interface: wan
    auto_assign: false
kube_system_uid: 53789701-a92c-48c8-8a20-e0975e8d8787
firewall:
  vips:
    1a4c3297-11ee-4f26-9c4a-aab9d0989c25: {interface: wan, subnet: 203.0.113.5, subnet_bits: '24', gateway: '', password: carp,
      vhid: '1', peer: '', peer6: '', address: 203.0.113.5/24, descr: Shared with the backup, noexpand: '0', nobind: '0',
      nosync: '0', advskew: '0', mode: carp, advbase: '1'}
    3515b026-870a-48a8-a4ea-70f9ebddd9ad: {interface: wan, subnet: 203.0.113.10, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.10/32, descr: Mail, noexpand: '0', nobind: '0', nosync: '0', advskew: '0',
      mode: ipalias, advbase: '1'}
    0f0c02d2-615b-4d07-9512-f2a31932f8d9: {interface: wan, subnet: 203.0.113.200, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.200/32, descr: 'opnsense-lb:staging:a1234567', noexpand: '0', nobind: '0',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    443ac2ce-eeb0-46ce-9583-7d8e9c407488: {interface: opt1, subnet: 100.64.0.8, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 100.64.0.8/32, descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    ba9c720e-5c24-447c-907c-f1c641ef0c18: {interface: wan, subnet: '2001:db8:1::100', subnet_bits: '128', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: '2001:db8:1::100/128', descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    9ac930b3-715c-4a4f-a1fd-a7c149acbb6d: {interface: wan, subnet: '2001:db8:1::101', subnet_bits: '128', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: '2001:db8:1::101/128', descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    7185994f-0067-4703-9f96-a3e5d6b16023: {interface: wan, subnet: 203.0.113.11, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.11/32, descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    7eb24921-b934-45dc-a2f9-274f490974a4: {interface: wan, subnet: 203.0.113.12, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.12/32, descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    fa6f06ea-5e22-457b-bcac-184aa100c8e6: {interface: wan, subnet: 203.0.113.13, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.13/32, descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    71419982-38da-4f89-b468-983e9feec9fd: {interface: wan, subnet: 203.0.113.14, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.14/32, descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    41b4e337-49da-4a13-88b9-501fc02492c7: {interface: wan, subnet: 203.0.113.15, subnet_bits: '24', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.15/24, descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    6680de94-fa86-469e-af75-9e96466c45ff: {interface: wan, subnet: 203.0.113.40, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.40/32, descr: 'opnsense-lb:prod:c71053df', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
  aliases:
    5fca481d-ae65-4c28-a959-fec8d18f588c: {name: mail_ports, type: port, proto: '', interface: '', updatefreq: '', content: '25

        587', categories: '', description: '', enabled: '1', counters: '0'}
    ba669e36-fb50-46cd-83c3-dfdbbda7bb54: {name: lb_c71053df_nodes6, type: host, proto: '', interface: '', updatefreq: '',
      content: '2001:db8:2::99', categories: '', description: Has the name that ours would take, enabled: '1', counters: '0'}
    41ac26fc-96a0-4fe6-965d-342d7175ead0: {name: lb_c71053df_06fa7be1d03d6f_n4, type: host, proto: '', interface: '', updatefreq: '',
      content: '192.0.2.11

        192.0.2.12', categories: '', description: 'opnsense-lb:prod:c71053df default/local', enabled: '1', counters: '0'}
    f9b5156b-4537-452e-9998-adff56cab5f8: {name: lb_c71053df_923966b1a0209d_s4, type: network, proto: '', interface: '', updatefreq: '',
      content: 198.51.100.0/24, categories: '', description: 'opnsense-lb:prod:c71053df default/office', enabled: '1', counters: '0'}
    44e9b27a-c140-4b47-9545-955f04f0cfae: {name: lb_c71053df_923966b1a0209d_s6, type: network, proto: '', interface: '', updatefreq: '',
      content: '2001:db8:7::/48', categories: '', description: 'opnsense-lb:prod:c71053df default/office', enabled: '1', counters: '0'}
    624bca2c-c9b7-4e64-92ce-2cddb185ec58: {name: lb_c71053df_f8f1e6290ce836_s4, type: network, proto: '', interface: '', updatefreq: '',
      content: 198.51.100.7/32, categories: '', description: 'opnsense-lb:prod:c71053df default/old', enabled: '1', counters: '0'}
    3fa62f62-874a-4c94-b4a4-fa0cdfa1a84d: {name: lb_c71053df_nodes4, type: host, proto: '', interface: '', updatefreq: '',
      content: '192.0.2.11

        192.0.2.12

        192.0.2.13', categories: '', description: 'opnsense-lb:prod:c71053df', enabled: '1', counters: '0'}
    40078da5-7e3f-441e-b265-f72351a6d4a5: {name: lb_c71053df_nodes6_2, type: host, proto: '', interface: '', updatefreq: '',
      content: '2001:db8:2::11

        2001:db8:2::12

        2001:db8:2::13', categories: '', description: 'opnsense-lb:prod:c71053df', enabled: '1', counters: '0'}
  rules:
    4a0493ee-c04a-40cb-b29b-dd0388854eff: {sequence: '200', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.10, destination.port: mail_ports, target: 192.0.2.50, local-port: '',
      poolopts: '', category: '', descr: Mail, tag: '', tagged: '', natreflection: '', pass: '', disabled: '0', nordr: '0',
      source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    b120e9ca-ce7f-4d8d-86ef-dfbdc0cd987c: {sequence: '300', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: wanip, destination.port: '2222', target: 192.0.2.50, local-port: '', poolopts: '',
      category: '', descr: SSH, tag: '', tagged: '', natreflection: '', pass: '', disabled: '0', nordr: '0', source.not: '0',
      destination.not: '0', log: '0', nosync: '0'}
    a62e03b4-3189-4176-afa9-3e33855969bb: {sequence: '400', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.200, destination.port: '80', target: 192.0.2.50, local-port: '', poolopts: '',
      category: '', descr: 'opnsense-lb:staging:a1234567 default/web', tag: '', tagged: '', natreflection: '', pass: '', disabled: '0',
      nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    17a9e7a2-3a9a-4db0-ae94-6e30b4c64471: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.5, destination.port: '443', target: lb_c71053df_nodes4, local-port: '34364',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/carp', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    d3bdddaf-9c21-4121-a9b7-af4159525dd4: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.11, destination.port: '53', target: lb_c71053df_nodes4, local-port: '34586',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/dns-tcp', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    e3343652-a8d2-4405-8230-3536dc049ce4: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: udp, source.network: any,
      source.port: '', destination.network: 203.0.113.11, destination.port: '53', target: lb_c71053df_nodes4, local-port: '33037',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/dns-udp', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    e4a0770b-8d9e-47d7-9710-194bd87e2a97: {sequence: '600000', interface: wan, ipprotocol: inet, protocol: udp, source.network: any,
      source.port: '', destination.network: wanip, destination.port: '27015', target: lb_c71053df_nodes4, local-port: '31348',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/game', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '1', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    e25ea2a5-d6af-4fbd-bc01-5efb0a2628be: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.12, destination.port: '80', target: lb_c71053df_06fa7be1d03d6f_n4, local-port: '32049',
      poolopts: round-robin sticky-address, category: '', descr: 'opnsense-lb:prod:c71053df default/local', tag: '', tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    8b536d43-2413-4863-9050-c0a5a87d1a28: {sequence: '500000', interface: wan, ipprotocol: inet6, protocol: tcp, source.network: lb_c71053df_923966b1a0209d_s6,
      source.port: '', destination.network: '2001:db8:1::100', destination.port: '22', target: lb_c71053df_nodes6_2, local-port: '35639',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/office', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    53a27042-773e-4059-915a-506e8cf7a939: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: lb_c71053df_923966b1a0209d_s4,
      source.port: '', destination.network: 203.0.113.13, destination.port: '22', target: lb_c71053df_nodes4, local-port: '35639',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/office', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    3f168d40-a8d0-4539-a63b-0aa12e440b84: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: lb_c71053df_f8f1e6290ce836_s4,
      source.port: '', destination.network: 203.0.113.14, destination.port: '80', target: lb_c71053df_nodes4, local-port: '35167',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/old', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    9d09e0f9-93c8-490c-a972-863448cbf74c: {sequence: '500000', interface: opt1, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 100.64.0.8, destination.port: '80', target: lb_c71053df_nodes4, local-port: '39897',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/routed', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    2364bb3c-cac5-436e-9424-95f03375fd3a: {sequence: '500000', interface: wan, ipprotocol: inet6, protocol: tcp, source.network: any,
      source.port: '', destination.network: '2001:db8:1::101', destination.port: '443', target: lb_c71053df_nodes6_2, local-port: '30615',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/web', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    7efaa1c2-d232-4026-8b20-24f2672842bb: {sequence: '500000', interface: wan, ipprotocol: inet6, protocol: tcp, source.network: any,
      source.port: '', destination.network: '2001:db8:1::101', destination.port: '80', target: lb_c71053df_nodes6_2, local-port: '36523',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/web', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    8ad64a74-2802-4708-9cfe-f4be32e22566: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.15, destination.port: '443', target: lb_c71053df_nodes4, local-port: '30615',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/web', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    be7d4f31-dbb0-4f6c-90f0-4bf9933938f5: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.15, destination.port: '80', target: lb_c71053df_nodes4, local-port: '36523',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df default/web', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    414934ed-52c8-4942-a5a3-a85ce78f8ff9: {sequence: '500000', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.40, destination.port: '80', target: lb_c71053df_nodes4, local-port: '35046',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:c71053df shop/cart', tag: '', tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    4f90619c-82b6-43fe-a047-cde2a8b58886: {sequence: '600100', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.40, destination.port: '8443', target: 192.0.2.50, local-port: '', poolopts: '',
      category: '', descr: Uses the address that the cart had, tag: '', tagged: '', natreflection: '', pass: '', disabled: '0',
      nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
nodes:
- apiVersion: v1
  kind: Node
  metadata: {name: node-1, uid: c5bc191e-8920-4138-bc59-7060acdaea4a, resourceVersion: '198', creationTimestamp: '2026-12-25T16:34:53Z'}
  spec: {}
  status:
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: null, lastTransitionTime: null}
    addresses:
    - {type: InternalIP, address: 192.0.2.11}
    - {type: InternalIP, address: '2001:db8:2::11'}
    daemonEndpoints:
      kubeletEndpoint: {Port: 0}
    nodeInfo: {machineID: '', systemUUID: '', bootID: '', kernelVersion: '', osImage: '', containerRuntimeVersion: '', kubeletVersion: '',
      kubeProxyVersion: '', operatingSystem: '', architecture: ''}
- apiVersion: v1
  kind: Node
  metadata: {name: node-2, uid: 07460a35-82bf-4ad3-9590-fe50540b39b5, resourceVersion: '199', creationTimestamp: '2026-12-25T16:34:53Z'}
  spec: {}
  status:
    conditions:
    - {type: Ready, status: 'True', lastHeartbeatTime: null, lastTransitionTime: null}
    addresses:
    - {type: InternalIP, address: 192.0.2.12}
    - {type: InternalIP, address: '2001:db8:2::12'}
    daemonEndpoints:
      kubeletEndpoint: {Port: 0}
    nodeInfo: {machineID: '', systemUUID: '', bootID: '', kernelVersion: '', osImage: '', containerRuntimeVersion: '', kubeletVersion: '',
      kubeProxyVersion: '', operatingSystem: '', architecture: ''}
- apiVersion: v1
  kind: Node
  metadata: {name: node-3, uid: f4f61701-3fa4-4d23-9eaf-5d2f96f4ab74, resourceVersion: '292', creationTimestamp: '2026-12-25T16:34:53Z'}
  spec: {}
  status:
    conditions:
    - {type: Ready, status: 'False', lastHeartbeatTime: null, lastTransitionTime: null}
    addresses:
    - {type: InternalIP, address: 192.0.2.13}
    - {type: InternalIP, address: '2001:db8:2::13'}
    daemonEndpoints:
      kubeletEndpoint: {Port: 0}
    nodeInfo: {machineID: '', systemUUID: '', bootID: '', kernelVersion: '', osImage: '', containerRuntimeVersion: '', kubeletVersion: '',
      kubeProxyVersion: '', operatingSystem: '', architecture: ''}
- apiVersion: v1
  kind: Node
  metadata: {name: node-4, uid: 1e2b18ef-7205-4a35-a8dd-529bde426edb, resourceVersion: '201', creationTimestamp: '2026-12-25T16:34:53Z'}
  spec: {}
  status:
    conditions:
    - {type: Ready, status: 'False', lastHeartbeatTime: null, lastTransitionTime: null}
    addresses:
    - {type: InternalIP, address: 192.0.2.14}
    daemonEndpoints:
      kubeletEndpoint: {Port: 0}
    nodeInfo: {machineID: '', systemUUID: '', bootID: '', kernelVersion: '', osImage: '', containerRuntimeVersion: '', kubeletVersion: '',
      kubeProxyVersion: '', operatingSystem: '', architecture: ''}
services:
- apiVersion: v1
  kind: Service
  metadata:
    name: carp
    namespace: default
    uid: c86b8275-b080-4b1d-b808-e1d92b706465
    resourceVersion: '260'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/assigned-addresses: uid=c86b8275-b080-4b1d-b808-e1d92b706465 addresses=203.0.113.5@carp, opnsense.org/pool: carp}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-443, protocol: TCP, port: 443, targetPort: 443, nodePort: 34364}
    clusterIP: 10.96.148.160
    clusterIPs: [10.96.148.160]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.5, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.5.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: dns-tcp
    namespace: default
    uid: c3cdfe75-209d-4f8e-9c24-34a66e1373a2
    resourceVersion: '266'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/assigned-addresses: uid=c3cdfe75-209d-4f8e-9c24-34a66e1373a2 addresses=203.0.113.11, opnsense.org/sharing-key: dns}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-53, protocol: TCP, port: 53, targetPort: 53, nodePort: 34586}
    clusterIP: 10.96.94.54
    clusterIPs: [10.96.94.54]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.11, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.11.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: dns-udp
    namespace: default
    uid: 4eb4931e-770c-427f-a45d-6d65c510e05c
    resourceVersion: '270'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/assigned-addresses: uid=4eb4931e-770c-427f-a45d-6d65c510e05c addresses=203.0.113.11, opnsense.org/sharing-key: dns}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: udp-53, protocol: UDP, port: 53, targetPort: 53, nodePort: 33037}
    clusterIP: 10.96.26.254
    clusterIPs: [10.96.26.254]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.11, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.11.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: game
    namespace: default
    uid: efe1209b-aa9f-433a-813c-92bb8b9efdb5
    resourceVersion: '262'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/assigned-addresses: uid=efe1209b-aa9f-433a-813c-92bb8b9efdb5 addresses=wan/IPv4@home, opnsense.org/pool: home}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: udp-27015, protocol: UDP, port: 27015, targetPort: 27015, nodePort: 31348}
    clusterIP: 10.96.198.141
    clusterIPs: [10.96.198.141]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.2, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.2.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: local
    namespace: default
    uid: 00624fbd-638c-4ad8-aa89-d1382defbb0d
    resourceVersion: '267'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/assigned-addresses: uid=00624fbd-638c-4ad8-aa89-d1382defbb0d addresses=203.0.113.12}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 32049}
    clusterIP: 10.96.229.151
    clusterIPs: [10.96.229.151]
    type: LoadBalancer
    sessionAffinity: ClientIP
    externalTrafficPolicy: Local
    healthCheckNodePort: 39071
    sessionAffinityConfig:
      clientIP: {timeoutSeconds: 10800}
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.12, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.12.'}
- apiVersion: v1
  kind: Service
  metadata: {name: not-ours, namespace: default, uid: a7e78c5a-6145-4ffb-8ba1-4de88508efec, resourceVersion: '221', creationTimestamp: '2026-12-25T16:34:53Z'}
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 33685}
    clusterIP: 10.96.195.34
    clusterIPs: [10.96.195.34]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: example.com/other
    internalTrafficPolicy: Cluster
  status:
    loadBalancer: {}
- apiVersion: v1
  kind: Service
  metadata:
    name: office
    namespace: default
    uid: b003d705-4c7d-4736-b424-0507eb8815b6
    resourceVersion: '291'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/assigned-addresses: 'uid=b003d705-4c7d-4736-b424-0507eb8815b6 addresses=203.0.113.13,2001:db8:1::100'}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-22, protocol: TCP, port: 22, targetPort: 22, nodePort: 35639}
    clusterIP: 10.96.48.27
    clusterIPs: [10.96.48.27, 'fd00:10:96::2a49']
    type: LoadBalancer
    sessionAffinity: ClientIP
    loadBalancerSourceRanges: [198.51.100.0/24, '2001:db8:7::/48']
    externalTrafficPolicy: Cluster
    sessionAffinityConfig:
      clientIP: {timeoutSeconds: 10800}
    ipFamilies: [IPv4, IPv6]
    ipFamilyPolicy: RequireDualStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.13, ipMode: Proxy}
      - {ip: '2001:db8:1::100', ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.13, 2001:db8:1::100.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: old
    namespace: default
    uid: 19ef307a-81e4-4d70-823f-2f3683989444
    resourceVersion: '290'
    creationTimestamp: '2026-12-25T16:34:53Z'
    deletionTimestamp: '2026-12-25T16:35:05Z'
    deletionGracePeriodSeconds: 0
    annotations: {opnsense.org/assigned-addresses: uid=19ef307a-81e4-4d70-823f-2f3683989444 addresses=203.0.113.14}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 35167}
    clusterIP: 10.96.18.97
    clusterIPs: [10.96.18.97]
    type: LoadBalancer
    sessionAffinity: None
    loadBalancerSourceRanges: [198.51.100.7/32]
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.14, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.14.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: pending
    namespace: default
    uid: 48619b37-89b2-4ab0-b479-25f8654bee8e
    resourceVersion: '268'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/pool: missing}
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 37843}
    clusterIP: 10.96.133.167
    clusterIPs: [10.96.133.167]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer: {}
    conditions:
    - {type: Ready, status: 'False', lastTransitionTime: '2026-12-25T16:34:59Z', reason: NoVIP, message: 'opnsense-lb: Pool
        "missing" does not exist. Ask for one that is open to it: public, carp, home, routed.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: routed
    namespace: default
    uid: ed6b2de8-0d0c-4d23-92b8-083463f809e9
    resourceVersion: '261'
    creationTimestamp: '2026-12-25T16:34:53Z'
    annotations: {opnsense.org/assigned-addresses: uid=ed6b2de8-0d0c-4d23-92b8-083463f809e9 addresses=100.64.0.8@routed, opnsense.org/pool: routed}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 39897}
    clusterIP: 10.96.131.39
    clusterIPs: [10.96.131.39]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 100.64.0.8, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 100.64.0.8.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    namespace: default
    uid: bad3e449-5e97-45e4-851c-3082627314f1
    resourceVersion: '263'
    creationTimestamp: '2026-12-25T16:34:54Z'
    annotations: {opnsense.org/assigned-addresses: 'uid=bad3e449-5e97-45e4-851c-3082627314f1 addresses=203.0.113.15,2001:db8:1::101'}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 36523}
    - {name: tcp-443, protocol: TCP, port: 443, targetPort: 443, nodePort: 30615}
    clusterIP: 10.96.3.36
    clusterIPs: [10.96.3.36, 'fd00:10:96::bb85']
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4, IPv6]
    ipFamilyPolicy: RequireDualStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 203.0.113.15, ipMode: Proxy}
      - {ip: '2001:db8:1::101', ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-25T16:34:59Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.15, 2001:db8:1::101.'}
- apiVersion: v1
  kind: Service
  metadata: {name: young, namespace: default, uid: 0635d568-1fd4-4b48-8374-32f9cf1b4fa4, resourceVersion: '289', creationTimestamp: '2026-12-25T16:35:05Z'}
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 32126}
    clusterIP: 10.96.219.248
    clusterIPs: [10.96.219.248]
    type: LoadBalancer
    sessionAffinity: None
    loadBalancerIP: 203.0.113.30
    loadBalancerSourceRanges: [198.51.100.128/25]
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    loadBalancerClass: opnsense.org/opnsense-lb
    internalTrafficPolicy: Cluster
  status:
    loadBalancer: {}
endpoint_slices:
- apiVersion: discovery.k8s.io/v1
  kind: EndpointSlice
  metadata:
    name: local-ipv4
    namespace: default
    uid: ab0eaba6-62bf-4124-ba65-d8ed576643d9
    resourceVersion: '218'
    generation: 1
    creationTimestamp: '2026-12-25T16:34:53Z'
    labels: {kubernetes.io/service-name: local}
  addressType: IPv4
  endpoints:
  - addresses: [10.244.0.1]
    conditions: {ready: true, serving: true, terminating: false}
    nodeName: node-1
  - addresses: [10.244.0.2]
    conditions: {ready: true, serving: true, terminating: false}
    nodeName: node-2
  ports: null
events:
- apiVersion: v1
  kind: Event
  metadata: {name: game.18f48c60f7c6efa62be5, namespace: default, uid: f262a235-7c71-4ae2-bf9e-004740fac789, resourceVersion: '271',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: game, uid: efe1209b-aa9f-433a-813c-92bb8b9efdb5, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.2.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: carp.18f48c60f762dd63d2a0, namespace: default, uid: fe21e382-fc38-4b57-962e-c1322be38861, resourceVersion: '272',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: carp, uid: c86b8275-b080-4b1d-b808-e1d92b706465, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.5.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: dns-tcp.18f48c60f77d82b6981b, namespace: default, uid: 318e7cd0-2409-4125-bdc5-d73064e0a30b, resourceVersion: '273',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: dns-tcp, uid: c3cdfe75-209d-4f8e-9c24-34a66e1373a2, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.11.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: dns-udp.18f48c60f795c9a9a76f, namespace: default, uid: f2d2a65c-7a99-4cba-abf6-e6dd24aa148e, resourceVersion: '274',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: dns-udp, uid: 4eb4931e-770c-427f-a45d-6d65c510e05c, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.11.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: local.18f48c60f817e95af40c, namespace: default, uid: 0064ae87-5b02-42dc-84a9-9c694420f365, resourceVersion: '275',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: local, uid: 00624fbd-638c-4ad8-aa89-d1382defbb0d, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.12.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: office.18f48c60f81d5dfdc192, namespace: default, uid: fc54f9ba-b6dc-4d3b-bf6e-cb3a35ac2e50, resourceVersion: '276',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: office, uid: b003d705-4c7d-4736-b424-0507eb8815b6, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.13, 2001:db8:1::100.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: web.18f48c60f97541b6d130, namespace: default, uid: 720aa5f6-3304-4b05-a3ed-14e94da917a4, resourceVersion: '277',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: web, uid: bad3e449-5e97-45e4-851c-3082627314f1, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.15, 2001:db8:1::101.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: routed.18f48c60f9658577c8c9, namespace: default, uid: 103d979e-16c1-42c6-88c3-3ea8f1680c08, resourceVersion: '278',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: routed, uid: ed6b2de8-0d0c-4d23-92b8-083463f809e9, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 100.64.0.8.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: cart.18f48c60f9988b5614a2, namespace: shop, uid: 7392403b-a962-43b2-a1c8-11d20e2135ce, resourceVersion: '279',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: shop, name: cart, uid: 8eca75c6-8d89-42cc-9c38-4d2caa97a74c, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.40.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: pending.18f48c60f9611cfd712d, namespace: default, uid: f6d12cb9-6c63-407d-add3-04c174564c28, resourceVersion: '280',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: pending, uid: 48619b37-89b2-4ab0-b479-25f8654bee8e, apiVersion: v1}
  reason: NoVIP
  message: 'Pool "missing" does not exist. Ask for one that is open to it: public, carp, home, routed.'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Warning
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: old.18f48c60f8c75acb8dff, namespace: default, uid: 5df5822f-4bfd-4f90-a37f-185567223abe, resourceVersion: '281',
    creationTimestamp: '2026-12-25T16:34:59Z'}
  involvedObject: {kind: Service, namespace: default, name: old, uid: 19ef307a-81e4-4d70-823f-2f3683989444, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.14.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-25T16:34:59Z'
  lastTimestamp: '2026-12-25T16:34:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
leases:
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: opnsense-org-opnsense-lb-leader
    namespace: kube-system
    uid: ec3a9432-7982-49a2-bda2-ef5207657f55
    resourceVersion: '286'
    creationTimestamp: '2026-12-25T16:34:56Z'
    annotations: {opnsense.org/leads-class: opnsense.org/opnsense-lb}
  spec: {holderIdentity: '', leaseDurationSeconds: 15, acquireTime: '2026-12-25T16:34:56.865413Z', renewTime: '2026-12-25T16:35:04.916980Z'}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata: {name: opnsense-org-opnsense-lb-lock, namespace: kube-system, uid: b0f4c0f6-86a3-4122-9b75-e9595468cf3c, resourceVersion: '282',
    creationTimestamp: '2026-12-25T16:34:58Z'}
  spec: {holderIdentity: '', leaseDurationSeconds: 60, acquireTime: '2026-12-25T16:34:58.343055Z', renewTime: '2026-12-25T16:34:59.463559Z'}
