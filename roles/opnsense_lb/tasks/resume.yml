---
- name: Resume every runner
  opnsense_lb.kubernetes.pause:
    state: resumed
  register: _opnsense_lb_pause
