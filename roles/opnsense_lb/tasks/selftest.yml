---
- name: Make, read back and remove one object of each kind
  opnsense_lb.kubernetes.tool:
    name: selftest
  register: _opnsense_lb_selftest

- name: Show the report
  ansible.builtin.debug:
    msg: "{{ _opnsense_lb_selftest.selftest | from_json }}"
  tags: [opnsense_lb_result]

- name: Ask before making anything
  when: not ansible_check_mode and not _opnsense_lb_selftest.changed
  ansible.builtin.fail:
    msg: Nothing was made. To go ahead, add -e opnsense_lb_selftest_confirmed=true.
