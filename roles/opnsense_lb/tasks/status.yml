---
- name: List the frontends
  opnsense_lb.kubernetes.tool:
    name: status
  register: _opnsense_lb_status

- name: Show them
  ansible.builtin.debug:
    msg: "{{ _opnsense_lb_status.overview | from_json }}"
  tags: [opnsense_lb_result]
