---
- name: Run a user's own copy of the role
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Run its tasks
      ansible.builtin.include_role:
        name: "{{ own_role }}"
        tasks_from: "{{ entry_point }}"
