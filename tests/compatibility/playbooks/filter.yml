---
- name: Plan from settings and a snapshot that were kept
  hosts: localhost
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  tasks:
    - name: Write the plans
      vars:
        results:
          from_data: "{{ snapshot | opnsense_lb.kubernetes.plan(settings) }}"
          from_text: "{{ snapshot | to_json | opnsense_lb.kubernetes.plan(settings) | from_json }}"
          failed: "{{ snapshot_failed | opnsense_lb.kubernetes.plan(settings) }}"
      ansible.builtin.copy:
        content: "{{ results | to_json }}"
        dest: "{{ result_file }}"
        mode: "0600"
