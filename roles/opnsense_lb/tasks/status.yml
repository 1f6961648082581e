---
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: _opnsense_lb_checked

- name: List the frontends
  opnsense_lb.kubernetes.status:
    settings: "{{ _opnsense_lb_settings }}"
  register: _opnsense_lb_status

- name: Show them
  ansible.builtin.debug:
    msg: "{{ _opnsense_lb_status.overview | from_json }}"
  tags: [opnsense_lb_result]
