---
- name: Keep what each plugin returns
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    wrong_key: { api_key: wrong, api_secret: wrong }
  tasks:
    - name: Check the settings
      opnsense_lb.kubernetes.settings:
      register: checked

    - name: Check the settings of a teardown
      opnsense_lb.kubernetes.settings:
        teardown: true
      register: checked_teardown

    - name: Read both sides
      ansible.builtin.set_fact:
        snapshot: "{{ lookup('opnsense_lb.kubernetes.snapshot', checked.settings) }}"

    - name: Fail to read the firewall
      vars:
        opnsense_lb_api_key: wrong
        opnsense_lb_api_secret: wrong
      ansible.builtin.set_fact:
        snapshot_failed: "{{ lookup('opnsense_lb.kubernetes.snapshot', checked.settings) }}"

    - name: Fail to write the firewall
      opnsense_lb.kubernetes.firewall:
        access: "{{ lookup('opnsense_lb.kubernetes.access', checked.settings) | combine(wrong_key) }}"
        plan: "{{ snapshot | opnsense_lb.kubernetes.plan(checked.settings) }}"
      register: write_failed
      failed_when: false

    - name: Run one pass
      ansible.builtin.include_role:
        name: "{{ own_role }}"

    - name: Write the results
      vars:
        results:
          settings: "{{ checked.settings }}"
          settings_teardown: "{{ checked_teardown.settings }}"
          snapshot: "{{ snapshot }}"
          snapshot_failed: "{{ snapshot_failed }}"
          plan: "{{ snapshot | opnsense_lb.kubernetes.plan(checked.settings) }}"
          plan_failed: "{{ snapshot_failed | opnsense_lb.kubernetes.plan(checked.settings) }}"
          claimed: "{{ _opnsense_lb_claim.claimed }}"
          written: "{{ _opnsense_lb_write.written | from_json }}"
          written_failed: "{{ write_failed.written | from_json }}"
          summary: "{{ _opnsense_lb_report.summary }}"
      ansible.builtin.copy:
        content: "{{ results | to_json }}"
        dest: "{{ result_file }}"
        mode: "0600"
