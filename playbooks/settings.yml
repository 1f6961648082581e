---
- name: Check the settings, without asking the firewall
  hosts: "{{ 'opnsense_lb' if 'opnsense_lb' in groups else 'all' if groups.all else 'localhost' }}"
  connection: local
  gather_facts: false
  tasks:
    - name: Check the settings
      opnsense_lb.kubernetes.tool:
        name: settings
