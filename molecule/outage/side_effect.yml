---
- name: Run a pass while the firewall is down
  hosts: all
  gather_facts: false
  module_defaults:
    ansible.builtin.uri: {method: POST, use_proxy: false}
  tasks:
    - name: Stop the firewall
      ansible.builtin.uri:
        url: "{{ lab_url }}/stop"

    - name: Attempt a pass
      block:
        - name: Run the role
          ansible.builtin.import_role:
            name: opnsense_lb.kubernetes.opnsense_lb
            rolespec_validate: false
      rescue:
        - name: Keep its failure
          ansible.builtin.set_fact:
            failure: "{{ ansible_failed_result.msg }}"

    - name: The pass failed and named the firewall, and no Service shows an address
      ansible.builtin.assert:
        that:
          - opnsense_lb_url in failure | default('')
          - lab_state.addresses == expected
        fail_msg: "{{ failure | default('The pass completed.') }} {{ lab_state.addresses }}"
      vars:
        expected: {dns: [], web: []}

    - name: Start the firewall
      ansible.builtin.uri:
        url: "{{ lab_url }}/start"
