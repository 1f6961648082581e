---
# Your network, as the lab should imitate it. Nothing is ever sent to these addresses.
interfaces: # By identifier, as under Interfaces: Assignments.
  wan:
    addresses: [203.0.113.2/24, "2001:db8:1::2/64"]
    gateways: [203.0.113.1]
  lan:
    addresses: [192.0.2.1/24]
  opt1:
    label: DMZ
    addresses: [198.51.100.1/24]
    aliases: [198.51.100.5/24] # Virtual IPs that you made yourself. CARP addresses go under `carp`.
nodes:
  node-1:
    addresses: [192.0.2.11]
    labels: {role: edge}
  node-2:
    addresses: [192.0.2.12]
