---
- name: Mark the result as failed until the pass completes
  ansible.builtin.set_fact:
    opnsense_lb_result: {failed: true}
  tags: [opnsense_lb_result]

- name: Run one pass
  ansible.builtin.import_tasks: pass.yml
  vars:
    _opnsense_lb_is_teardown: false

- name: Keep the result for later tasks
  ansible.builtin.set_fact:
    opnsense_lb_result: "{{ _opnsense_lb_report.result | from_json }}"
  tags: [opnsense_lb_result]
