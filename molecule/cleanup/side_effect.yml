---
- name: Delete the Services
  hosts: all
  gather_facts: false
  tasks:
    - name: Delete dns and web
      kubernetes.core.k8s:
        kubeconfig: "{{ opnsense_lb_kubeconfig }}"
        src: "{{ playbook_dir }}/../shared/files/services.yml"
        state: absent
      environment:
        TMPDIR: "{{ lab_directory }}"

    - name: The finalizer holds both while their rules exist
      ansible.builtin.assert:
        that: lab_state.addresses | sort == ['dns', 'web']
        fail_msg: "Found {{ lab_state }}"
