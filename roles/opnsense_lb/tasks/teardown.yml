---
- name: Mark the result as failed until the pass completes
  ansible.builtin.set_fact:
    opnsense_lb_result: {failed: true}
  tags: [opnsense_lb_result]

- name: Check the settings
  opnsense_lb.kubernetes.settings:
    teardown: true
  register: _opnsense_lb_checked

- name: Refuse while a loop is running
  opnsense_lb.kubernetes.leases:
    settings: "{{ _opnsense_lb_settings }}"
    state: idle

- name: Run the pass in which every Service leaves
  ansible.builtin.import_tasks: pass.yml
  check_mode: "{{ ansible_check_mode or not _opnsense_lb_settings.teardown.confirmed }}"
  diff: "{{ ansible_diff_mode or not _opnsense_lb_settings.teardown.confirmed }}"

- name: Ask before removing anything
  when: not ansible_check_mode and not _opnsense_lb_settings.teardown.confirmed
  ansible.builtin.fail:
    msg: Nothing was removed. To remove what is shown above, add -e opnsense_lb_teardown_confirmed=true.

# These reasons say that something of ours remains, or may. Other warnings, such as those about nodes, stop nothing.
- name: Stop if anything is left
  when: >-
    not ansible_check_mode
    and _opnsense_lb_report.summary.problems | selectattr('reason', 'in', [
      'CleanupBlocked', 'LeftOnFirewall', 'StatusPatchFailed',
      'HairpinFailed', 'HostnameRefused', 'StatesLeft', 'SyncFailed'
    ]) | list | length > 0
  ansible.builtin.fail:
    msg: Not everything could be removed. Deal with the warnings, and run it again.

- name: Remove the Leases
  opnsense_lb.kubernetes.leases:
    settings: "{{ _opnsense_lb_settings }}"
    state: absent

- name: Keep the result for later tasks
  ansible.builtin.set_fact:
    opnsense_lb_result: "{{ _opnsense_lb_report.result | from_json }}"
  tags: [opnsense_lb_result]
