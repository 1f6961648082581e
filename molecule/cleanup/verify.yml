---
- name: Nothing of ours is left
  hosts: all
  gather_facts: false
  tasks:
    - name: The Services are gone, and the firewall holds only the administrator's rule
      ansible.builtin.assert:
        that:
          - lab_state.addresses == {}
          - lab_state.vips == {}
          - lab_state.aliases == {}
          - lab_state.forwards | list == ['wanip 25/tcp to 192.0.2.50:25']
          - lab_state.is_applied
        fail_msg: "Found {{ lab_state }}"
