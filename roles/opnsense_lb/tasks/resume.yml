---
- name: Resume every runner
  opnsense_lb.kubernetes.command:
    name: resume
  register: _opnsense_lb_pause
