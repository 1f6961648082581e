---
- name: Serve the Services with your settings
  hosts: opnsense-lb-lab
  gather_facts: false
  tasks:
    - name: Load the settings
      ansible.builtin.import_tasks: tasks/load_settings.yml

    - name: Check every pool against the interfaces, even one that no Service uses
      ansible.builtin.import_role:
        name: opnsense_lb.kubernetes.opnsense_lb
        tasks_from: doctor

    - name: Run one pass
      ansible.builtin.import_role:
        name: opnsense_lb.kubernetes.opnsense_lb
