---
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: _opnsense_lb_checked

- name: Run one pass
  ansible.builtin.import_tasks: pass.yml
