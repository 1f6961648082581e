---
- name: Load your settings, and then the lab's addresses and key over yours
  ansible.builtin.include_vars: "{{ item }}"
  loop:
    - "{{ lookup('ansible.builtin.env', 'SETTINGS_FILE') }}"
    - "{{ lab_access_file }}"
