---
- name: Turn MetalLB's and Cilium's pools into settings
  hosts: "{{ 'opnsense_lb' if 'opnsense_lb' in groups else 'all' if groups.all else 'localhost' }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Read the pools and the firewall's subnets
      opnsense_lb.kubernetes.tool:
        name: import
      register: _opnsense_lb_import

    - name: Show them
      ansible.builtin.debug:
        msg: "{{ _opnsense_lb_import.imported | from_json }}"
      tags: [opnsense_lb_result]
