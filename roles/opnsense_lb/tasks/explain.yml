---
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: _opnsense_lb_checked

- name: Follow the Service's path
  opnsense_lb.kubernetes.explain:
    settings: "{{ _opnsense_lb_settings }}"
  register: _opnsense_lb_explain

- name: Show each step
  ansible.builtin.debug:
    msg: "{{ _opnsense_lb_explain.explanation | from_json }}"
  tags: [opnsense_lb_result]
