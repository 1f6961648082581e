---
# The one declaration of the settings. The code takes names and defaults from here, and falls back on the
# environment names under `env`, in that order. `make docs` renders docs/reference.md.
# Under `roles:` Ansible validates these first, and would refuse spellings that the role accepts. So each variable is
# `raw`, and `read_as` and `one_of` stand for `type` and `choices`.
argument_specs:
  main:
    short_description: Give LoadBalancer Services an address on an OPNsense firewall
    description:
      - One pass. It reads the cluster and the firewall, writes what differs, and keeps finalizers and status.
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
      opnsense_lb_url:
        description: >-
          The firewall's web interface. HTTPS if it has no scheme. Wins over a C(url) in the Secret.
        type: raw
        read_as: str
        env: [{name: OPNSENSE_URL}]
      opnsense_lb_api_key:
        description: The API key. Wins over the key file.
        type: raw
        read_as: str
        env: [{name: OPNSENSE_API_KEY}]
      opnsense_lb_api_secret:
        description: The API key's secret.
        type: raw
        read_as: str
        env: [{name: OPNSENSE_API_SECRET}]
      opnsense_lb_api_key_file:
        description: The file with C(key=) and C(secret=) lines that OPNsense downloads.
        type: raw
        read_as: path
        env: [{name: OPNSENSE_API_KEY_FILE}]
      opnsense_lb_secret_name:
        description: >-
          A Secret with C(key) and C(secret), or C(apiKey) and C(apiSecret), and optionally C(url).
          Read at every pass. Wins over any other key.
        type: raw
        read_as: str
        env: [{name: OPNSENSE_SECRET_NAME}]
      opnsense_lb_secret_namespace:
        description: The Secret's namespace.
        type: raw
        read_as: str
        env: [{name: OPNSENSE_SECRET_NAMESPACE}]
        default: default
      opnsense_lb_ca_file:
        description: The authority that signed the firewall's certificate. Without it, the system's.
        type: raw
        read_as: path
        env: [{name: OPNSENSE_CA_FILE}]
      opnsense_lb_fingerprint:
        description: >-
          The SHA-256 fingerprint of the one certificate to trust. Wins over the other two TLS settings.
        type: raw
        read_as: str
        env: [{name: OPNSENSE_FINGERPRINT}]
      opnsense_lb_validate_certs:
        description: Whether to check the firewall's certificate.
        type: raw
        read_as: bool
        env: [{name: OPNSENSE_VALIDATE_CERTS}]
        default: true
      opnsense_lb_class:
        description: The C(loadBalancerClass) to serve, which also names the finalizer.
        type: raw
        read_as: str
        env: [{name: LOAD_BALANCER_CLASS}]
        default: opnsense.org/opnsense-lb
      opnsense_lb_default_class:
        description: >-
          Serve LoadBalancer Services with no class too, on the addresses that they show. Only C(false) gives them up.
        type: raw
        read_as: bool
      opnsense_lb_pools:
        description: >-
          Where addresses come from; at least one pool is needed. Bare addresses make one pool C(default) on C(wan).
          C(VIP) is one address that all Services share, in mode V(existing) if you have made that virtual IP. It wins
          over C(VIP_POOL).
        type: raw
        read_as: list
        env: [{name: VIP}, {name: VIP_POOL}]
        options:
          name:
            description: What Services call it.
            type: str
            default: default
          addresses:
            description: Addresses, ranges and networks, IPv4 and IPv6. Pools must not overlap.
            type: list
            elements: str
          interface:
            description: Where traffic arrives, by identifier (C(opt1)) or label (C(DMZ)).
            type: str
            default: wan
          mode:
            description: >-
              C(alias) makes a virtual IP for each address. C(existing) makes rules only, for CARP addresses and routed
              ranges. C(interface) uses the interface's own, changing address; it is shared and never assigned unasked.
            type: str
            choices: [alias, existing, interface]
            default: alias
          auto_assign:
            description: Whether Services that do not ask for the pool or one of its addresses get addresses from it.
            type: bool
            default: true
          shared:
            description: Whether any Services may share an address as long as their ports differ.
            type: bool
            default: false
          share_across_namespaces:
            description: Whether Services of different namespaces may share an address if they have one sharing key.
            type: bool
            default: false
          service_selector:
            description: >-
              The labels of the Services that it is for. A selector as for C(kubectl -l), a mapping, or C(matchLabels)
              and C(matchExpressions). It is no access control, since tenants set labels.
            type: raw
          namespaces:
            description: The namespaces that may take from it, by name or by a pattern such as C(team-a-*). All if empty.
            type: list
            elements: str
          ports:
            description: >-
              The ports that Services may take, such as C(443), C(25565/tcp) or C(27000-27020/udp). All if empty.
              Required in mode C(interface).
            type: list
            elements: str
          max_per_namespace:
            description: >-
              The most of its addresses that one namespace may hold. A dual-stack Service holds two. Lowering it takes
              none away.
            type: int
          source_ranges:
            description: >-
              The widest that any Service here is open; a Service's own ranges only narrow it. A family with no range
              is closed. To lift it, set it to an empty list.
            type: list
            elements: str
          reservations:
            description: >-
              A mapping from C(NAMESPACE/NAME) to an address, or to one of each family. That Service gets it unasked,
              and no other does.
            type: dict
          publish:
            description: >-
              Whether Services of any class may ask for one of its addresses with C(opnsense.org/publish). Only
              V(false) removes what is published.
            type: bool
          publish_targets:
            description: >-
              The addresses of another load balancer that its Services may be published to. Without them, only our own
              Services are published.
            type: list
            elements: str
          log:
            description: Whether new rules log their packets. Afterwards that field is yours to edit on the firewall.
            type: bool
            default: false
      opnsense_lb_renumber:
        description: Move Services whose address no pool holds any more.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_name:
        description: Tells clusters on one firewall apart.
        type: raw
        read_as: str
        env: [{name: OPNSENSE_LB_NAME}]
        default: k8s
      opnsense_lb_adopt:
        description: IDs of former clusters whose firewall objects become this one's.
        type: raw
        read_as: list
      opnsense_lb_namespaces:
        description: The namespaces to serve. All if empty. Rules for the others are left alone.
        type: raw
        read_as: list
        env: [{name: WATCH_NAMESPACE}]
      opnsense_lb_node_selector:
        description: Only nodes with these labels get traffic. A selector as for C(kubectl -l), or a mapping.
        type: raw
      opnsense_lb_kubeconfig:
        description: >-
          One path, or several with colons between. Without it, C(~/.kube/config) or else the pod's ServiceAccount.
        type: raw
        read_as: str
        env: [{name: KUBECONFIG}]
      opnsense_lb_context:
        description: The kubeconfig's context. Without it, the one that is current at the start.
        type: raw
        read_as: str
      opnsense_lb_lease_namespace:
        description: The namespace of the loop's leader Lease.
        type: raw
        read_as: str
        env: [{name: LEASE_NAMESPACE}]
        default: kube-system
      opnsense_lb_lease_name:
        description: The name of the loop's leader Lease. Without it, named after the class.
        type: raw
        read_as: str
        env: [{name: LEASE_NAME}]
      opnsense_lb_lock_seconds:
        description: >-
          How long the lock lasts. Reading the firewall may take half of it, and each request of a write all of it.
          Raise it for a slow firewall.
        type: raw
        read_as: int
        default: 60
      opnsense_lb_interval:
        description: Seconds between the loop's passes when nothing triggers one.
        type: raw
        read_as: int
        default: 60
      opnsense_lb_firewall_pass:
        description: >-
          C(rule) adds a filter rule after yours, so your block rules still win (from OPNsense 26.1.6 on). C(pass) skips
          the filter, and every blocklist with it. C(manual) leaves the filter rule to you.
        type: raw
        read_as: str
        one_of: [rule, pass, manual]
        default: rule
      opnsense_lb_reflection:
        description: NAT reflection on the rules, for clients on other interfaces. C(default) follows the firewall.
        type: raw
        read_as: str
        one_of: [default, enable, disable]
        default: default
      opnsense_lb_hairpin:
        description: >-
          Let clients and pods on the nodes' own subnet reach every address. Needs the privilege
          "Firewall: NAT: Source NAT". Only C(false) undoes it.
        type: raw
        read_as: bool
      opnsense_lb_dns_domains:
        description: >-
          The domains under which C(opnsense.org/hostnames) makes Unbound host overrides. An entry is a domain, or has
          the keys C(name) and C(namespaces). Needs the privilege "Services: Unbound". Only an empty list undoes it.
        type: raw
        read_as: list
      opnsense_lb_keep_address_in_outage:
        description: Keep addresses in the status while the firewall's API is down, for DNS that follows the status.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_live_tables:
        description: >-
          Change backends in pf's tables, with no revision and no reload. Needs the privilege
          "Diagnostics: PF Table IP addresses". Once it has been on, only C(false) undoes it.
        type: raw
        read_as: bool
      opnsense_lb_clear_states:
        description: >-
          End the connections to a dead node, through a removed forward, and from a source that is no longer allowed.
          Needs the privilege "Diagnostics: Show States".
        type: raw
        read_as: bool
      opnsense_lb_verify:
        description: 'Check that pf has loaded each forward. Needs the privilege "Diagnostics: Firewall statistics".'
        type: raw
        read_as: bool
      opnsense_lb_outage_seconds:
        description: >-
          Under the loop, how long the firewall's API may be away before Services lose their status. 0 for no wait.
        type: raw
        read_as: int
        default: 30
      opnsense_lb_ready_condition:
        description: Add a C(Ready) condition to the status, for C(kubectl wait).
        type: raw
        read_as: bool
        default: false
      opnsense_lb_health_checks:
        description: Have the loop ask each node's kube-proxy twice a second, and take a node that fails out of service.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_health_check_port:
        description: The port on which kube-proxy serves C(/healthz).
        type: raw
        read_as: int
        default: 10256
      opnsense_lb_ha_sync:
        description: 'Sync the backup firewall after a change. Needs the privilege "Status: HA backup".'
        type: raw
        read_as: bool
        default: false
  doctor:
    short_description: Check settings, access, privileges and pools
    description:
      - Reports every problem with its fix, and writes nothing. It takes the variables of C(main).
    author: The opnsense-lb maintainers
    options: {}
  status:
    short_description: List what the firewall exposes
    description:
      - Lists each frontend, and writes nothing. It takes the variables of C(main).
    author: The opnsense-lb maintainers
    options: {}
  explain:
    short_description: Find out why a Service does not answer
    description:
      - Follows one Service's path, and writes nothing. It takes the variables of C(main) too.
    author: The opnsense-lb maintainers
    options:
      opnsense_lb_explain_service:
        description: For C(explain.yml). The Service, as C(NAMESPACE/NAME).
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
        description: For C(pause.yml). Why, in up to 500 characters. Every runner shows it.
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
        description: Go ahead. Without it, C(teardown.yml) only shows what it would remove.
        type: raw
        read_as: bool
        default: false
      opnsense_lb_teardown_id:
        description: The cluster is gone for good. Remove the objects with this ID from the firewall.
        type: raw
        read_as: str
      opnsense_lb_teardown_without_firewall:
        description: The firewall is gone for good. Release the Services without it.
        type: raw
        read_as: bool
        default: false
