---
- name: Set the scene
  hosts: all
  gather_facts: false
  tasks:
    - name: Create the Services dns and web
      kubernetes.core.k8s:
        kubeconfig: "{{ opnsense_lb_kubeconfig }}"
        src: "{{ playbook_dir }}/files/services.yml"
      environment:
        TMPDIR: "{{ lab_directory }}" # for the discovery cache that it leaves

    - name: Give the firewall a rule of the administrator's own
      ansible.builtin.uri:
        url: "{{ lab_url }}/add-rule"
        method: POST
        use_proxy: false
        body_format: json
        body: {port: 25, target: 192.0.2.50, local_port: 25, descr: Mail}
