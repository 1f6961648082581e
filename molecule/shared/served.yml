---
- name: Both Services are served
  hosts: all
  gather_facts: false
  tasks:
    - name: Each Service shows its address
      ansible.builtin.assert:
        that: lab_state.addresses == expected
        fail_msg: "Found {{ lab_state.addresses }}"
      vars:
        expected: {dns: [203.0.113.10], web: [203.0.113.11]}

    - name: The firewall forwards those addresses to the nodes, and keeps the administrator's rule
      ansible.builtin.assert:
        that:
          - lab_state.vips | sort == ['203.0.113.10', '203.0.113.11']
          - lab_state.forwards | sort == expected
          - lab_state.is_applied
        fail_msg: "Found {{ lab_state }}"
      vars:
        expected:
          - 203.0.113.10 53/udp to 192.0.2.11,192.0.2.12,192.0.2.13:30053
          - 203.0.113.11 443/tcp to 192.0.2.11,192.0.2.12,192.0.2.13:30443
          - 203.0.113.11 80/tcp to 192.0.2.11,192.0.2.12,192.0.2.13:30080
          - wanip 25/tcp to 192.0.2.50:25
