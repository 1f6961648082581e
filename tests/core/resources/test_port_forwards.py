"""What a Service's rules let in and where they send it."""

from ipaddress import ip_network

import pytest

from opnsense_lab.manifests import endpoint_slice, node, service

NODES = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]
RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


def sources(world):
    named = {rule["ipprotocol"]: rule["source.network"] for rule in world.rules()}
    return {family: alias if alias == "any" else world.members(alias) for family, alias in named.items()}


def test_each_port_goes_to_its_own_node_port(world):
    world.create(service("dns", 53, "53/udp"))
    world.settle()
    assert {rule["protocol"]: rule["local-port"] for rule in world.rules()} == {"tcp": "30000", "udp": "30001"}


@pytest.mark.parametrize(
    ("settings", "spec", "field", "before", "after"),
    [
        ({}, {"sessionAffinity": "ClientIP"}, "poolopts", "round-robin", "round-robin sticky-address"),
        ({"firewall_pass": "pass"}, {}, "pass", "rule", "pass"),
        ({"firewall_pass": "manual"}, {}, "pass", "rule", ""),
        ({"reflection": "enable"}, {}, "natreflection", "", "purenat"),
        ({"reflection": "disable"}, {}, "natreflection", "", "disable"),
    ],
)
def test_an_option_changes_its_one_field_of_the_rule(world, settings, spec, field, before, after):
    world.create(service("web"))
    world.reconcile()
    [rule] = world.rules()
    world.edit("web", **spec)
    world.settle(**settings)
    assert (rule[field], world.rules()) == (before, [rule | {field: after}])


@pytest.mark.parametrize(
    ("ports", "spec", "forwards", "warning"),
    [
        (["9/sctp"], {}, [], "9/sctp is not forwarded: the firewall forwards ports only for TCP and UDP. Use one of"),
        ([80, "80/sctp"], {}, ["203.0.113.11 80/tcp"], "80/sctp is not forwarded"),
        ([80], {"allocateLoadBalancerNodePorts": False}, [], "no node port. Set allocateLoadBalancerNodePorts"),
        (range(1, 13), {"allocateLoadBalancerNodePorts": False}, [], "10/tcp and 2 more is not forwarded"),
        (range(1, 1002), {}, [], "1001 ports are more than the limit of 1000. Split the Service"),
    ],
)
def test_a_port_that_cannot_be_forwarded_is_refused_and_disturbs_nothing_else(world, ports, spec, forwards, warning):
    world.create(service("other"), service("odd", *ports, **spec))
    world.settle()
    assert (world.forwards("odd"), world.forwards("other")) == (forwards, ["203.0.113.10 80/tcp"])
    assert [each.startswith("PortRefused") and warning in each for each in world.warnings("odd")] == [True]


@pytest.mark.parametrize(
    ("field", "annotation", "admitted"),
    [
        (None, "", {"inet": "any", "inet6": "any"}),
        (["10.0.0.0/8", "FD00::/8"], "", {"inet": ["10.0.0.0/8"], "inet6": ["fd00::/8"]}),
        ([" 10.1.2.3/16 ", "10.1.0.0/16", "9.9.9.9/32"], "", {"inet": ["9.9.9.9/32", "10.1.0.0/16"]}),
        (["fd00::/8"], "", {"inet6": ["fd00::/8"]}),
        (["0.0.0.0/0"], "", {"inet": "any"}),
        (["0.0.0.0/0", "10.0.0.0/8", "fd00::/8"], "", {"inet": "any", "inet6": ["fd00::/8"]}),
        (None, "10.0.0.0/8, fd00::/8", {"inet": ["10.0.0.0/8"], "inet6": ["fd00::/8"]}),
        (["10.0.0.0/8"], "0.0.0.0/0", {"inet": ["10.0.0.0/8"]}),
    ],
)
def test_source_ranges_let_in_each_family_only_as_far_as_they_name_it(world, field, annotation, admitted):
    spec = {"ipFamilies": ["IPv4", "IPv6"], "loadBalancerSourceRanges": field}
    world.create(service("web", annotations={RANGES: annotation}, **spec))
    world.settle(pools="203.0.113.10, 2001:db8:1::10")
    assert sources(world) == admitted
    assert ["Add one, or drop that family" in each for each in world.warnings("web")] == [True] * (2 - len(admitted))


@pytest.mark.parametrize(
    ("ranges", "cause"),
    [
        ("10.0.0.0/8,junk", 'the source range "junk" cannot be used. Write it like'),
        ("10.0.0.0/33", '"10.0.0.0/33" cannot be used'),
        ("010.0.0.0/8", '"010.0.0.0/8" cannot be used'),
        ("::ffff:10.0.0.0/104", "cannot be used"),
        ("any", '"any" cannot be used'),
        (",", '"" cannot be used'),
        ("fd00::/8", "no source range is IPv4"),
        pytest.param(",".join(map(str, ip_network("10.0.0.0/19"))), "more than the limit of 5000", id="too many"),
    ],
)
def test_an_unusable_source_range_closes_an_open_service_until_it_is_corrected(world, ranges, cause):
    world.create(service("web"))
    world.reconcile()
    world.edit("web", annotations={RANGES: ranges})
    world.create(service("other"))
    world.settle()
    assert (world.forwards("web"), world.addresses()) == ([], {"web": [], "other": ["203.0.113.11"]})
    assert [each.startswith("SourceRangesRefused") and cause in each for each in world.warnings("web")] == [True]

    world.edit("web", annotations={RANGES: "10.0.0.0/8"})
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.10"]


@pytest.mark.parametrize(
    ("changes", "stays"),
    [
        ({"metadata": {"labels": {EXCLUDED: ""}}}, False),
        ({"metadata": {"labels": {EXCLUDED: "true"}}}, False),
        ({"metadata": {"labels": {EXCLUDED: "false"}}}, True),
        ({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}, False),
        ({"spec": {"taints": [{"key": "ToBeDeletedByClusterAutoscaler"}]}}, False),
        ({"spec": {"unschedulable": True, "taints": [{"key": "node.kubernetes.io/unschedulable"}]}}, True),
        ({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}, False),
        ({"status": {"conditions": None}}, False),
        ({"status": {"addresses": [{"type": "ExternalIP", "address": NODES[0]}]}}, True),
        ({"status": {"addresses": [{"type": "ExternalIP", "address": "203.0.113.99"}]}}, False),
        ({"status": {"addresses": [{"type": "InternalIP", "address": a} for a in ("x", NODES[0], "10.0.0.1")]}}, True),
    ],
)
def test_a_node_that_is_unfit_leaves_all_services_backends_in_one_change(world, changes, stays):
    world.create(service("a"), service("b"))
    world.reconcile()
    for part, fields in changes.items():
        world.cluster.objects["Node"]["node-1"][part] |= fields
    assert len(world.settle().changes) == (0 if stays else 1)
    assert world.backends("a") == world.backends("b") == (NODES if stays else NODES[1:])


@pytest.mark.parametrize(
    "lose_sight",
    [
        lambda world: world.settings.update(node_selector="role=none"),
        lambda world: world.create(node("node-1", NODES[0], ready=False)),
    ],
    ids=["unselected", "down"],
)
def test_with_no_eligible_node_traffic_goes_to_the_last_known_ones(world, lose_sight):
    world.create(service("web"), node("node-2", NODES[1], ready=False), node("node-3", NODES[2], ready=False))
    world.reconcile()
    lose_sight(world)
    assert world.settle().changes == ()
    assert world.backends("web") == NODES[:1]
    assert "NoBackends: No node is Ready and eligible" in world.warnings("web")[0]


DRAINING = {"ready": False, "serving": True, "terminating": True}


@pytest.mark.parametrize(
    ("slices", "backends"),
    [
        ([("node-2", {})], NODES[1:2]),
        ([("node-1", {}), ("node-3", {})], NODES[::2]),
        ([("node-1", {}), ("node-3", {"family": "IPv6"})], NODES[:1]),
        ([("node-1", DRAINING), ("node-2", {})], NODES[1:2]),
        ([("node-1", DRAINING), ("node-2", {"ready": False})], NODES[:1]),
        ([("node-1", DRAINING), ("no-such-node", {})], NODES[:1]),
        ([("node-1", {}), ("node-2", {"namespace": "team"})], NODES[:1]),
        ([("node-1", DRAINING | {"serving": False})], None),
        ([], None),
    ],
)
def test_a_local_service_goes_to_nodes_with_ready_pods_or_else_draining_ones(world, slices, backends):
    world.create(*(endpoint_slice("web", on, name=f"web-{n}", **how) for n, (on, how) in enumerate(slices)))
    world.create(service("web", externalTrafficPolicy="Local"))
    world.settle()
    assert world.backends("web") == (backends or NODES)
    assert ["has a ready endpoint" in each for each in world.warnings("web")] == ([] if backends else [True])


def test_a_local_services_only_pod_rolls_to_another_node_with_no_empty_alias(world):
    world.create(service("web", externalTrafficPolicy="Local"))
    for pods, backends in ((["node-1"], NODES[:1]), ([], NODES[:1]), (["node-3"], NODES[2:])):
        world.create(endpoint_slice("web", *pods))
        world.settle()
        assert world.backends("web") == backends
    assert [event.partition(":")[0] for event in world.events("web")] == ["Synced", "NoBackends", "Synced"]


@pytest.mark.parametrize(
    ("table", "fields"),
    [
        *(("rules", {flag: "1"}) for flag in ("source.not", "destination.not", "nordr")),
        *(("rules", {"destination.network": each}) for each in ("any", "wanip", "203.0.113.11")),
        ("rules", {"destination.port": "1-65535", "protocol": "tcp/udp"}),
        ("rules", {"source.network": "any"}),
        ("rules", {"target": "192.0.2.50", "local-port": "22", "interface": "wan,lan"}),
        ("aliases", {"content": "0.0.0.0/1\nhost.example"}),
        ("aliases", {"enabled": "0"}),
        ("vips", {"nobind": "0", "subnet_bits": "24"}),
        ("vips", {"interface": "lan"}),
    ],
)
def test_what_is_edited_by_hand_is_repaired(world, table, fields):
    world.create(service("web", loadBalancerSourceRanges=["10.0.0.0/8"]))
    world.reconcile()
    proper = world.firewall.saved.copy()
    for uuid in getattr(proper, table):
        world.admin.edit(uuid, fields)
    world.settle()
    assert list(getattr(world.firewall.applied, table).values()) == list(getattr(proper, table).values())


def test_a_rule_that_is_edited_onto_its_siblings_port_is_the_one_that_is_repaired(world):
    world.create(service("web", 80, 443))
    world.reconcile()
    for uuid, other in zip(sorted(rules := world.firewall.saved.rules), sorted(rules, reverse=True), strict=True):
        world.admin.edit(uuid, {"destination.port": rules[other]["destination.port"]})
        assert [change.target.uuid for change in world.settle().changes] == [uuid]
        assert world.forwards() == ["203.0.113.10 443/tcp", "203.0.113.10 80/tcp"]


def test_of_two_copies_of_a_rule_the_disabled_one_stays(world):
    world.create(service("web"))
    world.reconcile()
    world.admin.add_rule(**world.rules()[0] | {"disabled": "1"})
    world.settle()
    assert [rule["disabled"] for rule in world.rules()] == ["1"]


def test_outside_the_pools_a_rule_is_still_kept_on_its_virtual_ips_interface(world):
    world.create(service("web"))
    world.reconcile()
    world.admin.edit(*world.firewall.saved.rules, {"interface": "wan,lan"})
    world.settle(pools="198.18.0.1")
    assert [rule["interface"] for rule in world.rules()] == ["wan"]


@pytest.mark.parametrize(
    ("before", "after", "stays"),
    [(None, ["10.0.0.0/8"], False), (["10.0.0.0/8"], ["10.1.0.0/16"], False), (["10.0.0.0/8"], ["10.0.0.0/8"], True)],
    ids=["gained", "narrowed", "the same"],
)
def test_source_ranges_fail_closed_while_a_service_cannot_be_claimed(world, before, after, stays):
    world.create(service("web", loadBalancerSourceRanges=before))
    world.settle()
    world.edit("web", loadBalancerIP="203.0.113.99", loadBalancerSourceRanges=after)
    world.deny("PATCH", "/services/web")

    world.reconcile()
    assert world.forwards() == (["203.0.113.10 80/tcp"] if stays else [])

    world.cluster.intercept = None
    world.settle()
    assert world.members(world.rules()[0]["source.network"]) == after


def test_a_second_spelling_of_a_virtual_ip_that_is_in_use_is_not_deleted(world):
    world.create(service("web", ipFamilies=["IPv6"]))
    world.reconcile(pools="2001:db8:1::10")
    world.admin.add_vip("2001:DB8:1:0::10", descr=next(iter(world.firewall.saved.vips.values()))["descr"], nobind=True)
    assert world.settle().changes == ()


def test_a_row_that_is_not_saved_under_a_uuid_is_never_ours(world):
    world.create(service("web"))
    world.reconcile()
    world.firewall.saved.rules["../../core"] = dict(*world.firewall.saved.rules.values())
    assert world.reconcile().changes == ()
