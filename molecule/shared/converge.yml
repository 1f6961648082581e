---
- name: Run one pass
  ansible.builtin.import_playbook: opnsense_lb.kubernetes.reconcile
