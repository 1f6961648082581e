---
- name: Meddle with the firewall
  hosts: all
  gather_facts: false
  tasks:
    - name: Delete a rule and a virtual IP, redirect a rule, and drop two nodes from the alias
      ansible.builtin.uri:
        url: "{{ lab_url }}/{{ item.action }}"
        method: POST
        use_proxy: false
        body_format: json
        body: "{{ item.body }}"
      loop:
        - action: delete
          body:
            uuid: "{{ lab_state.forwards['203.0.113.10 53/udp to 192.0.2.11,192.0.2.12,192.0.2.13:30053'] }}"
        - action: delete
          body:
            uuid: "{{ lab_state.vips['203.0.113.10'] }}"
        - action: edit
          body:
            uuid: "{{ lab_state.forwards['203.0.113.11 80/tcp to 192.0.2.11,192.0.2.12,192.0.2.13:30080'] }}"
            fields: {target: 192.0.2.99, local-port: 8080}
        - action: edit
          body:
            uuid: "{{ lab_state.aliases.values() | first }}"
            fields: {content: 192.0.2.11}

    - name: The damage is live
      ansible.builtin.assert:
        that:
          - lab_state.vips | list == ['203.0.113.11']
          - lab_state.forwards | sort == expected
        fail_msg: "Found {{ lab_state }}"
      vars:
        expected:
          - 203.0.113.11 443/tcp to 192.0.2.11:30443
          - 203.0.113.11 80/tcp to 192.0.2.99:8080
          - wanip 25/tcp to 192.0.2.50:25
