---
- name: Every Service is served
  hosts: opnsense-lb-lab
  gather_facts: false
  tasks:
    - name: Load the settings
      ansible.builtin.import_tasks: tasks/load_settings.yml

    - name: See what another pass finds
      ansible.builtin.import_role:
        name: opnsense_lb.kubernetes.opnsense_lb
      check_mode: true

    - name: Each Service has an address, and none has a Warning
      ansible.builtin.assert:
        that:
          - opnsense_lb_result.problems == []
          - lab_state.addresses | length > 0
          - lab_state.addresses.values() | reject | list == []
        success_msg: "{{ lab_state.addresses | to_json }}"
        fail_msg: "Addresses: {{ lab_state.addresses }}. Warnings: {{ opnsense_lb_result.problems }}"
