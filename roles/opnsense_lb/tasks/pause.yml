---
- name: Pause every runner
  opnsense_lb.kubernetes.command:
    name: pause
  register: _opnsense_lb_pause
