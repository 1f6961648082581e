---
- name: Pause every runner
  opnsense_lb.kubernetes.tool:
    name: pause
  register: _opnsense_lb_pause
