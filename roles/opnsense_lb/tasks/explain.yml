---
- name: Follow the Service's path
  opnsense_lb.kubernetes.tool:
    name: explain
  register: _opnsense_lb_explain

- name: Show each step
  ansible.builtin.debug:
    msg: "{{ _opnsense_lb_explain.explanation | from_json }}"
  tags: [opnsense_lb_result]
