---
- name: Check the settings, with no cluster, firewall or key
  hosts: "{{ 'opnsense_lb' if 'opnsense_lb' in groups else 'all' if groups.all else 'localhost' }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Check the settings
      opnsense_lb.kubernetes.tool:
        name: check
