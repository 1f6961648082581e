---
- name: Show the settings in force
  hosts: "{{ 'opnsense_lb' if 'opnsense_lb' in groups else 'all' if groups.all else 'localhost' }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Read them from the cluster
      opnsense_lb.kubernetes.tool:
        name: policy
      register: _opnsense_lb_policy

    - name: Show them
      ansible.builtin.debug:
        msg: "{{ _opnsense_lb_policy.policy | from_json }}"
      tags: [opnsense_lb_result]
