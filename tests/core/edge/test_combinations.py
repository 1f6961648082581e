"""Requests at the edge, in combinations: nothing opens unasked, no address is lost, and reports are true."""

import math

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import Port
from opnsense_lab.manifests import endpoint_slice, service
from opnsense_lab.simulator import PF_TABLES
from support.pf import ONE, TWO, after_each_request, grant
from support.publishing import PORTS, PUBLISH, theirs
from support.runners import RECORD, refusal
from support.tracing import node_port, nodes_behind, reaches

WAN, ABUSER = "203.0.113.10", "198.18.1.66"
ALLOW, DENY, HOST, POOL, ADDRESSES = (
    f"opnsense.org/{name}" for name in ("allow-from", "deny-from", "host-ports", "pool", "addresses")
)
WITH_HOST_PORTS = {"addresses": WAN, "shared": True, "host_ports": "40000-65535/udp"}
INSIDE = {"name": "inside", "addresses": "198.51.100.200-198.51.100.210"}
PUBLIC = {"name": "wan", "addresses": WAN, "publish": True, "shared": True}
TWO_WANS = [
    {"name": "one", "addresses": "203.0.113.10-203.0.113.20, 2001:db8:1::10-2001:db8:1::20"},
    {"name": "two", "addresses": "198.18.2.10-198.18.2.20", "auto_assign": False},
]
DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}


@pytest.fixture
def world(world):
    grant(world)
    world.admin.add_interface("opt2", "WAN2", "198.18.2.2/24", gateways=["198.18.2.1"])
    world.admin.add_list("Blocklist", [ABUSER])
    return world


def forward_for(world, port):
    rules = world.firewall.saved.rules.items()
    return next(uuid for uuid, rule in rules if rule["destination.port"] == port and "#" not in rule["descr"])


def turn(world, ports, name="turn", port="3478/udp", node="node-2"):
    world.create(service(name, port, annotations={HOST: ports}), endpoint_slice(name, node))


def published(world):
    return [forward.partition(" ")[2] for forward in world.forwards() if forward.startswith(WAN)]


def test_a_denied_list_that_pf_has_no_room_for_closes_the_service(world):
    world.firewall.faults.unloadable_aliases.add("Huge")
    world.admin.add_list("Huge", [ABUSER])
    world.create(service("web", annotations={DENY: "Huge"}))
    for _ in range(2):
        world.attempt()
    assert reaches(world, WAN, 80, client=ABUSER) == []


def test_a_host_range_that_grows_over_a_stopped_one_leaves_that_stopped(world):
    turn(world, "50000-50100/udp, 60000-60100/udp")
    world.settle(pools=[WITH_HOST_PORTS])
    world.admin.edit(forward_for(world, "60000-60100"), {"disabled": "1"})
    world.settle()
    world.edit("turn", annotations={HOST: "50000-60100/udp"})
    world.settle()
    assert reaches(world, WAN, 60050, protocol="udp") == []


def test_a_ports_name_is_not_read_as_a_range(world):
    """`kubectl create service loadbalancer --tcp=443:8443` gives a port such a name."""
    ports = [{"name": name, "port": port, "protocol": "TCP"} for name, port in (("443-8443", 443), ("db", 5432))]
    world.create(service("web", ports=ports, annotations={PUBLISH: "wan", PORTS: "443-8443"}))
    world.settle(pools=[INSIDE, PUBLIC])
    assert "5432/tcp" not in published(world)


@pytest.mark.parametrize(
    ("written", "unasked"),
    [("443\n# 22\n", "22/tcp"), ("not 22", "22/tcp"), ("2222 to 22", "22/tcp"), ("53 UDP", "53/tcp")],
)
def test_half_of_an_entry_that_is_not_understood_selects_no_port(world, written, unasked):
    world.create(service("web", 443, 22, 53, "53/udp", annotations={PUBLISH: "wan", PORTS: written}))
    world.settle(pools=[INSIDE, PUBLIC])
    assert unasked not in published(world)


def test_a_pool_that_is_commented_out_is_not_published_in(world):
    world.create(service("web", annotations={PUBLISH: "# wan"}))
    world.settle(pools=[INSIDE, PUBLIC])
    assert published(world) == []


def test_publish_ports_without_publish_is_not_ignored_in_silence(world):
    world.create(service("web", 443, 22, annotations={PORTS: "8443:443"}))
    world.settle()
    assert world.warnings("web")


def test_a_list_that_becomes_a_ceiling_lets_nobody_else_in_meanwhile(world):
    world.admin.add_alias("Office", "198.18.3.0/24", type="network")
    world.create(service("web", loadBalancerSourceRanges=["198.18.9.0/24"]))
    world.settle(pools=[{"addresses": WAN, "source_ranges": "198.18.1.0/24, 198.18.9.0/24"}])
    seen = []
    after_each_request(world, lambda: seen.extend(reaches(world, WAN, 80, client=ABUSER)))
    world.edit("web", annotations={ALLOW: "Office"})
    world.settle()
    assert seen == []


def test_a_stopped_forward_keeps_its_guard_while_its_service_is_closed(world):
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle()
    world.admin.edit(stopped := forward_for(world, "80"), {"disabled": "1"})
    world.admin.rename_alias("Blocklist", "Abusers")
    world.settle()
    world.admin.edit(stopped, {"disabled": "0"})
    assert reaches(world, WAN, 80, client=ABUSER) == []


def test_a_denial_that_pf_has_not_loaded_is_not_reported_as_in_force(world):
    world.create(service("web"))
    world.settle()
    world.firewall.faults.failed_loads = math.inf
    world.edit("web", annotations={DENY: "Blocklist"})
    world.reconcile()
    assert reaches(world, WAN, 80, client=ABUSER)
    assert "not in force" in world.events("web", exposure=True)[-1]


def test_the_finalizer_waits_while_pf_still_has_a_mapped_port(world):
    world.create(
        theirs("other", 8443, annotations={PORTS: "9443:8443"}),
        theirs("web", 443, at=["192.0.2.201"], annotations={PORTS: "8443:443"}),
    )
    world.settle(pools=[PUBLIC | {"publish_targets": "192.0.2.200-192.0.2.201"}])
    world.firewall.faults.failed_loads = math.inf
    world.delete("web")
    for _ in range(2):
        world.reconcile()
    assert reaches(world, WAN, 8443)
    assert ("web" in world.services, world.warnings("other")) == (True, [])


def test_the_states_of_the_administrators_forward_within_a_range_stay(world):
    turn(world, "49152-65535/udp")
    world.settle(pools=[WITH_HOST_PORTS])
    world.admin.add_rule(destination=WAN, port=51820, protocol="udp", target=TWO, sequence=10)
    states = [world.firewall.states.connect(ABUSER, WAN, port, TWO, port, "udp") for port in (51820, 51821)]
    world.create(endpoint_slice("turn", "node-1"))
    world.settle()
    assert [state in world.firewall.states for state in states] == [True, False]


def test_a_host_range_does_not_pass_to_a_neighbour_while_its_pod_restarts(world):
    turn(world, "51000-51100/udp", "neighbour", "3479/udp", "node-1")
    turn(world, "50000-50100/udp")
    world.settle(pools=[WITH_HOST_PORTS])
    world.edit("neighbour", annotations={HOST: "50000-50100/udp"})
    world.settle()
    world.create(endpoint_slice("turn"))
    for _ in range(2):
        world.reconcile()
    world.create(endpoint_slice("turn", "node-2"))
    world.reconcile()
    assert nodes_behind(world, WAN, 50000, protocol="udp") == [TWO]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({POOL: "two, one"}, {ADDRESSES: "nonsense"}),
        ({POOL: "one, two"}, {POOL: "two, one, c, d, e"}),
        ({POOL: "one, two"}, {POOL: "one/two"}),
        ({ADDRESSES: "203.0.113.15, 198.18.2.15"}, {ADDRESSES: "198.18.2.15, 203.0.113.15"}),
    ],
)
def test_a_slip_or_another_order_costs_no_address(world, before, after):
    world.create(service("web", annotations=before, **DUAL))
    world.settle(pools=TWO_WANS)
    had = set(world.addresses()["web"])
    world.edit("web", annotations=after)
    world.settle()
    assert set(world.addresses()["web"]) == had


def test_the_order_of_pools_does_not_decide_which_serve_a_dual_stack_service(world):
    world.create(service("web", annotations={POOL: "two, one"}, **DUAL | {"ipFamilyPolicy": "RequireDualStack"}))
    world.settle(pools=TWO_WANS)
    assert (set(world.addresses()["web"]), world.warnings("web")) == ({WAN, "2001:db8:1::10", "198.18.2.10"}, [])


def test_a_service_on_two_wans_can_have_a_reservation_on_each(world):
    reserved = ["203.0.113.17", "198.18.2.17"]
    pools = [pool | {"reservations": {"default/web": own}} for pool, own in zip(TWO_WANS, reserved, strict=True)]
    world.create(service("web", annotations={POOL: "one, two"}))
    world.settle(pools=pools)
    assert world.addresses()["web"] == reserved


@pytest.mark.parametrize("ports", [(993, 25), (143, 25, 993)])
def test_each_port_keeps_its_nodes_while_the_list_of_ports_changes(world, ports):
    world.create(
        service("mail", 25, 993, externalTrafficPolicy="Local"),
        endpoint_slice("mail", "node-1", name="smtp", ports=[25]),
        endpoint_slice("mail", "node-2", name="imap", ports=[143, 993]),
    )
    world.settle()
    seen = set()
    after_each_request(world, lambda: seen.update(nodes_behind(world, WAN, 25)))
    world.set_ports("mail", *ports)
    world.settle()
    assert seen == {ONE}


def test_a_forward_that_is_moved_to_the_very_top_stays_open(world):
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle()
    world.admin.edit(forward_for(world, "80"), {"sequence": 1})
    world.attempt()
    assert (world.addresses(), bool(reaches(world, WAN, 80))) == ({"web": [WAN]}, True)


def test_states_that_the_key_cannot_judge_hold_up_no_other_services(world):
    grant(world, but=[PF_TABLES])
    world.create(service("denies"), service("web"))
    world.settle()
    world.firewall.states.connect(ABUSER, WAN, 80, ONE, 30000)
    state = world.firewall.states.connect(ABUSER, "203.0.113.11", 80, ONE, 30001)
    world.edit("denies", annotations={DENY: "Blocklist"})
    world.reconcile()
    world.delete("web")
    world.reconcile()
    assert state not in world.firewall.states


def test_a_host_range_that_is_published_does_not_degrade_the_inside_address(world):
    turn(world, "50000-50100/udp")
    world.edit("turn", annotations={PUBLISH: "wan"})
    world.settle(pools=[INSIDE, PUBLIC | WITH_HOST_PORTS])
    assert (nodes_behind(world, WAN, 50000, protocol="udp"), world.summary.degraded) == ([TWO], {})


def test_a_pool_that_allows_the_host_range_is_preferred(world):
    turn(world, "50000-50100/udp")
    world.settle(pools=[{"name": "plain", "addresses": "203.0.113.11"}, {"name": "media"} | WITH_HOST_PORTS])
    assert world.addresses() == {"turn": [WAN]}


def test_a_quiet_pass_compares_a_range_only_with_those_near_it(world, monkeypatch):
    compared, shared_with, counts = [], Port.shared_with, []
    monkeypatch.setattr(Port, "shared_with", lambda own, other: compared.append(own) or shared_with(own, other))
    for numbers in (range(15), range(15, 60)):
        for n in numbers:
            turn(world, f"{40000 + 100 * n}-{40099 + 100 * n}/udp", f"s{n}", 1000 + 100 * n)
        world.reconcile(pools=[WITH_HOST_PORTS])
        compared.clear()
        world.reconcile()
        counts.append(len(compared))
    assert counts[1] < 6 * counts[0]


def test_a_stopped_forward_keeps_its_sink_while_its_service_is_closed(world):
    abuser = "2001:db8:66::66"
    world.admin.add_list("Blocklist", [abuser])
    world.create(service("web", annotations={DENY: "Blocklist"}, ipFamilies=["IPv6"]))
    world.settle(pools="2001:db8:1::10")
    [stopped] = (uuid for uuid, rule in world.firewall.saved.rules.items() if "#" not in rule["descr"])
    world.admin.edit(stopped, {"disabled": "1"})
    world.admin.rename_alias("Blocklist", "Abusers")
    world.settle()
    world.admin.edit(stopped, {"disabled": "0"})
    assert not world.firewall.trace("wan", abuser, "2001:db8:2::11", node_port(world, "web")).passed


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        (POOL, "a, b", "b, c"),
        (ADDRESSES, f"198.18.2.15, {WAN}, 2001:db8:1::10", f"198.18.2.15, {WAN}, 2001:db8:1::30"),
    ],
)
def test_an_ipv6_address_that_the_request_replaces_is_given_up(world, key, before, after):
    pools = {"a": f"{WAN}, 2001:db8:1::10", "b": "203.0.113.20", "c": "2001:db8:1::30", "d": "198.18.2.15"}
    world.create(service("web", annotations={key: before}, **DUAL))
    world.settle(pools=[{"name": name, "addresses": addresses} for name, addresses in pools.items()])
    world.edit("web", annotations={key: after})
    world.settle()
    assert [address for address in world.addresses()["web"] if ":" in address] == ["2001:db8:1::30"]


def test_a_list_after_a_word_that_is_not_understood_selects_no_port(world):
    world.create(service("web", 443, 22, 23, annotations={"opnsense.org/ports": "all except 22, 23"}))
    world.settle()
    assert reaches(world, WAN, 23) == []


def test_with_no_record_a_pool_that_loses_its_ceiling_is_refused(world):
    world.admin.add_alias("Office", "198.18.3.0/24", type="network")
    world.create(service("web", annotations={ALLOW: "Office"}))
    world.settle(pools=[{"addresses": WAN, "source_ranges": "198.18.3.0/25"}])
    del world.cluster.objects["ConfigMap"][RECORD]
    assert "default/web" in refusal(world, pools=[{"addresses": WAN}])
