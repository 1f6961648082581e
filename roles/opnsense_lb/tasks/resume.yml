---
- name: Resume every runner
  opnsense_lb.kubernetes.tool:
    name: resume
  register: _opnsense_lb_pause
