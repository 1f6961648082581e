---
- name: Create the lab
  hosts: localhost
  gather_facts: false
  vars:
    inventory: "{{ molecule_ephemeral_directory }}/inventory/lab.json"
    log: "{{ molecule_ephemeral_directory }}/lab.log"
  tasks:
    # Not `async`, whose wrapper would outlive the lab.
    - name: Start etcd, kube-apiserver and the simulated firewall, and wait for them
      ansible.builtin.shell:
        cmd: |
          {{ ansible_playbook_python | quote }} -m opnsense_lb.molecule_lab {{ inventory | quote }} \
            {{ playbook_dir | quote }}/files/lab.yml </dev/null >{{ log | quote }} 2>&1 &
          until [ -e {{ inventory | quote }} ]; do
            kill -0 $! 2>/dev/null || { cat {{ log | quote }} >&2; exit 1; }
            sleep 0.1
          done
        creates: "{{ inventory }}"
