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
        description: A Secret with C(key) and C(secret) (or C(apiKey) and C(apiSecret)), and optionally
          C(url). It wins over any other key.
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
        description: The firewall's web interface. It wins over the Secret's C(url).
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_URL
      opnsense_lb_ca_file:
        description: The authority that signed the firewall's certificate, if the system does not trust
          it.
        type: raw
        read_as: path
        env:
          - name: OPNSENSE_CA_FILE
      opnsense_lb_fingerprint:
        description: Trust only the certificate with this SHA-256 fingerprint. It overrides the other
          TLS settings.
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
        description: The C(loadBalancerClass) of the Services to serve.
        type: raw
        read_as: str
        env:
          - name: LOAD_BALANCER_CLASS
        default: opnsense.org/opnsense-lb
      opnsense_lb_kubeconfig:
        description: The kubeconfig, or several with colons between them.
        type: raw
        read_as: str
        env:
          - name: KUBECONFIG
      opnsense_lb_context:
        description: The kubeconfig's context, if not the current one.
        type: raw
        read_as: str
      opnsense_lb_lease_namespace:
        description: The namespace of the Lease on which the loop elects its leader.
        type: raw
        read_as: str
        env:
          - name: LEASE_NAMESPACE
        default: kube-system
      opnsense_lb_lease_name:
        description: The name of the leader's Lease, if it is not to be named after the class.
        type: raw
        read_as: str
        env:
          - name: LEASE_NAME
      opnsense_lb_lock_seconds:
        description: How long a pass's lock lasts unless it is renewed. Reading the firewall may take
          half of this, and each write all of it. Raise it for a slow firewall.
        type: raw
        read_as: int
        default: 60
      opnsense_lb_interval:
        description: Seconds between the loop's passes while nothing changes in the cluster.
        type: raw
        read_as: int
        default: 60
      opnsense_lb_replace_settings:
        description: Put these settings in force even if the settings in force outrank them. A loop does
          so once for each start.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_pools:
        description: 'The pools that addresses come from. Without any, the settings in force are used.
          Bare addresses, as in C(VIP_POOL), make one pool. C(VIP), or C({vip: ADDRESS}) in a file, gives
          one address that all Services share.'
        type: raw
        env:
          - name: VIP
          - name: VIP_POOL
        options:
          name:
            description: The name by which Services ask for the pool.
            type: str
            default: default
          addresses:
            description: Addresses, ranges and networks. Pools must not overlap. IPv6 addresses without
              a prefix, as in C(::100-::1ff), follow the interface's prefix.
            type: list
            elements: str
          interface:
            description: The firewall's interface, by identifier (C(opt1)) or label (C(DMZ)). Without
              it, the one whose subnet holds the addresses, or else C(wan) if they are public.
            type: str
          reachable_from:
            description: Further interfaces or groups on which our pass rule lets clients in. Only this
              opens an inside pool on a WAN.
            type: list
            elements: str
          mode:
            description: C(alias) makes a virtual IP for each address. C(existing) makes none, which suits
              routed ranges. With C(interface), Services that ask for the pool share the interface's own
              address. C(proxy_arp), for IPv4 without CARP, keeps the firewall's web interface from taking
              ports 80 and 443.
            type: str
            choices:
              - alias
              - existing
              - interface
              - proxy_arp
            default: alias
          vhid:
            description: The CARP group that the virtual IPs join. Without it, the lowest one in their
              subnet.
            type: int
          auto_assign:
            description: If C(false), a Service must name the pool or one of its addresses.
            type: bool
            default: true
          shared:
            description: Let Services with different ports share an address without a sharing key.
            type: bool
            default: false
          share_across_namespaces:
            description: Let a sharing key count across namespaces.
            type: bool
            default: false
          service_selector:
            description: Give addresses only to Services with these labels, written as for C(kubectl -l)
              or with C(matchLabels) and C(matchExpressions). This is not access control, because tenants
              set their own labels.
            type: raw
          namespaces:
            description: Only these namespaces may use the pool. Patterns such as C(team-a-*) work.
            type: list
            elements: str
          ports:
            description: Only these ports may be opened, such as C(443) or C(27000-27020/udp). Mode C(interface)
              requires it.
            type: list
            elements: str
          max_per_namespace:
            description: How many addresses one namespace may hold. A dual-stack Service holds two.
            type: int
          source_ranges:
            description: 'Only these clients may connect: ranges, and up to 16 of the firewall''s aliases.
              A Service can only narrow them. With no alias, a family that has no range is closed.'
            type: list
            elements: str
          deny_from:
            description: Up to 8 of the firewall's aliases whose members may not reach the pool's Services.
            type: list
            elements: str
          host_ports:
            description: The ports that C(opnsense.org/host-ports) may ask for. They lead to a node itself,
              whatever listens there.
            type: list
            elements: str
          reservations:
            description: A mapping from C(NAMESPACE/NAME) to an address, or one of each family, that only
              this Service gets.
            type: dict
          log:
            description: Have the port forwards log their packets.
            type: bool
            default: false
          publish:
            description: Allow C(opnsense.org/publish) to name this pool.
            type: bool
            default: false
          publish_targets:
            description: Another load balancer's ranges, to which the firewall may forward when it publishes
              that balancer's Services. IPv6 addresses without a prefix follow that of the nodes' interface.
            type: list
            elements: str
      opnsense_lb_default_class:
        description: Also serve LoadBalancer Services that have no class.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_renumber:
        description: Give a Service a new address if its present one is no longer in any pool.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_name:
        description: This cluster's name on the firewall. Clusters that share a firewall need different
          names.
        type: raw
        read_as: str
        env:
          - name: OPNSENSE_LB_NAME
        default: k8s
      opnsense_lb_adopt:
        description: After you rebuild a cluster, the old one's ID. Its objects on the firewall become
          this cluster's.
        type: raw
        read_as: list
      opnsense_lb_namespaces:
        description: Serve only these namespaces, and leave the rules of the others alone.
        type: raw
        read_as: list
        env:
          - name: WATCH_NAMESPACE
      opnsense_lb_node_selector:
        description: Send traffic only to nodes with these labels, written as for C(kubectl -l) or as
          a mapping.
        type: raw
      opnsense_lb_firewall_pass:
        description: C(rule) adds a pass rule after your own filter rules. C(pass) skips the filter, and
          with it every blocklist. With C(manual), you write the pass rule.
        type: raw
        read_as: str
        one_of:
          - rule
          - pass
          - manual
        default: rule
      opnsense_lb_reflection:
        description: 'NAT reflection for outside addresses: C(enable), C(disable), or C(default) to follow
          the firewall''s setting.'
        type: raw
        read_as: str
        one_of:
          - default
          - enable
          - disable
        default: default
      opnsense_lb_hairpin:
        description: Let clients and pods on the nodes' own subnet reach the Services.
        type: raw
        one_of: &id001
          - auto
          - true
          - false
        default: auto
      opnsense_lb_dns_domains:
        description: The domains in which Services may have host names. An entry is a domain, or a mapping
          with C(name) and C(namespaces).
        type: raw
        read_as: list
      opnsense_lb_keep_address_in_outage:
        description: Keep the Services' status while the firewall's API is down. Turn it on if DNS records
          follow the status.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_outage_seconds:
        description: How long the loop lets the firewall's API be down before it empties the status.
        type: raw
        read_as: int
        default: 30
      opnsense_lb_ready_condition:
        description: Give each Service a C(Ready) condition, which is C(False) while it is pending or
          degraded.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_live_tables:
        description: When a Service's nodes change, edit the packet filter's table without a reload.
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_clear_states:
        description: End connections when their node dies, their port forward goes, or their client is
          no longer allowed.
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_verify:
        description: Check that the packet filter has loaded what was saved.
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_health_checks:
        description: Have the loop probe each node's kube-proxy, and take out a node that fails.
        type: raw
        one_of: *id001
        default: auto
      opnsense_lb_health_check_port:
        description: The port on which kube-proxy serves C(/healthz).
        type: raw
        read_as: int
        default: 10256
      opnsense_lb_ha_sync:
        description: Put virtual IPs in their interface's CARP group, and sync the backup firewall after
          each change.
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
        description: For C(selftest.yml). Go ahead. Without it, the playbook only shows what it would
          make.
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
        description: For C(pause.yml). The reason, in up to 500 characters.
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
