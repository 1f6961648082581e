"""What a pool lets each tenant have."""

import pytest

from opnsense_lab.manifests import service

KEY, PORTS, ADDRESSES = "opnsense.org/sharing-key", "opnsense.org/ports", "opnsense.org/addresses"
POOL = {"name": "teams", "addresses": ["203.0.113.10-203.0.113.20", "2001:db8:9::/64"]}
PREFER, REQUIRE = ({"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": f"{x}DualStack"} for x in ("Prefer", "Require"))
OFFICE = ["10.0.0.0/8"]


def served(world):
    return sorted(name for name, shown in world.addresses().items() if shown)


def test_namespaces_may_be_patterns(world):
    world.create(*(service("web", namespace=each) for each in ("team-a-dev", "team-a", "team-ab-dev", "ops-1")))
    world.settle(pools=[POOL | {"namespaces": "team-a-*, ops-?"}])
    assert served(world) == ["ops-1/web", "team-a-dev/web"]


def test_the_doctor_notes_a_pool_that_an_earlier_one_hides(world):
    own = {"name": "a", "addresses": "203.0.113.50", "namespaces": "team-a-*"}
    [line] = world.doctor(pools=[POOL | {"namespaces": "team-*"}, own])
    assert line.startswith('warning pool "a": Its namespaces get addresses from the earlier pool "teams"')
    assert world.doctor(pools=[own, POOL | {"namespaces": "team-*"}]) == []


@pytest.mark.parametrize("spec", [{}, {"ipFamilies": ["IPv6"]}], ids=["IPv4", "a whole /64"])
def test_a_namespace_gets_no_address_past_its_quota_and_the_others_are_served(world, spec):
    world.create(*(service(name, **spec) for name in "abc"), service("a", namespace="team", **spec))
    world.settle(pools=[POOL | {"max_per_namespace": 2}])
    assert served(world) == ["a", "b", "team/a"]
    [warning] = world.warnings("c")
    assert ("QuotaReached" in warning, "no more than 2" in warning, "max_per_namespace" in warning) == (True,) * 3
    world.delete("a")
    world.settle()
    assert served(world) == ["b", "c", "team/a"]


@pytest.mark.parametrize("trick", ["asks by name", "forges a claim", "forges a claim after an outage"])
def test_a_quota_cannot_be_got_round(world, trick):
    world.create(service("greedy", loadBalancerIP="junk"), service("first"))
    world.reconcile(pools=[POOL | {"max_per_namespace": 1}])
    world.edit("greedy", loadBalancerIP="203.0.113.15" if trick == "asks by name" else None)
    if trick != "asks by name":
        world.forge_claim("greedy", "203.0.113.15")
    if "outage" in trick:
        world.services["first"]["status"]["loadBalancer"] = {}
        world.edit("first", annotations={"opnsense.org/assigned-addresses": None})
    world.settle()
    assert (served(world), "no more than 1" in world.warnings("greedy")[-1]) == (["first"], True)


@pytest.mark.parametrize(("spec", "addresses"), [(PREFER, 1), (REQUIRE, 0)], ids=["prefer", "require"])
def test_each_family_counts_against_the_quota(world, spec, addresses):
    world.create(service("web", **spec))
    world.settle(pools=[POOL | {"max_per_namespace": 1}])
    assert (len(world.addresses()["web"]), world.warnings("web")[0][:12]) == (addresses, "QuotaReached")


@pytest.mark.parametrize(("pool", "annotations"), [({"shared": True}, {}), ({}, {KEY: "k"})], ids=["shared", "by key"])
def test_sharing_an_address_and_moving_to_another_cost_no_quota(world, pool, annotations):
    world.create(service("a", 80, annotations=annotations, loadBalancerIP="203.0.113.15"))
    world.reconcile(pools=[POOL | {"max_per_namespace": 1, **pool}])
    world.edit("a", loadBalancerIP="203.0.113.16")
    world.reconcile()
    world.create(service("b", 443, annotations=annotations))
    world.settle()
    assert world.forwards() == ["203.0.113.16 443/tcp", "203.0.113.16 80/tcp"]


def test_lowering_a_quota_takes_nothing_away_even_from_a_service_that_is_closed_for_now(world):
    world.create(*map(service, "abc"))
    world.reconcile(pools=[POOL])
    world.edit("c", loadBalancerSourceRanges=["junk"])
    world.settle(pools=[POOL | {"max_per_namespace": 0}])
    world.edit("c", loadBalancerSourceRanges=None)
    world.settle()
    assert world.addresses() == {"a": ["203.0.113.10"], "b": ["203.0.113.11"], "c": ["203.0.113.12"]}


@pytest.mark.parametrize(
    ("own", "open_to"),
    [
        (None, OFFICE),
        (["0.0.0.0/0"], OFFICE),
        (["10.1.0.0/16", "198.51.100.0/24"], ["10.1.0.0/16"]),
        (["8.0.0.0/5"], OFFICE),
    ],
    ids=str,
)
def test_a_services_own_ranges_only_narrow_the_pools(world, own, open_to):
    world.create(service("db", loadBalancerSourceRanges=own))
    world.settle(pools=[POOL | {"source_ranges": OFFICE}])
    assert (world.sources("db"), world.warnings("db")) == (open_to, [])


@pytest.mark.parametrize("was_served", [False, True])
def test_ranges_with_nothing_in_common_open_nothing_not_even_in_the_next_pool(world, was_served):
    world.settings["pools"] = [POOL | {"source_ranges": OFFICE}, {"name": "open", "addresses": "203.0.113.50"}]
    world.create(service("db"))
    if was_served:
        world.reconcile()
    world.edit("db", loadBalancerSourceRanges=["198.51.100.0/24"])
    world.settle()
    assert (world.forwards(), world.vips()) == ([], [])
    assert 'lie outside the source_ranges of pool "teams", 10.0.0.0/8' in world.warnings("db")[-1]


def test_a_family_for_which_the_pool_has_no_range_is_closed(world):
    world.create(service("db", **PREFER))
    world.settle(pools=[POOL | {"source_ranges": OFFICE}])
    assert (world.addresses()["db"], "have no IPv6 range" in world.warnings("db")[0]) == (["203.0.113.10"], True)


RESERVED = POOL | {"reservations": {"team/web": "203.0.113.10, 2001:db8:9::5"}}


@pytest.mark.parametrize("auto_assign", [True, False])
def test_a_reserved_address_goes_unasked_to_its_service_and_to_no_other(world, auto_assign):
    world.create(service("any"), service("asks", loadBalancerIP="203.0.113.10"), service("forges"))
    world.forge_claim("forges", "203.0.113.10")
    world.settle(pools=[RESERVED | {"auto_assign": auto_assign}])
    assert ("203.0.113.10" in world.vips(), "reserved for team/web" in world.warnings("asks")[0]) == (False, True)
    world.create(service("web", namespace="team", **PREFER))
    world.settle()
    assert world.addresses()["team/web"] == ["203.0.113.10", "2001:db8:9::5"]


def test_a_reservation_of_a_held_address_disturbs_nobody_and_takes_effect_once_it_is_free(world):
    world.create(service("holder"))
    world.reconcile(pools=[POOL])
    world.create(service("web", namespace="team"))
    assert world.settle(pools=[RESERVED]).changes == ()
    assert "203.0.113.10 cannot be used: default/holder holds it" in world.warnings("team/web")[0]
    world.delete("holder")
    world.settle()
    world.create(service("holder"))
    world.settle()
    assert world.addresses() == {"team/web": ["203.0.113.10"], "holder": ["203.0.113.11"]}


@pytest.mark.parametrize("interface", ["opt1", "DMZ"])
def test_a_service_waits_for_its_reserved_address_while_its_other_family_comes_from_another_pool(world, interface):
    reserving = {"name": "a", "addresses": "198.51.100.10", "reservations": {"team/web": "198.51.100.10"}}
    other = {"name": "b", "addresses": "198.51.100.20, 2001:db8:9::5", "interface": interface}
    in_the_way = world.admin.add_vip("198.51.100.10", "opt1")
    world.create(service("web", namespace="team", **PREFER))
    world.settle(pools=[reserving | {"interface": "opt1"}, other])
    assert world.addresses()["team/web"] == ["2001:db8:9::5"]
    world.admin.delete(in_the_way)
    world.settle()
    assert world.addresses()["team/web"] == ["198.51.100.10", "2001:db8:9::5"]


def test_a_new_reservation_moves_no_service_until_it_asks(world):
    world.create(service("web", namespace="team", loadBalancerIP="203.0.113.15"))
    world.reconcile(pools=[POOL])
    world.edit("team/web", loadBalancerIP=None)
    assert world.settle(pools=[RESERVED]).changes == ()
    assert "203.0.113.10 is reserved for it" in world.warnings("team/web")[0]


@pytest.mark.parametrize(
    ("written", "ports", "warning"),
    [
        ("80,443", ["443/tcp", "443/udp", "80/tcp"], ""),
        (" 443/TCP ", ["443/tcp"], ""),
        ("tcp-80, udp-443", ["443/udp", "80/tcp"], ""),
        ("1-100", ["80/tcp"], ""),
        ("80, 4433", ["80/tcp"], '"4433" in opnsense.org/ports matches no port'),
        ("{{ports}}", [], "matches no port"),
        ("", [], "has no entry"),
    ],
)
def test_the_ports_annotation_serves_only_those_ports(world, written, ports, warning):
    world.create(service("gateway", 80, 443, "443/udp", 15021, "9/sctp"))
    world.reconcile()
    world.edit("gateway", annotations={PORTS: written})
    world.settle()
    assert [each.split()[1] for each in world.forwards()] == ports
    assert [warning in each.message for each in world.summary.problems] == [True] * bool(warning)


def test_only_the_selected_ports_have_to_fit_the_pool(world):
    world.create(service("gateway", 443, 15021, annotations={PORTS: "443"}))
    world.settle(pools=[POOL | {"ports": 443}])
    assert world.forwards() == ["203.0.113.10 443/tcp"]


def test_a_misspelt_ports_annotation_opens_nothing(world):
    world.create(service("gateway", 443, 15021))
    world.reconcile()
    world.edit("gateway", annotations={"opnsense.org/port": "443"})
    world.settle()
    assert (world.forwards(), f"Write {PORTS}" in world.warnings("gateway")[0]) == ([], True)


def test_a_service_whose_external_ips_lie_in_a_pool_is_told_how_to_ask(world):
    world.create(
        service("gateway", externalIPs=["203.0.113.15"]), service("x", type="ClusterIP", externalIPs=["203.0.113.16"])
    )
    world.settle()
    assert (ADDRESSES in world.warnings("gateway")[0], world.vips()) == (True, ["203.0.113.10"])
    assert any("default/x: Its externalIPs list 203.0.113.16" in line for line in world.doctor())
    world.edit("gateway", annotations={ADDRESSES: "203.0.113.15"})
    world.settle()
    assert (world.vips(), world.summary.problems) == (["203.0.113.15"], ())


def test_a_status_alone_takes_no_reserved_address(world):
    world.create(service("web"))
    world.write_status("web", "203.0.113.15")
    world.settle(pools=[POOL | {"reservations": {"team/shop": "203.0.113.15"}}])
    assert world.addresses()["web"] == ["203.0.113.10"]


@pytest.mark.parametrize(
    ("others", "pool"),
    [
        ([service("x", namespace="tenant", type="ClusterIP", externalIPs=["203.0.113.11"])], {}),
        ([], {"max_per_namespace": 1}),
    ],
    ids=["a tenant's externalIPs", "a lowered quota"],
)
def test_an_outage_that_ends_in_a_restored_backup_takes_no_address_away(world, others, pool):
    backup = world.firewall.saved.copy()
    world.create(service("a"), service("b"))
    world.settle()
    world.create(*others)
    world.settle(pools=[POOL | pool])
    with world.outage():
        world.attempt()
    world.firewall.restore(backup)
    world.settle()
    assert world.addresses()["b"] == ["203.0.113.11"]


def test_a_new_reservation_takes_no_address_from_its_service(world):
    inside = {"name": "inside", "addresses": "192.0.2.240/29", "interface": "lan", "auto_assign": False}
    public = POOL | {"addresses": "2001:db8:1::10"}
    world.create(service("web", 8080, **PREFER))
    world.settle(pools=[public, inside])
    world.settle(pools=[public, inside | {"reservations": {"default/web": "192.0.2.245"}}])
    assert "2001:db8:1::10" in world.addresses()["web"]
