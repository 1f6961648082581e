---
# The baseline: a first pass as one would usually write it, with a task loop and one call for each object.
- name: Serve Services one object at a time
  hosts: all
  connection: local
  gather_facts: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
    api: "{{ lookup('env', 'OPNSENSE_URL') }}/api"
  module_defaults:
    ansible.builtin.uri:
      method: POST
      body_format: json
      url_username: "{{ firewall_key }}"
      url_password: "{{ firewall_secret }}"
      force_basic_auth: true
      ca_path: "{{ lookup('env', 'OPNSENSE_CA_FILE') }}"
  tasks:
    - name: Read the Services
      kubernetes.core.k8s_info:
        kind: Service
        field_selectors: [spec.type=LoadBalancer]
      register: services

    - name: Read the Nodes
      kubernetes.core.k8s_info:
        kind: Node
      register: nodes

    - name: Add the finalizers
      loop: "{{ services.resources }}"
      kubernetes.core.k8s:
        state: patched
        kind: Service
        namespace: "{{ item.metadata.namespace }}"
        name: "{{ item.metadata.name }}"
        definition: { metadata: { finalizers: [opnsense.org/opnsense-lb] } }

    - name: Add the alias
      ansible.builtin.uri:
        url: "{{ api }}/firewall/alias/add_item"
        body:
          alias:
            name: nodes
            type: host
            content: "{{ nodes.resources | map(attribute='status.addresses.0.address') | join('\n') }}"

    - name: Add the virtual IPs
      loop: "{{ services.resources }}"
      ansible.builtin.uri:
        url: "{{ api }}/interfaces/vip_settings/add_item"
        body: { vip: { interface: wan, mode: ipalias, network: "{{ item.spec.loadBalancerIP }}/32" } }

    - name: Add the rules
      loop: "{{ services.resources | subelements('spec.ports') }}"
      ansible.builtin.uri:
        url: "{{ api }}/firewall/d_nat/add_rule"
        body:
          rule:
            interface: wan
            ipprotocol: inet
            protocol: tcp
            destination: { network: "{{ item.0.spec.loadBalancerIP }}", port: "{{ item.1.port | string }}" }
            target: nodes
            local-port: "{{ item.1.nodePort | string }}"
            poolopts: round-robin

    - name: Apply
      loop: [interfaces/vip_settings/reconfigure, firewall/alias/reconfigure, firewall/d_nat/apply]
      ansible.builtin.uri:
        url: "{{ api }}/{{ item }}"
        body: {}

    - name: Write the statuses
      loop: "{{ services.resources }}"
      ansible.builtin.uri:
        url: "{{ cluster_url }}/api/v1/namespaces/{{ item.metadata.namespace }}/services/{{ item.metadata.name }}/status"
        method: PATCH
        url_username: ""
        force_basic_auth: false
        ca_path: "{{ cluster_ca_file }}"
        headers: { Authorization: "Bearer {{ cluster_token }}", Content-Type: application/merge-patch+json }
        body: { status: { loadBalancer: { ingress: [{ ip: "{{ item.spec.loadBalancerIP }}" }] } } }
