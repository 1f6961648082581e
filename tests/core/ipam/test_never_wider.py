"""A Service is reachable only on the interfaces, and from the sources, that it asked for or got by default."""

import pytest

from opnsense_lab.manifests import node, service
from support.world import World

POOL, ADDRESSES, KEY = "opnsense.org/pool", "opnsense.org/addresses", "opnsense.org/sharing-key"
PREFER, REQUIRE = ({"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": f"{x}DualStack"} for x in ("Prefer", "Require"))
PUBLIC = {"name": "public", "addresses": ["203.0.113.10-203.0.113.20", "2001:db8:1::10-2001:db8:1::20"]}
INSIDE = {"name": "inside", "addresses": "192.0.2.240/29", "interface": "lan", "auto_assign": False}
OFFICE = {"name": "office", "addresses": "203.0.113.30", "source_ranges": ["10.0.0.0/8"]}
INSIDE6 = {"name": "inside6", "addresses": "2001:db8:2::f0/125", "interface": "lan"}


@pytest.fixture
def world(world):
    world.settings["pools"] = [PUBLIC, INSIDE]
    return world


def interfaces(world, name=None):
    return {rule["interface"] for rule in world.rules(name)}


@pytest.mark.parametrize(
    ("pools", "also"),
    [
        ([PUBLIC, INSIDE], []),
        ([PUBLIC, INSIDE, INSIDE6], ["2001:db8:2::f0"]),
        ([PUBLIC, INSIDE, INSIDE6 | {"auto_assign": False}], []),
        ([PUBLIC, INSIDE6, INSIDE | {"addresses": "192.0.2.240/29, 2001:db8:2::e0"}], ["2001:db8:2::e0"]),
    ],
    ids=["nowhere", "a pool on that interface", "not from one that must be asked for", "its own pool first"],
)
def test_the_family_that_was_not_named_stays_on_the_interface_of_the_one_that_was(world, pools, also):
    world.create(service("dns", "53/udp", loadBalancerIP="192.0.2.245", **PREFER))
    world.settle(pools=pools, hairpin=False)
    assert (world.addresses()["dns"], interfaces(world), world.warnings("dns")) == (["192.0.2.245", *also], {"lan"}, [])
    world.reset_counters()
    world.reconcile()
    assert len(world.firewall.requests) == 4


@pytest.mark.parametrize("asked", ["192.0.2.1", "192.0.2.45", "192.0.2.345"])
def test_the_other_family_does_not_open_elsewhere_while_the_named_address_cannot_be_had(world, asked):
    world.create(service("dns", "53/udp", loadBalancerIP=asked, **PREFER))
    world.settle(pools=[PUBLIC, INSIDE | {"addresses": "192.0.2.1, 192.0.2.240/29"}])
    assert world.forwards() == []


@pytest.mark.parametrize("annotations", [{ADDRESSES: "192.0.2.240"}, {POOL: "inside"}], ids=str)
@pytest.mark.parametrize(("pools", "also"), [([], []), ([INSIDE6], ["2001:db8:2::f0"])], ids=["closed", "moved"])
def test_a_service_that_asks_to_move_inside_leaves_nothing_outside(world, annotations, pools, also):
    world.create(service("dns", "53/udp", **PREFER))
    world.reconcile()
    world.edit("dns", annotations=annotations)
    world.settle(pools=[PUBLIC, INSIDE, *pools])
    assert (world.addresses()["dns"], interfaces(world)) == (
        ["192.0.2.240", *also * (POOL not in annotations)],
        {"lan"},
    )


def test_an_address_on_each_of_two_interfaces_can_be_asked_for_and_goes_with_its_request(world):
    world.create(service("dns", "53/udp", annotations={ADDRESSES: "192.0.2.245,2001:db8:1::10"}, **PREFER))
    world.settle()
    assert interfaces(world) == {"lan", "wan"}
    world.edit("dns", annotations={ADDRESSES: "192.0.2.245"})
    world.settle()
    assert (interfaces(world), world.vips()) == ({"lan"}, ["192.0.2.245"])


@pytest.mark.parametrize(
    ("spec", "addresses"),
    [(PREFER, ["192.0.2.240"]), (REQUIRE, [])],
    ids=["prefer", "require"],
)
def test_a_service_that_asks_for_nothing_gets_one_interface(world, spec, addresses):
    world.create(service("web", 8080, **spec))
    world.settle(pools=[INSIDE | {"auto_assign": True}, PUBLIC])
    assert world.addresses()["web"] == addresses


@pytest.mark.parametrize(
    "request_of_partner", [{ADDRESSES: "192.0.2.245"}, {POOL: "inside"}, {ADDRESSES: "192.0.2.345"}], ids=str
)
@pytest.mark.parametrize("twin_is_older", [False, True])
def test_a_sharing_partner_does_not_open_on_another_interface(world, request_of_partner, twin_is_older):
    pair = [
        service("dns", "53/udp", annotations={KEY: "dns", **request_of_partner}),
        service("dns6", "53/udp", annotations={KEY: "dns"}, ipFamilies=["IPv6"]),
    ]
    world.create(*reversed(pair) if twin_is_older else pair)
    world.settle()
    assert (world.rules("dns6"), "its sharing key" in world.warnings("dns6")[0]) == ([], True)

    world.edit("dns", annotations={ADDRESSES: "192.0.2.245"})
    world.settle(pools=[PUBLIC, INSIDE, INSIDE6])
    assert (world.addresses()["dns6"], interfaces(world)) == (["2001:db8:2::f0"], {"lan"})


@pytest.mark.parametrize("mode", ["alias", "existing"])
def test_a_pool_in_another_interfaces_subnet_assigns_and_moves_nothing(world, mode):
    if mode == "existing":
        world.admin.add_vip("192.0.2.240/32", "lan")
    world.create(service("served", 8080, annotations={POOL: "inside"}))
    world.reconcile(pools=[PUBLIC, INSIDE | {"mode": mode}], hairpin=False)
    world.create(service("new", 8080, annotations={POOL: "inside"}), service("other"))
    world.settle(pools=[PUBLIC, INSIDE | {"mode": mode, "interface": "wan"}])
    assert world.addresses() == {"served": ["192.0.2.240"], "new": [], "other": ["203.0.113.10"]}
    assert interfaces(world, "served") == {"lan"}
    fault = "lies in the subnet of lan (LAN), but the pool is on wan; give each interface a pool of its own"
    assert [fault in each for each in (*world.warnings("served"), *world.warnings("new"))] == [True, True]
    assert any(line.startswith('error pool "inside"') and fault in line for line in world.doctor())


def test_a_lan_range_on_the_wan_as_the_only_pool_is_an_error(world):
    world.create(service("web"))
    world.attempt(pools=[{"addresses": "192.0.2.240-192.0.2.250", "interface": "wan"}])
    assert (world.firewall.saves, world.summary.failure.kind) == (0, "settings")
    assert "subnet of lan (LAN)" in world.summary.failure.message


@pytest.mark.parametrize("release", ["26.1.6", "26.7.2"])
def test_an_unassigned_interface_takes_only_its_own_pool_out_of_use(release):
    world, dmz = World(release), {"name": "dmz", "addresses": "198.51.100.64/28", "interface": "opt1"}
    world.create(service("there"), service("web", annotations={POOL: "public"}))
    world.reconcile(pools=[dmz, PUBLIC])
    world.admin.unassign_interface("opt1")
    world.edit("web", loadBalancerSourceRanges=["10.0.0.0/8"])
    world.create(service("new", annotations={POOL: "public"}))
    world.settle()
    assert world.addresses() == {"there": [], "web": ["203.0.113.10"], "new": ["203.0.113.11"]}
    assert (interfaces(world), world.members(world.rules("web")[0]["source.network"])) == ({"wan"}, ["10.0.0.0/8"])
    assert world.claim("there") == "198.51.100.64"
    assert {(each.service, each.reason) for each in world.summary.problems} == {
        ("", "PoolUnusable"),
        ("default/there", "PoolUnusable"),
    }


@pytest.mark.parametrize("was_served", [False, True])
def test_require_dual_stack_gets_nothing_while_no_node_has_ipv6(world, was_served):
    world.create(*(node(f"node-{n}", f"192.0.2.1{n}") for n in (1, 2, 3)), service("web", **PREFER))
    if was_served:
        world.reconcile()
    world.edit("web", **REQUIRE)
    world.settle(ready_condition=True)
    assert (world.forwards(), world.services["web"]["status"]["conditions"][0]["status"]) == ([], "False")
    assert "both families or none" in world.warnings("web")[-1]


def test_a_new_require_dual_stack_service_gets_nothing_while_one_family_has_no_source_range(world):
    world.create(service("web", loadBalancerSourceRanges=["10.0.0.0/8"], **REQUIRE))
    world.settle()
    assert (world.forwards(), "no source range is IPv6" in world.warnings("web")[0]) == ([], True)


def test_a_pool_on_a_disabled_interface_assigns_nothing(world):
    world.firewall.network.interfaces["lan"].enabled = False
    world.create(service("web", 8080, annotations={POOL: "inside"}))
    world.settle()
    assert (world.forwards(), "lan is disabled" in world.warnings("web")[0]) == ([], True)


@pytest.mark.parametrize(
    ("pools", "spec"),
    [([OFFICE, PUBLIC], {}), ([PUBLIC, OFFICE | {"auto_assign": False}], {"loadBalancerIP": "203.0.113.30"})],
    ids=["by default", "by request"],
)
def test_the_family_that_was_not_named_is_no_wider_than_the_pool_of_the_other(world, pools, spec):
    world.create(service("db", 5432, **PREFER, **spec))
    world.settle(pools=pools)
    assert world.sources("db") == ["10.0.0.0/8"]


def test_a_sharing_partner_is_no_wider_than_the_pool_of_the_one_that_asked(world):
    world.create(
        service("db", 5432, annotations={POOL: "office", KEY: "k"}),
        service("twin", 5432, annotations={KEY: "k"}, ipFamilies=["IPv6"]),
    )
    world.settle(pools=[PUBLIC, OFFICE | {"auto_assign": False}])
    assert world.sources("twin") == []


def test_a_stray_status_does_not_put_a_pending_service_on_wan(world):
    world.create(service("ssh", 22, annotations={"opnsense.org/address": "192.0.2.245"}))
    world.settle()
    world.write_status("ssh", "203.0.113.15")
    world.settle()
    assert world.forwards() == []


def test_a_new_service_with_a_misspelt_request_does_not_inherit_its_namesakes_wan_address(world):
    world.create(service("web"))
    world.settle()
    world.delete("web", force=True)
    world.create(service("web", 22, annotations={"opnsense.org/address": "192.0.2.245"}))
    world.settle()
    assert world.forwards() == []


def test_require_dual_stack_does_not_move_to_where_it_has_one_family(world):
    world.create(service("web", 8080, **REQUIRE))
    world.settle()
    world.edit("web", loadBalancerIP="192.0.2.245")
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.10", "2001:db8:1::10"]
