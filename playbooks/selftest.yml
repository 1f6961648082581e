---
- name: Try the firewall
  hosts: "{{ 'opnsense_lb' if 'opnsense_lb' in groups else 'all' if groups.all else 'localhost' }}"
  connection: local
  gather_facts: false
  strategy: host_pinned # A cluster that waits for its lock or its firewall holds up no other.
  tasks:
    - name: Make, read back and remove objects of its own
      ansible.builtin.import_role:
        name: opnsense_lb.kubernetes.opnsense_lb
        tasks_from: selftest
        rolespec_validate: false # The role's own check is kinder, and names the fix.
