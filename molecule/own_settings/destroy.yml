---
- name: Destroy the lab
  hosts: opnsense-lb-lab
  gather_facts: false
  tasks:
    - name: Tell the lab to stop
      ansible.builtin.file:
        path: "{{ inventory_file }}"
        state: absent

    - name: Wait until it has stopped its servers and removed their files
      ansible.builtin.wait_for:
        path: "{{ lab_directory }}"
        state: absent
        timeout: 60
