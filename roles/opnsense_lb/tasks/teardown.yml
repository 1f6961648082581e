---
- name: Mark the result as failed until the pass completes
  ansible.builtin.set_fact:
    opnsense_lb_result: {failed: true}
  tags: [opnsense_lb_result]

- name: Refuse while a loop is running
  opnsense_lb.kubernetes.tool:
    name: begin_teardown
  register: _opnsense_lb_teardown

- name: Run the pass in which every Service leaves
  ansible.builtin.import_tasks: pass.yml
  vars:
    _opnsense_lb_is_teardown: true
  check_mode: "{{ _opnsense_lb_teardown.is_dry_run }}"
  diff: "{{ ansible_diff_mode or not _opnsense_lb_teardown.confirmed }}"

- name: Remove the Leases, if nothing else is left
  opnsense_lb.kubernetes.tool:
    name: end_teardown

- name: Keep the result for later tasks
  ansible.builtin.set_fact:
    opnsense_lb_result: "{{ _opnsense_lb_report.result | from_json }}"
  tags: [opnsense_lb_result]
