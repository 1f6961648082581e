---
- name: Check settings, access, privileges and pools
  opnsense_lb.kubernetes.tool:
    name: doctor
  register: _opnsense_lb_doctor

- name: Show what is in order
  ansible.builtin.debug:
    msg: "{{ _opnsense_lb_doctor.findings | selectattr('level', 'eq', 'ok') | items2dict('topic', 'message') }}"
