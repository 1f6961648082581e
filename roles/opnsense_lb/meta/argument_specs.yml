---
# `make docs` generates each `options` from plugins/plugin_utils/lb/settings/table.py. Edit the rest here.
# Under `roles:` Ansible validates these first, and would refuse spellings that the role accepts. So each variable is
# `raw`, and `read_as` and `one_of` stand for `type` and `choices`.
argument_specs:
  main:
    short_description: Give LoadBalancer Services an address on an OPNsense firewall
    description:
      - Runs one pass. It reads the cluster and the firewall, writes what differs, and updates the Services'
        status.
      - It leaves each Service's state and addresses, and what changed, in the variable C(opnsense_lb_result).
    author: The opnsense-lb maintainers
    examples: |
      - name: Give LoadBalancer Services their addresses, with the URL and key from the environment
        hosts: localhost
        connection: local
        gather_facts: false
        roles:
          - role: opnsense_lb.kubernetes.opnsense_lb
            opnsense_lb_pools:
              - name: public
                addresses: [203.0.113.10-203.0.113.20]
    options:
      opnsense_lb_api_key:
        description: The API key. It wins over the key file.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_API_KEY
      opnsense_lb_api_secret:
        description: The API key's secret.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_API_SECRET
      opnsense_lb_api_key_file:
        description: The file that you download from OPNsense, with a C(key=) and a C(secret=) line.
        type: raw
        read_as: path
        env:
          - name: OPNSENSE_API_KEY_FILE
      opnsense_lb_secret_name:
        description: A Kubernetes Secret that holds the API key, as C(key) and C(secret) or as C(apiKey)
          and C(apiSecret). It may also hold C(url). Each pass reads it afresh. It wins over a key given
          in any other way.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_SECRET_NAME
      opnsense_lb_secret_namespace:
        description: The Secret's namespace.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_SECRET_NAMESPACE
        default: default
      opnsense_lb_url:
        description: The URL of the firewall's web interface. With no scheme, HTTPS is used. It wins over
          a C(url) in the Secret.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_URL
      opnsense_lb_ca_file:
        description: A file with the certificate authority that signed the firewall's certificate. Without
          it, the system's authorities are trusted.
        type: raw
        read_as: path
        env:
          - name: OPNSENSE_CA_FILE
      opnsense_lb_fingerprint:
        description: The SHA-256 fingerprint of the firewall's certificate. If it is set, only that certificate
          is trusted, and the other two TLS settings are ignored.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_FINGERPRINT
      opnsense_lb_validate_certs:
        description: Whether to check the firewall's certificate.
        type: raw
        read_as: bool
        env:
          - name: OPNSENSE_VALIDATE_CERTS
        default: true
      opnsense_lb_class:
        description: The C(loadBalancerClass) of the Services to serve. The finalizer and the Leases are
          named after it.
        type: raw
        read_as: str
        env:
          - name: LOAD_BALANCER_CLASS
        default: opnsense.org/opnsense-lb
      opnsense_lb_kubeconfig:
        description: The path of the kubeconfig, or several paths with colons between them. Without it,
          C(~/.kube/config) is used, or else the pod's ServiceAccount.
        type: raw
        read_as: str
        env:
          - name: KUBECONFIG
      opnsense_lb_context:
        description: The kubeconfig's context to use. Without it, the one that is current when opnsense-lb
          starts.
        type: raw
        read_as: str
      opnsense_lb_lease_namespace:
        description: The namespace of the Lease on which the loop's replicas elect their leader.
        type: raw
        read_as: str
        env:
          - name: LEASE_NAMESPACE
        default: kube-system
      opnsense_lb_lease_name:
        description: The name of that Lease. Without it, the Lease is named after the class.
        type: raw
        read_as: str
        env:
          - name: LEASE_NAME
      opnsense_lb_lock_seconds:
        description: 'How long a pass''s lock lasts unless it is renewed. It also sets the time limits:
          half of it to read the firewall, and all of it for each request while writing. Raise it for
          a slow firewall.'
        type: raw
        read_as: int
        default: 60
      opnsense_lb_interval:
        description: Seconds between the loop's passes while nothing changes in the cluster.
        type: raw
        read_as: int
        default: 60
      opnsense_lb_replace_settings:
        description: Put these settings in force even if they would be refused, as C(--replace-settings)
          does. A loop does so only once each time that it starts.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_pools:
        description: 'The pools that addresses come from. Their keys are listed below. With no pools,
          the settings in force are used. If you give only addresses, as in C(VIP_POOL), they make one
          pool named C(default). C(VIP) instead gives one address that all Services share, and wins over
          C(VIP_POOL). If you have made that virtual IP yourself, it is used in mode C(existing). In a
          file, write that as C({vip: ADDRESS}).'
        type: raw
        read_as: list
        env:
          - name: VIP
          - name: VIP_POOL
        options:
          name:
            description: The name by which Services ask for the pool.
            type: str
            default: default
          addresses:
            description: Single addresses, ranges and networks, in IPv4 and IPv6. Pools must not overlap.
              IPv6 addresses that are written without a prefix, as in C(::100-::1ff), follow the prefix
              of the interface.
            type: list
            elements: str
          interface:
            description: The firewall's interface that has the addresses, by its identifier (C(opt1))
              or its label (C(DMZ)). Without it, the one whose subnet holds them, or else C(wan) if they
              are public.
            type: str
          reachable_from:
            description: Further interfaces or groups on which our pass rule lets clients in. Only this
              opens an inside pool on a WAN.
            type: list
            elements: str
          mode:
            description: How the firewall gets the addresses. With C(alias), opnsense-lb makes a virtual
              IP for each. With C(existing) it makes none, which suits CARP addresses and routed ranges.
              With C(interface), Services share the interface's own address, even if that changes; they
              get it only by asking for it. With C(proxy_arp), for IPv4 without CARP, the address is not
              the firewall's own, so its web interface does not take ports 80 and 443 there.
            type: str
            choices:
              - alias
              - existing
              - interface
              - proxy_arp
            default: alias
          vhid:
            description: The CARP group that the pool's virtual IPs join, if the interface has several.
              Without it, the lowest one in the address's subnet.
            type: int
          auto_assign:
            description: Whether the pool gives addresses to Services that have not asked for it. If C(false),
              a Service must name the pool or one of its addresses.
            type: bool
            default: true
          shared:
            description: Whether Services may share an address without a sharing key, as long as their
              ports differ.
            type: bool
            default: false
          share_across_namespaces:
            description: Whether Services with the same sharing key may share an address even if they
              are in different namespaces.
            type: bool
            default: false
          service_selector:
            description: Give addresses only to Services with these labels. Write a selector as for C(kubectl
              -l), a mapping, or C(matchLabels) and C(matchExpressions). It is not access control, because
              tenants set their own labels.
            type: raw
          namespaces:
            description: The namespaces that may use the pool, by name or by a pattern such as C(team-a-*).
              If it is empty, all may.
            type: list
            elements: str
          ports:
            description: The ports that Services may open, such as C(443), C(25565/tcp) or C(27000-27020/udp).
              If it is empty, all may be opened. Mode C(interface) requires it.
            type: list
            elements: str
          max_per_namespace:
            description: How many of the pool's addresses one namespace may hold. A dual-stack Service
              holds two. Lowering it takes no address away.
            type: int
          source_ranges:
            description: 'The clients that may reach the pool''s Services: ranges, and up to 16 of the
              firewall''s aliases. A Service can only narrow these. If you list no alias, and no range
              for IPv4 or for IPv6, that family is closed.'
            type: list
            elements: str
          deny_from:
            description: Up to 8 of the firewall's aliases whose members may not reach the pool's Services.
            type: list
            elements: str
          host_ports:
            description: The ports that Services may ask for with C(opnsense.org/host-ports). They lead
              to a node itself, whatever listens there. If it is empty, none may be.
            type: list
            elements: str
          reservations:
            description: A mapping from C(NAMESPACE/NAME) to an address, or to one address of each family.
              That Service gets the address without asking, and no other Service can.
            type: dict
          log:
            description: Whether the pool's port forwards log their packets. Without it, you may turn
              that on rule by rule.
            type: bool
            default: false
          publish:
            description: Whether a Service of any class may get an extra address from the pool, with C(opnsense.org/publish).
            type: bool
            default: false
          publish_targets:
            description: The addresses that the firewall may forward to when it publishes another load
              balancer's Service. List that load balancer's ranges. IPv6 addresses without a prefix follow
              that of the nodes' interface. Without any, only Services that opnsense-lb serves itself
              are published.
            type: list
            elements: str
      opnsense_lb_default_class:
        description: Also serve LoadBalancer Services that have no class. Each keeps the address in its
          status.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_renumber:
        description: Give a Service a new address if its present one is no longer in any pool.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_name:
        description: This cluster's name in the descriptions on the firewall. Clusters that share a firewall
          need different names.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_LB_NAME
        default: k8s
      opnsense_lb_adopt:
        description: After you rebuild a cluster, the ID of the old one. Its objects on the firewall then
          become this cluster's. You may list several.
        type: raw
        read_as: list
      opnsense_lb_namespaces:
        description: Serve only these namespaces, and leave the rules of the others alone. If it is empty,
          all are served.
        type: raw
        read_as: list
        env:
          - name: WATCH_NAMESPACE
      opnsense_lb_node_selector:
        description: Send traffic only to nodes with these labels. Write a selector as for C(kubectl -l),
          or a mapping.
        type: raw
      opnsense_lb_firewall_pass:
        description: How forwarded traffic gets through the firewall's filter. C(rule) adds a pass rule
          after your own rules, so your block rules still win. C(pass) skips the filter, and with it every
          blocklist. With C(manual), you write the pass rule.
        type: raw
        read_as: str
        one_of:
          - rule
          - pass
          - manual
        default: rule
      opnsense_lb_reflection:
        description: NAT reflection for addresses on an outside interface, which lets clients on every
          other interface use them. It is C(enable), C(disable), or C(default) to follow the firewall's
          own setting.
        type: raw
        read_as: str
        one_of:
          - default
          - enable
          - disable
        default: default
      opnsense_lb_hairpin:
        description: 'Let clients and pods on the nodes'' own subnet reach the Services'' addresses. It
          needs the privilege "Firewall: NAT: Source NAT".'
        type: raw
        one_of: &id001
          - auto
          - true
          - false
        default: auto
      opnsense_lb_dns_domains:
        description: 'The domains in which Services may get host names with C(opnsense.org/hostnames).
          The names become Unbound host overrides. An entry is a domain, or a mapping with C(name) and
          C(namespaces). It needs the privilege "Services: Unbound".'
        type: raw
        read_as: list
      opnsense_lb_keep_address_in_outage:
        description: Keep each Service's address in its status while the firewall's API is down. Turn
          it on if DNS records follow the status.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_outage_seconds:
        description: How long the loop lets the firewall's API be down before it empties the Services'
          status. With 0, it does not wait.
        type: raw
        read_as: int
        default: 30
      opnsense_lb_ready_condition:
        description: Add a C(Ready) condition to each Service's status, for C(kubectl wait). It is C(False)
          while the Service is pending or degraded.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_live_tables:
        description: 'When a Service''s nodes change, edit the running packet filter''s table instead
          of saving and reloading. It needs the privilege "Diagnostics: PF Table IP addresses".'
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_clear_states:
        description: 'End open connections when their node dies, their port forward is removed, or their
          client is no longer allowed. It needs the privilege "Diagnostics: Show States".'
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_verify:
        description: 'Check that the packet filter has really loaded each port forward. It needs the privilege
          "Diagnostics: Firewall statistics".'
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_health_checks:
        description: Have the loop probe each node's kube-proxy three times a second, and stop sending
          traffic to a node that fails. With C(auto), a node that the probes cannot reach is left to its
          Ready condition, with no Warning.
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_health_check_port:
        description: The port on which kube-proxy serves C(/healthz).
        type: raw
        read_as: int
        default: 10256
      opnsense_lb_ha_sync:
        description: 'Put virtual IPs in their interface''s CARP group, and sync the backup firewall after
          each change. With C(auto), only a firewall that has a CARP address is synced. It needs the privilege
          "Status: HA backup".'
        type: raw
        one_of: *id001
        default: auto
  doctor:
    short_description: Check settings, access, privileges and pools
    description:
      - Reports every problem with its fix, and writes nothing. It takes the variables of C(main).
    author: The opnsense-lb maintainers
    options: {}
  status:
    short_description: List what the firewall exposes
    description:
      - Lists each address and port that is open, and writes nothing. It takes the variables of C(main).
    author: The opnsense-lb maintainers
    options: {}
  explain:
    short_description: Find out why a Service does not answer
    description:
      - Follows one Service's path, and writes nothing. It takes the variables of C(main) too.
    author: The opnsense-lb maintainers
    options:
      opnsense_lb_explain_service:
        description: For C(explain.yml). The Service to explain, as C(NAMESPACE/NAME).
        type: raw
        read_as: str
  selftest:
    short_description: Make, read back and remove one object of each kind on the firewall
    description:
      - Proves that your firewall does what a pass expects of it. It takes the variables of C(main) too.
    author: The opnsense-lb maintainers
    options:
      opnsense_lb_selftest_address:
        description: For C(selftest.yml). An unused address, in a pool or on a subnet of the firewall.
        type: raw
        read_as: str
      opnsense_lb_selftest_confirmed:
        description: Go ahead. Without it, C(selftest.yml) only shows what it would make.
        type: raw
        read_as: bool
        default: false
  pause:
    short_description: Stop every runner from writing, for maintenance of the firewall
    description:
      - It takes the variables of C(main) too, and needs no pool and no firewall.
    author: The opnsense-lb maintainers
    options:
      opnsense_lb_pause_reason:
        description: For C(pause.yml). The reason for the pause, in up to 500 characters. Commands and
          the loop's log show it.
        type: raw
        read_as: str
  resume:
    short_description: End a pause
    description:
      - It takes the variables of C(main), and needs no pool and no firewall.
    author: The opnsense-lb maintainers
    options: {}
  teardown:
    short_description: Remove everything of ours from the firewall and the cluster
    description:
      - It takes the variables of C(main) too, needs no pool, and covers all namespaces.
    author: The opnsense-lb maintainers
    options:
      opnsense_lb_teardown_confirmed:
        description: For C(teardown.yml). Go ahead. Without it, the playbook only shows what it would
          remove.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_teardown_id:
        description: For C(teardown.yml), if the cluster is gone for good. Remove the objects with this
          ID from the firewall.
        type: raw
        read_as: str
      opnsense_lb_teardown_without_firewall:
        description: For C(teardown.yml), if the firewall is gone for good. Only release the Services.
        type: raw
        read_as: bool
        default: false
