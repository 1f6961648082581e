# Recorded from 8c128a1 by tests/compatibility/record.py. Never edit it.
settings:
  name: prod
  dns_domains: [home.example]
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
  - name: lan
    interface: lan
    addresses: [192.0.2.240-192.0.2.250, '2001:db8:2::f0-2001:db8:2::ff']
  - name: staff
    addresses: [203.0.113.60-203.0.113.69]
    auto_assign: false
    source_ranges: [198.51.100.0/25]
    reservations: {default/reserved: 203.0.113.65}
    max_per_namespace: 2
    log: true
  - name: edge
    addresses: [203.0.113.70-203.0.113.79]
    auto_assign: false
    publish: true
    publish_targets: [192.0.2.200-192.0.2.219, '2001:db8:2::200-2001:db8:2::219']
  ready_condition: true
  default_class: true
  hairpin: true
  live_tables: true
  clear_states: true
  verify: true
kube_system_uid: dc47e4ac-05c8-4e43-8b7c-330c8c8ba7a5
saved_at: 1798701028
privileges: ['Diagnostics: Firewall statistics', 'Diagnostics: Log: Firewall: General', 'Diagnostics: PF Table IP addresses',
  'Diagnostics: Show States', 'Firewall: Alias: Edit', 'Firewall: NAT: Destination NAT', 'Firewall: NAT: Source NAT', 'Interfaces:
    Virtual IPs: Settings', 'Services: Unbound', 'Status: Interfaces', 'System: Status']
firewall:
  vips:
    67e35af5-0202-4e0a-b423-b396c9739ca4: {interface: wan, subnet: 203.0.113.5, subnet_bits: '24', gateway: '', password: carp,
      vhid: '1', peer: '', peer6: '', address: 203.0.113.5/24, descr: Shared with the backup, noexpand: '0', nobind: '0',
      nosync: '0', advskew: '0', mode: carp, advbase: '1'}
    27ecc25a-afab-40a4-8fc6-74166c5502a3: {interface: wan, subnet: 203.0.113.10, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.10/32, descr: Mail, noexpand: '0', nobind: '0', nosync: '0', advskew: '0',
      mode: ipalias, advbase: '1'}
    ee57595a-d778-4f31-9e62-43aaa5b4ca5c: {interface: wan, subnet: 203.0.113.200, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.200/32, descr: 'opnsense-lb:staging:a1234567', noexpand: '0', nobind: '0',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    17c38357-cf92-494c-9ace-7e7388903698: {interface: opt1, subnet: 100.64.0.8, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 100.64.0.8/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    590995b8-ecb7-4441-9562-b90059057cfc: {interface: lan, subnet: 192.0.2.240, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 192.0.2.240/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    f6ade1b0-f289-4fa3-8df2-2b587ca81683: {interface: lan, subnet: 192.0.2.245, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 192.0.2.245/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    95d5ad9b-858e-430e-8e0e-3e513e04e289: {interface: wan, subnet: '2001:db8:1::100', subnet_bits: '128', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: '2001:db8:1::100/128', descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    cc5ca46d-d158-4fa7-86eb-19dc65da4a51: {interface: wan, subnet: '2001:db8:1::101', subnet_bits: '128', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: '2001:db8:1::101/128', descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    be04f2ea-890f-47d8-a9ac-54047de23830: {interface: wan, subnet: 203.0.113.11, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.11/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    c33c9090-a639-44ad-877b-172722f9314d: {interface: wan, subnet: 203.0.113.12, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.12/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    a9ab2973-19c7-4c11-97b7-40e882546c1b: {interface: wan, subnet: 203.0.113.13, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.13/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    2ba495ef-4213-4b13-9d65-f7f79791f70b: {interface: wan, subnet: 203.0.113.14, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.14/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    1c76430a-29b1-4884-9be2-26e776d81c60: {interface: wan, subnet: 203.0.113.15, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.15/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    983ab01e-5cf9-4b96-8f26-2dfc7e9eff57: {interface: wan, subnet: 203.0.113.16, subnet_bits: '24', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.16/24, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    e357bbcf-7bf6-43fa-92df-0f05d5514cc2: {interface: wan, subnet: 203.0.113.40, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.40/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    59283046-79ac-4165-8b7f-35d06f5943ea: {interface: wan, subnet: 203.0.113.60, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.60/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    1da7c817-6cf1-4f15-ad71-f67f5f88afde: {interface: wan, subnet: 203.0.113.65, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.65/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    a4ddcdc9-5726-4b8c-9c81-9eb7e8f57b74: {interface: wan, subnet: 203.0.113.70, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.70/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
    2a18eec1-dc22-45ad-87cb-b9c25c998753: {interface: wan, subnet: 203.0.113.71, subnet_bits: '32', gateway: '', password: '',
      vhid: '', peer: '', peer6: '', address: 203.0.113.71/32, descr: 'opnsense-lb:prod:fd651435', noexpand: '0', nobind: '1',
      nosync: '0', advskew: '0', mode: ipalias, advbase: '1'}
  aliases:
    81713042-47d6-4bc7-9900-57598de92922: {name: mail_ports, type: port, proto: '', interface: '', updatefreq: '', content: '25

        587', categories: '', description: '', enabled: '1', counters: '0'}
    93f7047a-4b28-4141-89ac-d3a98e71edb2: {name: lb_fd651435_nodes6, type: host, proto: '', interface: '', updatefreq: '',
      content: '2001:db8:2::99', categories: '', description: Has the name that ours would take, enabled: '1', counters: '0'}
    c8acb4a3-9464-42e4-b1b7-d909b7945b4c: {name: lb_fd651435_06fa7be1d03d6f_l4, type: network, proto: '', interface: '', updatefreq: '',
      content: '192.0.2.11

        192.0.2.12', categories: '', description: 'opnsense-lb:prod:fd651435 default/local', enabled: '1', counters: '0'}
    bf62c843-db10-4427-9716-0f59d9e0fb4c: {name: lb_fd651435_list4, type: network, proto: '', interface: '', updatefreq: '',
      content: '192.0.2.11

        192.0.2.12

        192.0.2.13

        192.0.2.15', categories: '', description: 'opnsense-lb:prod:fd651435', enabled: '1', counters: '0'}
    0eb22721-03cf-4d70-9af8-be26c72a9c87: {name: lb_fd651435_list6, type: network, proto: '', interface: '', updatefreq: '',
      content: '2001:db8:2::11

        2001:db8:2::12

        2001:db8:2::13', categories: '', description: 'opnsense-lb:prod:fd651435', enabled: '1', counters: '0'}
    4adee3ad-abc8-4339-b62c-c73f5dc2b8c6: {name: lb_fd651435_06fa7be1d03d6f_n4, type: networkgroup, proto: '', interface: '',
      updatefreq: '', content: lb_fd651435_06fa7be1d03d6f_l4, categories: '', description: 'opnsense-lb:prod:fd651435 default/local',
      enabled: '1', counters: '0'}
    1d98f3b6-bc28-4e65-8eb9-032b73a70426: {name: lb_fd651435_7a5bfab6448518_t4, type: host, proto: '', interface: '', updatefreq: '',
      content: 192.0.2.200, categories: '', description: 'opnsense-lb:prod:fd651435 default/theirs', enabled: '1', counters: '0'}
    f103c0e2-2abb-4329-a4b7-dbc167d15412: {name: lb_fd651435_923966b1a0209d_s4, type: network, proto: '', interface: '', updatefreq: '',
      content: 198.51.100.0/24, categories: '', description: 'opnsense-lb:prod:fd651435 default/office', enabled: '1', counters: '0'}
    4ca2c6e6-8c38-43ba-a45d-464ed6eabd29: {name: lb_fd651435_923966b1a0209d_s6, type: network, proto: '', interface: '', updatefreq: '',
      content: '2001:db8:7::/48', categories: '', description: 'opnsense-lb:prod:fd651435 default/office', enabled: '1', counters: '0'}
    f4d94b6e-57a3-4efd-b345-f81bdfd6e1fb: {name: lb_fd651435_aa1102939d432e_p4, type: network, proto: '', interface: '', updatefreq: '',
      content: 198.51.100.0/25, categories: '', description: 'opnsense-lb:prod:fd651435 default/reserved', enabled: '1', counters: '0'}
    10025944-669b-4a3d-94e9-175b7bc3354d: {name: lb_fd651435_b91392c0147a47_p4, type: network, proto: '', interface: '', updatefreq: '',
      content: 198.51.100.0/25, categories: '', description: 'opnsense-lb:prod:fd651435 default/wiki', enabled: '1', counters: '0'}
    20b8752a-849e-4342-9245-1ff8d34e0c1f: {name: lb_fd651435_f8f1e6290ce836_s4, type: network, proto: '', interface: '', updatefreq: '',
      content: 198.51.100.7/32, categories: '', description: 'opnsense-lb:prod:fd651435 default/old', enabled: '1', counters: '0'}
    80417d5b-cc90-4164-8947-4adfd5b17019: {name: lb_fd651435_nodes4, type: networkgroup, proto: '', interface: '', updatefreq: '',
      content: lb_fd651435_list4, categories: '', description: 'opnsense-lb:prod:fd651435', enabled: '1', counters: '0'}
    739cd571-8102-47c9-b1bf-1a4576490879: {name: lb_fd651435_nodes6_2, type: networkgroup, proto: '', interface: '', updatefreq: '',
      content: lb_fd651435_list6, categories: '', description: 'opnsense-lb:prod:fd651435', enabled: '1', counters: '0'}
  rules:
    b62b9cf6-0b6c-4c76-92b3-dd1f92956a29: {sequence: '200', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.10, destination.port: mail_ports, target: 192.0.2.50, local-port: '',
      poolopts: '', category: '', descr: Mail, tag: '', tagged: '', natreflection: '', pass: '', disabled: '0', nordr: '0',
      source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    0e652002-c8e1-47b9-be23-fa7ff24e57ea: {sequence: '300', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: wanip, destination.port: '2222', target: 192.0.2.50, local-port: '', poolopts: '',
      category: '', descr: SSH, tag: '', tagged: '', natreflection: '', pass: '', disabled: '0', nordr: '0', source.not: '0',
      destination.not: '0', log: '0', nosync: '0'}
    9933eb2e-820b-4c85-a658-36a2dd97f4c7: {sequence: '400', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.200, destination.port: '80', target: 192.0.2.50, local-port: '', poolopts: '',
      category: '', descr: 'opnsense-lb:staging:a1234567 default/web', tag: '', tagged: '', natreflection: '', pass: '', disabled: '0',
      nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    6f2fdf5b-1ed9-446d-9f5d-4cf68b0c7aa1: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.5, destination.port: '443', target: lb_fd651435_nodes4, local-port: '32710',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/carp', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    b2107b04-d89f-4e38-9d30-9a6197e3cd17: {sequence: '500000', interface: lan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 192.0.2.240, destination.port: '5222', target: lb_fd651435_nodes4, local-port: '39127',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/chat', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    7c48101d-72d7-4798-b89e-77cc901939e0: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.70, destination.port: '5222', target: lb_fd651435_nodes4, local-port: '39127',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/chat@edge', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    d0ba6c92-1099-4e5e-978f-a85670cd2ca6: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.11, destination.port: '53', target: lb_fd651435_nodes4, local-port: '39491',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/dns-tcp', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    7bf04993-2e2e-4e92-ac3a-363c3ada2856: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: udp, source.network: any,
      source.port: '', destination.network: 203.0.113.11, destination.port: '53', target: lb_fd651435_nodes4, local-port: '32471',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/dns-udp', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    830b510b-3636-4ce1-9b70-20852ec57dd3: {sequence: '600000', interface: 'wan,lan', ipprotocol: inet, protocol: udp, source.network: any,
      source.port: '', destination.network: wanip, destination.port: '27015', target: lb_fd651435_nodes4, local-port: '39638',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/game', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '1', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    f4c5331d-71e4-4035-8bfd-6e02e673bc5f: {sequence: '500000', interface: lan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 192.0.2.245, destination.port: '8080', target: lb_fd651435_nodes4, local-port: '34844',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/inherited', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    1580c3dd-b732-44f7-93d9-399af191e9d6: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.12, destination.port: '80', target: lb_fd651435_06fa7be1d03d6f_n4, local-port: '32772',
      poolopts: round-robin sticky-address, category: '', descr: 'opnsense-lb:prod:fd651435 default/local', tag: lb_fd651435,
      tagged: '', natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0',
      nosync: '0'}
    7634a694-16bf-41ff-ac26-c62bde7b8236: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet6, protocol: tcp, source.network: lb_fd651435_923966b1a0209d_s6,
      source.port: '', destination.network: '2001:db8:1::100', destination.port: '22', target: lb_fd651435_nodes6_2, local-port: '34660',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/office', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    752c0218-b1e5-4bcf-9541-35408a36363b: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: lb_fd651435_923966b1a0209d_s4,
      source.port: '', destination.network: 203.0.113.13, destination.port: '22', target: lb_fd651435_nodes4, local-port: '34660',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/office', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    bc881203-17e9-443a-8dcf-4c1f0235ba47: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: lb_fd651435_f8f1e6290ce836_s4,
      source.port: '', destination.network: 203.0.113.14, destination.port: '80', target: lb_fd651435_nodes4, local-port: '31661',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/old', tag: lb_fd651435, tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    300dcc9e-ef9c-4c75-a66b-2f6ef594b8a8: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: lb_fd651435_aa1102939d432e_p4,
      source.port: '', destination.network: 203.0.113.65, destination.port: '443', target: lb_fd651435_nodes4, local-port: '37765',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/reserved', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '1', nosync: '0'}
    9eba2f46-4e47-4886-8f66-0750532ad1e5: {sequence: '500000', interface: 'opt1,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 100.64.0.8, destination.port: '80', target: lb_fd651435_nodes4, local-port: '32310',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/routed', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    a9aee481-aff6-46d0-9ecc-e19b895411af: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.15, destination.port: '80', target: lb_fd651435_nodes4, local-port: '32649',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/stopped', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '1', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    64af2e32-0d0b-4a34-8304-ed7bbaabc71f: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.71, destination.port: '8080', target: lb_fd651435_7a5bfab6448518_t4,
      local-port: '8080', poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/theirs@edge', tag: lb_fd651435,
      tagged: '', natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0',
      nosync: '0'}
    79e61fc4-447a-4c60-bc89-16edbb70a8cd: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet6, protocol: tcp, source.network: any,
      source.port: '', destination.network: '2001:db8:1::101', destination.port: '443', target: lb_fd651435_nodes6_2, local-port: '30756',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/web', tag: lb_fd651435, tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    6c681a41-5eca-43c6-a485-c6f7dadbbf89: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet6, protocol: tcp, source.network: any,
      source.port: '', destination.network: '2001:db8:1::101', destination.port: '80', target: lb_fd651435_nodes6_2, local-port: '32219',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/web', tag: lb_fd651435, tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    f04dfb18-6b74-43de-a3a2-4705622204ca: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.16, destination.port: '443', target: lb_fd651435_nodes4, local-port: '30756',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/web', tag: lb_fd651435, tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    a8159ee0-2fd0-4a67-a4b8-f7e2948826d1: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.16, destination.port: '80', target: lb_fd651435_nodes4, local-port: '32219',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/web', tag: lb_fd651435, tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    6531d7c7-294d-45c0-ba3f-afcde0bb5dac: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: lb_fd651435_b91392c0147a47_p4,
      source.port: '', destination.network: 203.0.113.60, destination.port: '443', target: lb_fd651435_nodes4, local-port: '30802',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 default/wiki', tag: lb_fd651435, tagged: '',
      natreflection: '', pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '1', nosync: '0'}
    43e4c990-bf05-493a-b876-807a93763723: {sequence: '500000', interface: 'wan,lan', ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.40, destination.port: '80', target: lb_fd651435_nodes4, local-port: '36410',
      poolopts: round-robin, category: '', descr: 'opnsense-lb:prod:fd651435 shop/cart', tag: lb_fd651435, tagged: '', natreflection: '',
      pass: rule, disabled: '0', nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
    f7d865b1-54a0-4612-a303-24a2723ab282: {sequence: '600100', interface: wan, ipprotocol: inet, protocol: tcp, source.network: any,
      source.port: '', destination.network: 203.0.113.40, destination.port: '8443', target: 192.0.2.50, local-port: '', poolopts: '',
      category: '', descr: Uses the address that the cart had, tag: '', tagged: '', natreflection: '', pass: '', disabled: '0',
      nordr: '0', source.not: '0', destination.not: '0', log: '0', nosync: '0'}
  source_nat:
    2aa24d77-4dd7-4d94-a76f-c4a9e82e33ec: {sequence: '900', source_port: '', destination_port: '', target: lanip, target_port: '',
      categories: '', tag: '', tagged: lb_fd651435, description: 'opnsense-lb:prod:fd651435', nonat: '0', nosync: '0', source_not: '0',
      destination_not: '0', staticnatport: '0', log: '0', endpoint-independent: '0', protocol: any, source_net: lan, destination_net: any,
      enabled: '1', interface: lan, ipprotocol: inet}
    b7424202-e6be-41d0-90f2-02a6b256c655: {sequence: '900', source_port: '', destination_port: '', target: lanip, target_port: '',
      categories: '', tag: '', tagged: lb_fd651435, description: 'opnsense-lb:prod:fd651435', nonat: '0', nosync: '0', source_not: '0',
      destination_not: '0', staticnatport: '0', log: '0', endpoint-independent: '0', protocol: any, source_net: lan, destination_net: any,
      enabled: '1', interface: lan, ipprotocol: inet6}
  host_overrides:
    d591be8d-84b6-4211-b1cf-bf367876cb15: {hostname: chat, domain: home.example, mxprio: '', mx: '', ttl: '', server: 192.0.2.240,
      txtdata: '', description: 'opnsense-lb:prod:fd651435 default/chat', enabled: '1', rr: A, addptr: '1'}
  host_aliases: {}
live_tables:
  lb_fd651435_nodes6: ['2001:db8:2::99']
  lb_fd651435_06fa7be1d03d6f_l4: [192.0.2.11, 192.0.2.12]
  lb_fd651435_list4: [192.0.2.11, 192.0.2.12, 192.0.2.13, 192.0.2.15]
  lb_fd651435_list6: ['2001:db8:2::11', '2001:db8:2::12', '2001:db8:2::13']
  lb_fd651435_06fa7be1d03d6f_n4: [192.0.2.11, 192.0.2.12]
  lb_fd651435_7a5bfab6448518_t4: [192.0.2.200]
  lb_fd651435_923966b1a0209d_s4: [198.51.100.0/24]
  lb_fd651435_923966b1a0209d_s6: ['2001:db8:7::/48']
  lb_fd651435_aa1102939d432e_p4: [198.51.100.0/25]
  lb_fd651435_b91392c0147a47_p4: [198.51.100.0/25]
  lb_fd651435_f8f1e6290ce836_s4: [198.51.100.7]
  lb_fd651435_nodes4: [192.0.2.11, 192.0.2.12, 192.0.2.13]
  lb_fd651435_nodes6_2: ['2001:db8:2::11', '2001:db8:2::12', '2001:db8:2::13']
nodes:
- apiVersion: v1
  kind: Node
  metadata: {name: node-1, uid: ead391e0-3128-4e55-a72f-2510c320230c, resourceVersion: '198', creationTimestamp: '2026-12-31T07:08:32Z'}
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
  metadata: {name: node-2, uid: ac6e6257-b62b-4ad5-8af0-3935d07612c9, resourceVersion: '199', creationTimestamp: '2026-12-31T07:08:32Z'}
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
  metadata: {name: node-3, uid: f9eecb0a-b355-42dc-82c9-86e03485690d, resourceVersion: '436', creationTimestamp: '2026-12-31T07:08:32Z'}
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
  metadata: {name: node-4, uid: 2af15990-96ff-413b-bcb8-f1e3191ce142, resourceVersion: '201', creationTimestamp: '2026-12-31T07:08:32Z'}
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
- apiVersion: v1
  kind: Node
  metadata: {name: node-5, uid: 78d67539-8254-4d22-964b-03fded2e2925, resourceVersion: '412', creationTimestamp: '2026-12-31T07:08:32Z'}
  spec: {}
  status:
    conditions:
    - {type: Ready, status: 'False', lastHeartbeatTime: null, lastTransitionTime: null}
    addresses:
    - {type: InternalIP, address: 192.0.2.15}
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
    uid: c2e618d8-2e43-4654-8f4d-ea688cce9f38
    resourceVersion: '305'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=c2e618d8-2e43-4654-8f4d-ea688cce9f38 addresses=203.0.113.5@carp, opnsense.org/pool: carp}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-443, protocol: TCP, port: 443, targetPort: 443, nodePort: 32710}
    clusterIP: 10.96.227.9
    clusterIPs: [10.96.227.9]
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.5.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: chat
    namespace: default
    uid: 69b3dab0-1d2e-4348-ab8a-b8acf4f191f9
    resourceVersion: '317'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=69b3dab0-1d2e-4348-ab8a-b8acf4f191f9 addresses=192.0.2.240@lan, opnsense.org/hostnames: chat.home.example,
      opnsense.org/pool: lan, opnsense.org/publish: edge, opnsense.org/publish-claim: uid=69b3dab0-1d2e-4348-ab8a-b8acf4f191f9
        addresses=203.0.113.70@edge, opnsense.org/published-addresses: 203.0.113.70}
    finalizers: [opnsense.org/opnsense-lb, publish.opnsense.org/opnsense-org-opnsense-lb]
  spec:
    ports:
    - {name: tcp-5222, protocol: TCP, port: 5222, targetPort: 5222, nodePort: 39127}
    clusterIP: 10.96.193.30
    clusterIPs: [10.96.193.30]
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
      - {ip: 192.0.2.240, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 192.0.2.240.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: dns-tcp
    namespace: default
    uid: 002dcbd3-69df-4abb-b41f-7d924d1ffbd8
    resourceVersion: '312'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=002dcbd3-69df-4abb-b41f-7d924d1ffbd8 addresses=203.0.113.11, opnsense.org/sharing-key: dns}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-53, protocol: TCP, port: 53, targetPort: 53, nodePort: 39491}
    clusterIP: 10.96.4.101
    clusterIPs: [10.96.4.101]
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.11.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: dns-udp
    namespace: default
    uid: 1d9444de-0582-4617-a330-992ed3935e06
    resourceVersion: '308'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=1d9444de-0582-4617-a330-992ed3935e06 addresses=203.0.113.11, opnsense.org/sharing-key: dns}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: udp-53, protocol: UDP, port: 53, targetPort: 53, nodePort: 32471}
    clusterIP: 10.96.34.13
    clusterIPs: [10.96.34.13]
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.11.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: game
    namespace: default
    uid: 4e2f0975-53b9-4909-a5c0-652df1bcdcd0
    resourceVersion: '320'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=4e2f0975-53b9-4909-a5c0-652df1bcdcd0 addresses=wan/IPv4@home, opnsense.org/pool: home}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: udp-27015, protocol: UDP, port: 27015, targetPort: 27015, nodePort: 39638}
    clusterIP: 10.96.132.21
    clusterIPs: [10.96.132.21]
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.2.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: inherited
    namespace: default
    uid: 12b2c431-ceee-488d-822e-31f9b733dfe3
    resourceVersion: '313'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=12b2c431-ceee-488d-822e-31f9b733dfe3 addresses=192.0.2.245, opnsense.org/taken-over: uid=12b2c431-ceee-488d-822e-31f9b733dfe3
        class=opnsense.org/opnsense-lb shown=192.0.2.245}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-8080, protocol: TCP, port: 8080, targetPort: 8080, nodePort: 34844}
    clusterIP: 10.96.34.206
    clusterIPs: [10.96.34.206]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 192.0.2.245, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 192.0.2.245.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: local
    namespace: default
    uid: 54cf593a-5fde-4e69-bfab-dab50b025710
    resourceVersion: '316'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=54cf593a-5fde-4e69-bfab-dab50b025710 addresses=203.0.113.12}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 32772}
    clusterIP: 10.96.87.16
    clusterIPs: [10.96.87.16]
    type: LoadBalancer
    sessionAffinity: ClientIP
    externalTrafficPolicy: Local
    healthCheckNodePort: 34866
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.12.'}
- apiVersion: v1
  kind: Service
  metadata: {name: not-ours, namespace: default, uid: ebf8a3a4-f2c1-4dd1-a50f-7c1de08e88f9, resourceVersion: '234', creationTimestamp: '2026-12-31T07:08:32Z'}
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 30426}
    clusterIP: 10.96.195.117
    clusterIPs: [10.96.195.117]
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
    uid: f4c1f2d7-e608-46a3-b49c-755ca3d68ed2
    resourceVersion: '435'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: 'uid=f4c1f2d7-e608-46a3-b49c-755ca3d68ed2 addresses=203.0.113.13,2001:db8:1::100'}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-22, protocol: TCP, port: 22, targetPort: 22, nodePort: 34660}
    clusterIP: 10.96.104.221
    clusterIPs: [10.96.104.221, 'fd00:10:96::fdd1']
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.13, 2001:db8:1::100.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: old
    namespace: default
    uid: 842ba672-5d80-4181-ab2d-aa9c4dd36e44
    resourceVersion: '434'
    creationTimestamp: '2026-12-31T07:08:32Z'
    deletionTimestamp: '2026-12-31T07:10:27Z'
    deletionGracePeriodSeconds: 0
    annotations: {opnsense.org/assigned-addresses: uid=842ba672-5d80-4181-ab2d-aa9c4dd36e44 addresses=203.0.113.14}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 31661}
    clusterIP: 10.96.49.46
    clusterIPs: [10.96.49.46]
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.14.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: pending
    namespace: default
    uid: 4600bc79-ab5d-4874-b9fa-3f65d077034e
    resourceVersion: '311'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/pool: missing}
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 33305}
    clusterIP: 10.96.28.137
    clusterIPs: [10.96.28.137]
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
    - {type: Ready, status: 'False', lastTransitionTime: '2026-12-31T07:08:45Z', reason: NoVIP, message: 'opnsense-lb: Pool
        "missing" does not exist. Ask for one that is open to it: public, carp, home, routed, lan, staff, edge.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: reserved
    namespace: default
    uid: a77aabce-47ad-47f3-a7b7-7772c7bad5ab
    resourceVersion: '309'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=a77aabce-47ad-47f3-a7b7-7772c7bad5ab addresses=203.0.113.65}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-443, protocol: TCP, port: 443, targetPort: 443, nodePort: 37765}
    clusterIP: 10.96.107.55
    clusterIPs: [10.96.107.55]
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
      - {ip: 203.0.113.65, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.65.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: routed
    namespace: default
    uid: 7e842ef4-456f-47be-bda1-7c5eab24c636
    resourceVersion: '315'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=7e842ef4-456f-47be-bda1-7c5eab24c636 addresses=100.64.0.8@routed, opnsense.org/pool: routed}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 32310}
    clusterIP: 10.96.228.161
    clusterIPs: [10.96.228.161]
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
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 100.64.0.8.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: stopped
    namespace: default
    uid: 0dfdd8c6-86d7-459e-ba84-0919acb9781e
    resourceVersion: '386'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=0dfdd8c6-86d7-459e-ba84-0919acb9781e addresses=203.0.113.15}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 32649}
    clusterIP: 10.96.163.142
    clusterIPs: [10.96.163.142]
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
      - {ip: 203.0.113.15, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'False', lastTransitionTime: '2026-12-31T07:09:58Z', reason: RuleDisabled, message: 'opnsense-lb:
        The rule for 80/tcp on 203.0.113.15 is disabled on the firewall, and stays so. Enable it there to serve it.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: theirs
    namespace: default
    uid: 3824f08f-8e5e-4066-a66d-d07805b65c7e
    resourceVersion: '321'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/publish: edge, opnsense.org/publish-claim: uid=3824f08f-8e5e-4066-a66d-d07805b65c7e addresses=203.0.113.71@edge,
      opnsense.org/published-addresses: 203.0.113.71}
    finalizers: [publish.opnsense.org/opnsense-org-opnsense-lb]
  spec:
    ports:
    - {name: tcp-8080, protocol: TCP, port: 8080, targetPort: 8080, nodePort: 34416}
    clusterIP: 10.96.157.173
    clusterIPs: [10.96.157.173]
    type: LoadBalancer
    sessionAffinity: None
    externalTrafficPolicy: Cluster
    ipFamilies: [IPv4]
    ipFamilyPolicy: SingleStack
    allocateLoadBalancerNodePorts: true
    internalTrafficPolicy: Cluster
  status:
    loadBalancer:
      ingress:
      - {ip: 192.0.2.200, ipMode: VIP}
- apiVersion: v1
  kind: Service
  metadata:
    name: web
    namespace: default
    uid: 00447540-4ea4-4514-b85b-a64897e312d0
    resourceVersion: '318'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: 'uid=00447540-4ea4-4514-b85b-a64897e312d0 addresses=203.0.113.16,2001:db8:1::101'}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 32219}
    - {name: tcp-443, protocol: TCP, port: 443, targetPort: 443, nodePort: 30756}
    clusterIP: 10.96.107.179
    clusterIPs: [10.96.107.179, 'fd00:10:96::46b']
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
      - {ip: 203.0.113.16, ipMode: Proxy}
      - {ip: '2001:db8:1::101', ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.16, 2001:db8:1::101.'}
- apiVersion: v1
  kind: Service
  metadata:
    name: wiki
    namespace: default
    uid: 49e0b55c-ccc1-4238-8cc4-02b22624be6c
    resourceVersion: '322'
    creationTimestamp: '2026-12-31T07:08:32Z'
    annotations: {opnsense.org/assigned-addresses: uid=49e0b55c-ccc1-4238-8cc4-02b22624be6c addresses=203.0.113.60@staff,
      opnsense.org/pool: staff}
    finalizers: [opnsense.org/opnsense-lb]
  spec:
    ports:
    - {name: tcp-443, protocol: TCP, port: 443, targetPort: 443, nodePort: 30802}
    clusterIP: 10.96.246.71
    clusterIPs: [10.96.246.71]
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
      - {ip: 203.0.113.60, ipMode: Proxy}
    conditions:
    - {type: Ready, status: 'True', lastTransitionTime: '2026-12-31T07:08:45Z', reason: Synced, message: 'opnsense-lb: The
        firewall forwards 203.0.113.60.'}
- apiVersion: v1
  kind: Service
  metadata: {name: young, namespace: default, uid: 95055849-d68b-437e-8b81-9cdb6b959f4a, resourceVersion: '433', creationTimestamp: '2026-12-31T07:10:27Z'}
  spec:
    ports:
    - {name: tcp-80, protocol: TCP, port: 80, targetPort: 80, nodePort: 34016}
    clusterIP: 10.96.90.13
    clusterIPs: [10.96.90.13]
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
    uid: c318dc4a-66c5-4aa8-a460-aac3543dd3b7
    resourceVersion: '215'
    generation: 1
    creationTimestamp: '2026-12-31T07:08:32Z'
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
  metadata: {name: local.18f644f6346eed644d97, namespace: default, uid: f006810f-05a2-47fb-94db-9158c5f12348, resourceVersion: '324',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: local, uid: 54cf593a-5fde-4e69-bfab-dab50b025710, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 80/tcp at 203.0.113.12 on lan and wan, from anyone. Last set: its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: carp.18f644f632c12a784ea3, namespace: default, uid: b431e362-25a7-482a-be26-d1d80878f696, resourceVersion: '325',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: carp, uid: c2e618d8-2e43-4654-8f4d-ea688cce9f38, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 443/tcp at 203.0.113.5 on lan and wan, from anyone. Last set: its address by "python-requests";
    its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: dns-tcp.18f644f633163794ff06, namespace: default, uid: 0fca9d18-e1eb-4ae1-82f6-d0630afca7da, resourceVersion: '326',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: dns-tcp, uid: 002dcbd3-69df-4abb-b41f-7d924d1ffbd8, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 53/tcp at 203.0.113.11 on lan and wan, from anyone. Last set: its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: chat.18f644f632f763d26e4b, namespace: default, uid: 0dbefd9d-d449-420e-b8a5-4e87af7be07e, resourceVersion: '327',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: chat, uid: 69b3dab0-1d2e-4348-ab8a-b8acf4f191f9, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 5222/tcp at 192.0.2.240 on lan, from anyone; 5222/tcp at 203.0.113.70 on lan and wan, from
    anyone. Last set: its address by "python-requests"; its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: gone.18f644f633d0924c0c3c, namespace: default, uid: c8276b02-9201-423d-86de-2b4686f370e0, resourceVersion: '328',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: gone, uid: dd8e2d61-e49b-45bf-9463-74cdb10444c2, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 80/tcp at 203.0.113.45 on lan and wan, from anyone. Last set: its address by "python-requests";
    its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: inherited.18f644f63452a19bafeb, namespace: default, uid: 1f8c3f22-74c4-447e-acc2-0acca7a3a13f, resourceVersion: '329',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: inherited, uid: 12b2c431-ceee-488d-822e-31f9b733dfe3, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 8080/tcp at 192.0.2.245 on lan, from anyone. Last set: its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: dns-udp.18f644f6334e841f5ad9, namespace: default, uid: 64c490bf-0e3c-4d12-8102-931a4c16bb4a, resourceVersion: '330',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: dns-udp, uid: 1d9444de-0582-4617-a330-992ed3935e06, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 53/udp at 203.0.113.11 on lan and wan, from anyone. Last set: its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: game.18f644f63392996bc961, namespace: default, uid: c22f7f73-e083-4407-9490-da99fac98bdf, resourceVersion: '331',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: game, uid: 4e2f0975-53b9-4909-a5c0-652df1bcdcd0, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 27015/udp at wan/IPv4 on lan and wan, from anyone. Last set: its address by "python-requests";
    its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: inherited.18f644f637dd3ae1f3c9, namespace: default, uid: b641296b-1ea2-4891-90cc-d3c803daaeec, resourceVersion: '332',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: inherited, uid: 12b2c431-ceee-488d-822e-31f9b733dfe3, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 192.0.2.245.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: gone.18f644f6364a65523d29, namespace: default, uid: ed3eba02-2466-45bc-9a2f-96d80e34efaf, resourceVersion: '333',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: gone, uid: dd8e2d61-e49b-45bf-9463-74cdb10444c2, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.45.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: carp.18f644f63875ab0f5ea1, namespace: default, uid: 6bfa003d-28a5-4271-b008-df1c820625a3, resourceVersion: '334',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: carp, uid: c2e618d8-2e43-4654-8f4d-ea688cce9f38, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.5.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: chat.18f644f638bd75aded79, namespace: default, uid: 031856dd-a0d6-409f-85e7-b803154c2128, resourceVersion: '335',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: chat, uid: 69b3dab0-1d2e-4348-ab8a-b8acf4f191f9, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 192.0.2.240, 203.0.113.70.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: dns-udp.18f644f638d55bdf3c13, namespace: default, uid: 08aab7b2-54fa-4f1c-9ec5-538e961430d1, resourceVersion: '336',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: dns-udp, uid: 1d9444de-0582-4617-a330-992ed3935e06, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.11.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: local.18f644f6382792980bb5, namespace: default, uid: 277bc5d9-4e07-43b2-a74e-29c454f05c4f, resourceVersion: '337',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: local, uid: 54cf593a-5fde-4e69-bfab-dab50b025710, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.12.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: dns-tcp.18f644f639719143d665, namespace: default, uid: 473750ab-e5dc-470d-afec-273dd9eef302, resourceVersion: '338',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: dns-tcp, uid: 002dcbd3-69df-4abb-b41f-7d924d1ffbd8, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.11.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: game.18f644f63a34b0db4b92, namespace: default, uid: db597acf-c851-4510-8a93-d14417fabe25, resourceVersion: '339',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: game, uid: 4e2f0975-53b9-4909-a5c0-652df1bcdcd0, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.2.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: reserved.18f644f63caa3e6bafcd, namespace: default, uid: 6ebeec56-8917-4c22-a9b4-d85003bbfd48, resourceVersion: '340',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: reserved, uid: a77aabce-47ad-47f3-a7b7-7772c7bad5ab, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 443/tcp at 203.0.113.65 on lan and wan, from 198.51.100.0/25. Last set: its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: old.18f644f63b0686ed0a5a, namespace: default, uid: 522507e9-af8d-44e4-92f6-235ce56213fb, resourceVersion: '341',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: old, uid: 842ba672-5d80-4181-ab2d-aa9c4dd36e44, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 80/tcp at 203.0.113.14 on lan and wan, from 198.51.100.7/32. Last set: its ports by "python-requests";
    its sources by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: office.18f644f63abe61fcc219, namespace: default, uid: 65bcedc7-d44b-418f-b7ce-5371580049a2, resourceVersion: '342',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: office, uid: f4c1f2d7-e608-46a3-b49c-755ca3d68ed2, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 22/tcp at 2001:db8:1::100 on lan and wan, from 2001:db8:7::/48; 22/tcp at 203.0.113.13 on
    lan and wan, from 198.51.100.0/24. Last set: its address by "python-requests"; its ports by "python-requests"; its sources
    by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: routed.18f644f63e25765733e3, namespace: default, uid: 594980c4-c694-4866-982e-68c90aaa418b, resourceVersion: '343',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: routed, uid: 7e842ef4-456f-47be-bda1-7c5eab24c636, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 80/tcp at 100.64.0.8 on lan and opt1, from anyone. Last set: its address by "python-requests";
    its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: stopped.18f644f63e951a34ccb6, namespace: default, uid: c29ff70a-e991-4be5-a357-374cf3181754, resourceVersion: '344',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: stopped, uid: 0dfdd8c6-86d7-459e-ba84-0919acb9781e, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 80/tcp at 203.0.113.15 on lan and wan, from anyone. Last set: its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: office.18f644f63fea78eed218, namespace: default, uid: 619bb858-2652-4eec-b3c2-97ca42e039cc, resourceVersion: '345',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: office, uid: f4c1f2d7-e608-46a3-b49c-755ca3d68ed2, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.13, 2001:db8:1::100.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: web.18f644f63f8eba7e1060, namespace: default, uid: 6e6f512f-b615-4e6e-be35-c00afd8f47e2, resourceVersion: '346',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: web, uid: 00447540-4ea4-4514-b85b-a64897e312d0, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 80/tcp, 443/tcp at 2001:db8:1::101 on lan and wan, from anyone; 80/tcp, 443/tcp at 203.0.113.16
    on lan and wan, from anyone. Last set: its address by "python-requests"; its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: theirs.18f644f63ef99719fb1f, namespace: default, uid: f8910fca-675e-4b5d-a90c-d45924bf4916, resourceVersion: '347',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: theirs, uid: 3824f08f-8e5e-4066-a66d-d07805b65c7e, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 8080/tcp at 203.0.113.71 on lan and wan, from anyone. Last set: its address by "python-requests";
    its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: stopped.18f644f6418cb7be5d60, namespace: default, uid: 9dbf44f7-d7fc-4d50-bc6f-6e97e0102516, resourceVersion: '348',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: stopped, uid: 0dfdd8c6-86d7-459e-ba84-0919acb9781e, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.15.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: reserved.18f644f63eacbb170ece, namespace: default, uid: 8ec5d386-e519-425e-8fdc-5062bff61799, resourceVersion: '349',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: reserved, uid: a77aabce-47ad-47f3-a7b7-7772c7bad5ab, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.65.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: wiki.18f644f6408558a03315, namespace: default, uid: 55d1ec32-c485-4893-ae3b-31ef6ad25420, resourceVersion: '350',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: wiki, uid: 49e0b55c-ccc1-4238-8cc4-02b22624be6c, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 443/tcp at 203.0.113.60 on lan and wan, from 198.51.100.0/25. Last set: its address by "python-requests";
    its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: old.18f644f63fa52fe9c40e, namespace: default, uid: cf2e324b-dad3-4c50-bc00-22cdc23dc7d6, resourceVersion: '351',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: old, uid: 842ba672-5d80-4181-ab2d-aa9c4dd36e44, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.14.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: routed.18f644f6413cf9655f0b, namespace: default, uid: 03e49276-782d-4b9f-be07-d7000ae85941, resourceVersion: '352',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: routed, uid: 7e842ef4-456f-47be-bda1-7c5eab24c636, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 100.64.0.8.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: cart.18f644f64329d47219d2, namespace: shop, uid: ac7361d2-7ec5-4790-8db9-566120b90ef8, resourceVersion: '353',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: shop, name: cart, uid: 7f4a5a7e-a7f5-4704-9ac3-37290cfa1b2e, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: closed. Now: 80/tcp at 203.0.113.40 on lan and wan, from anyone. Last set: its address by "python-requests";
    its ports by "python-requests".'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: cart.18f644f6463747757bb1, namespace: shop, uid: 664b6769-c0d3-4719-9e40-fe79fa18351e, resourceVersion: '354',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: shop, name: cart, uid: 7f4a5a7e-a7f5-4704-9ac3-37290cfa1b2e, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.40.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: pending.18f644f644400bc87b3c, namespace: default, uid: 46cd8f44-84fc-4193-bb0b-1fa1be92ee1d, resourceVersion: '355',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: pending, uid: 4600bc79-ab5d-4874-b9fa-3f65d077034e, apiVersion: v1}
  reason: NoVIP
  message: 'Pool "missing" does not exist. Ask for one that is open to it: public, carp, home, routed, lan, staff, edge.'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Warning
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: wiki.18f644f644a6a70600ed, namespace: default, uid: 73411d1c-872c-434b-ac3d-96b0990b19e1, resourceVersion: '356',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: wiki, uid: 49e0b55c-ccc1-4238-8cc4-02b22624be6c, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.60.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: theirs.18f644f643ac33b616f2, namespace: default, uid: d8eb784d-3af3-48e3-a4ba-c6f5bee7f5f0, resourceVersion: '357',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: theirs, uid: 3824f08f-8e5e-4066-a66d-d07805b65c7e, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.71.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: web.18f644f643c10b9431a7, namespace: default, uid: 5c1f3aff-b19b-455b-86a5-1645e95dcdfb, resourceVersion: '358',
    creationTimestamp: '2026-12-31T07:08:45Z'}
  involvedObject: {kind: Service, namespace: default, name: web, uid: 00447540-4ea4-4514-b85b-a64897e312d0, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.16, 2001:db8:1::101.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:08:45Z'
  lastTimestamp: '2026-12-31T07:08:45Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: gone.18f645075aa0985a6b4c, namespace: default, uid: 550924f0-4e25-4f4a-aabc-dd5838f5efbd, resourceVersion: '390',
    creationTimestamp: '2026-12-31T07:09:59Z'}
  involvedObject: {kind: Service, namespace: default, name: gone, uid: dd8e2d61-e49b-45bf-9463-74cdb10444c2, apiVersion: v1}
  reason: ExposureChanged
  message: 'Before: 80/tcp at 203.0.113.45 on lan and wan, from anyone. Now: closed.'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:09:59Z'
  lastTimestamp: '2026-12-31T07:09:59Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: stopped.18f645075ada41a26b53, namespace: default, uid: 70c9fcdf-cac0-46af-be00-d93526cae178, resourceVersion: '391',
    creationTimestamp: '2026-12-31T07:09:59Z'}
  involvedObject: {kind: Service, namespace: default, name: stopped, uid: 0dfdd8c6-86d7-459e-ba84-0919acb9781e, apiVersion: v1}
  reason: RuleDisabled
  message: The rule for 80/tcp on 203.0.113.15 is disabled on the firewall, and stays so. Enable it there to serve it.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:09:59Z'
  lastTimestamp: '2026-12-31T07:09:59Z'
  count: 1
  type: Warning
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: reserved.18f6450c6f19953b4db1, namespace: default, uid: 3be3fc37-184e-4deb-9d18-9d21e351eaa4, resourceVersion: '423',
    creationTimestamp: '2026-12-31T07:10:20Z'}
  involvedObject: {kind: Service, namespace: default, name: reserved, uid: a77aabce-47ad-47f3-a7b7-7772c7bad5ab, apiVersion: v1}
  reason: SettingAbsent
  message: '203.0.113.65 keeps the source ranges that its pool last allowed. To lift them, set source_ranges: [].'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:10:20Z'
  lastTimestamp: '2026-12-31T07:10:20Z'
  count: 1
  type: Warning
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: wiki.18f6450c6f5af7779770, namespace: default, uid: 358165d3-68b0-4b8e-8886-84eff5a4e5ee, resourceVersion: '424',
    creationTimestamp: '2026-12-31T07:10:20Z'}
  involvedObject: {kind: Service, namespace: default, name: wiki, uid: 49e0b55c-ccc1-4238-8cc4-02b22624be6c, apiVersion: v1}
  reason: SettingAbsent
  message: '203.0.113.60 keeps the source ranges that its pool last allowed. To lift them, set source_ranges: [].'
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:10:20Z'
  lastTimestamp: '2026-12-31T07:10:20Z'
  count: 1
  type: Warning
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: reserved.18f6450df07dc12dabdf, namespace: default, uid: 39217117-7877-4ccf-9980-c7495121afef, resourceVersion: '428',
    creationTimestamp: '2026-12-31T07:10:27Z'}
  involvedObject: {kind: Service, namespace: default, name: reserved, uid: a77aabce-47ad-47f3-a7b7-7772c7bad5ab, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.65.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:10:27Z'
  lastTimestamp: '2026-12-31T07:10:27Z'
  count: 1
  type: Normal
  eventTime: null
  reportingComponent: ''
  reportingInstance: ''
- apiVersion: v1
  kind: Event
  metadata: {name: wiki.18f6450df093e4415d05, namespace: default, uid: 58a09cb8-8b65-45f0-a089-ee61f83389d0, resourceVersion: '429',
    creationTimestamp: '2026-12-31T07:10:27Z'}
  involvedObject: {kind: Service, namespace: default, name: wiki, uid: 49e0b55c-ccc1-4238-8cc4-02b22624be6c, apiVersion: v1}
  reason: Synced
  message: The firewall forwards 203.0.113.60.
  source: {component: opnsense-lb}
  firstTimestamp: '2026-12-31T07:10:27Z'
  lastTimestamp: '2026-12-31T07:10:27Z'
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
    resourceVersion: '430'
    creationTimestamp: '2026-12-31T07:08:39Z'
    annotations: {opnsense.org/loop: lease=kube-system/opnsense-org-opnsense-lb-leader until=1798704648, opnsense.org/obeys-pause: '2026-12-31T07:10:26.130722Z'}
  spec: {holderIdentity: '', leaseDurationSeconds: 60, acquireTime: '2026-12-31T07:10:26.130722Z', renewTime: '2026-12-31T07:10:27.549707Z'}
- apiVersion: coordination.k8s.io/v1
  kind: Lease
  metadata:
    name: opnsense-org-opnsense-lb-state
    namespace: kube-system
    uid: a568b792-20dd-4127-ab06-0804e1185b3e
    resourceVersion: '420'
    creationTimestamp: '2026-12-31T07:08:43Z'
    annotations: {opnsense.org/flapping-nodes: node-5 departures=2 ready=no since=1798701013, opnsense.org/kinds-in-use: host
        snat, opnsense.org/live-tables: lb_fd651435_nodes4 since=1798701013 changed=1798701013 backends=4abfcdc2, opnsense.org/node-health: 'until=1798700990

        node-2 dead', opnsense.org/node-subnets: 'lan subnet=192.0.2.0/24 address=192.0.2.1 gateway=no

        lan subnet=2001:db8:2::/64 address=2001:db8:2::1 gateway=no', opnsense.org/nodes-with-states: '192.0.2.11-192.0.2.15,2001:db8:2::11-2001:db8:2::13',
      opnsense.org/remembered-addresses: 'default/chat@edge since=1798700920 addresses=203.0.113.70 uid=69b3dab0-1d2e-4348-ab8a-b8acf4f191f9
        ports=5222/tcp

        default/theirs@edge since=1798700920 addresses=203.0.113.71 uid=3824f08f-8e5e-4066-a66d-d07805b65c7e ports=8080/tcp

        default/gone since=1798700997 addresses=203.0.113.45'}
  spec: {}
