---
- name: Create your Services
  hosts: opnsense-lb-lab
  gather_facts: false
  tasks:
    - name: Apply services.yml
      kubernetes.core.k8s:
        kubeconfig: "{{ opnsense_lb_kubeconfig }}"
        src: "{{ playbook_dir }}/files/services.yml"
      environment:
        TMPDIR: "{{ lab_directory }}" # for the discovery cache that it leaves
