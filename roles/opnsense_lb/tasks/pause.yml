---
- name: Pause every runner
  opnsense_lb.kubernetes.pause:
    state: paused
  register: _opnsense_lb_pause
