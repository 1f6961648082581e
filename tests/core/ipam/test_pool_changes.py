"""How pools hand out addresses, and that editing them moves nobody."""

import pytest

from opnsense_lab.manifests import service

POOL = "opnsense.org/pool"
MAIN = {"name": "main", "addresses": "203.0.113.10-203.0.113.11"}
OTHER = {"name": "other", "addresses": "203.0.113.30-203.0.113.39"}
ROUTED = {"name": "routed", "addresses": "10.9.0.1", "interface": "wan"}
HOME = {"name": "home", "mode": "interface", "interface": "WAN", "ports": "80, 443/tcp, 27000-27020/udp"}


def at_home(name, *ports, **spec):
    return service(name, *ports, annotations={POOL: "home"}, **spec)


def test_pools_fill_in_their_order_and_only_for_those_they_admit(world):
    asked_only = {"name": "asked", "addresses": "203.0.113.20", "auto_assign": False}
    team = {"name": "team", "addresses": "203.0.113.21", "namespaces": ["team"]}
    world.create(*map(service, "abc"), service("d", namespace="team"))
    plan = world.settle(pools=[asked_only, team, MAIN, OTHER])
    assert [address for [address] in world.addresses().values()] == [f"203.0.113.{n}" for n in (10, 11, 30, 21)]
    assert [(pool.size, pool.used) for pool in plan.pools] == [(1, 0), (1, 1), (2, 2), (10, 1)]


ASK_FOR_HOME = f'Pool "home" is given only on request: add the annotation {POOL}: home.'
ON_REQUEST = MAIN | {"auto_assign": False}


@pytest.mark.parametrize(
    ("pools", "told"),
    [
        ([HOME], ASK_FOR_HOME),
        ([ON_REQUEST, HOME], f'Pools "main", "home" are given only on request: add the annotation {POOL} with one of'),
        ([ON_REQUEST | {"namespaces": "team"}, HOME], ASK_FOR_HOME),
        ([ON_REQUEST | {"service_selector": "team=a"}, HOME], ASK_FOR_HOME),
        ([ON_REQUEST | {"addresses": "2001:db8:1::10"}, HOME], ASK_FOR_HOME),
        ([ON_REQUEST | {"ports": 25}, HOME], ASK_FOR_HOME),
        ([HOME | {"namespaces": "team"}], "No pool assigns this namespace an IPv4 address. Ask for a pool that"),
    ],
)
def test_a_service_that_no_pool_assigns_to_is_told_which_it_may_ask_for(world, pools, told):
    world.create(service("web"))
    world.settle(pools=pools)
    [warning] = world.warnings("web")
    assert warning.startswith(f"NoVIP: {told}")


def test_a_full_pool_serves_the_oldest_waiting_service_once_an_address_is_free(world):
    world.create(*map(service, "abzc"))
    world.settle(pools=[MAIN])
    assert world.warnings("z") == ['PoolFull: No IPv4 address is free in pool "main". Extend it, or free one.']
    world.delete("a")
    world.settle()
    assert world.addresses() == {"b": ["203.0.113.11"], "z": ["203.0.113.10"], "c": []}
    assert [len(world.events(name)) for name in "bzc"] == [1, 2, 1]


def test_a_shared_pool_packs_services_whose_ports_differ(world):
    world.create(service("a", 80), service("b", 80, 443), service("c", 443, namespace="team"), service("d", 443))
    world.settle(pools=[MAIN | {"shared": True}])
    assert list(world.addresses().values()) == [["203.0.113.10"], ["203.0.113.11"], ["203.0.113.10"], []]


def test_a_newcomer_goes_to_a_pool_that_lists_all_its_ports(world):
    world.create(service("a", 80), service("b", 80, "80/udp"))
    world.settle(pools=[MAIN | {"ports": "80/tcp"}, OTHER])
    assert world.addresses() == {"a": ["203.0.113.10"], "b": ["203.0.113.30"]}


@pytest.mark.parametrize("interface", ["opt1", "OPT1", "DMZ", "dmz"])
def test_an_interface_goes_by_identifier_or_label(world, interface):
    world.create(service("web"))
    world.settle(pools=[ROUTED | {"interface": interface}])
    assert [rule["interface"] for rule in world.rules()] == ["opt1"]
    assert ("opt1", "10.9.0.1") in world.firewall.network.live()


def test_a_mistyped_interface_moves_nothing_and_fails_the_pass_if_no_pool_is_left(world):
    world.create(service("web"))
    world.reconcile()
    plan, _ = world.attempt(pools=[MAIN | {"interface": "wna"}])
    assert (plan.changes, world.addresses(), world.summary.failure.kind) == ((), {"web": ["203.0.113.10"]}, "settings")
    assert 'no interface "wna"; use one of lan (LAN), opt1 (DMZ), wan (WAN)' in world.summary.failure.message


@pytest.mark.parametrize("annotations", [{}, {POOL: "main"}], ids=["assigned", "asked for"])
@pytest.mark.parametrize(
    "pools",
    [
        pytest.param([MAIN | {"addresses": "203.0.113.4-203.0.113.20"}], id="grown"),
        pytest.param([MAIN | {"addresses": "203.0.113.11"}], id="shrunk"),
        pytest.param([OTHER], id="replaced"),
        pytest.param([MAIN | {"name": "renamed"}], id="renamed"),
        pytest.param([OTHER | {"name": "main"}, MAIN | {"name": "other"}], id="names swapped"),
        pytest.param([MAIN | {"auto_assign": False}, OTHER], id="no longer assigned"),
        pytest.param([MAIN | {"shared": True}], id="shared"),
        pytest.param([MAIN | {"mode": "existing"}], id="existing"),
    ],
)
def test_editing_pools_and_undoing_it_changes_nothing_on_the_firewall(world, pools, annotations):
    world.create(service("a", 80, annotations=annotations), service("b", 443, annotations=annotations))
    world.reconcile(pools=[MAIN])
    for each in (pools, [MAIN]):
        assert world.settle(pools=each).changes == ()
        assert world.addresses() == {"a": ["203.0.113.10"], "b": ["203.0.113.11"]}


def test_a_pool_that_stops_being_shared_keeps_those_that_share_and_admits_no_more(world):
    world.create(service("a", 80), service("b", 443))
    world.reconcile(pools=[MAIN | {"shared": True}])
    world.create(service("c", 22))
    world.settle(pools=[MAIN])
    assert world.addresses() == {"a": ["203.0.113.10"], "b": ["203.0.113.10"], "c": ["203.0.113.11"]}


def test_rehoming_a_pool_takes_its_addresses_and_rules_to_the_other_interface(world):
    world.create(service("web"))
    world.reconcile(pools=[ROUTED])
    world.settle(pools=[ROUTED | {"interface": "DMZ"}])
    assert [each for each in world.firewall.network.live() if "10.9.0.1" in each] == [("opt1", "10.9.0.1")]
    assert [(rule["interface"], rule["destination.network"]) for rule in world.rules()] == [("opt1", "10.9.0.1")]


def test_renumber_moves_only_those_outside_every_pool(world):
    world.create(service("a"), service("b"))
    world.reconcile(pools=[MAIN])
    world.settle(pools=[OTHER, MAIN | {"addresses": "203.0.113.11"}])
    [warning] = world.warnings("a")
    assert "No pool holds 203.0.113.10. It stays in service" in warning
    assert "opnsense_lb_renumber" in warning

    world.settle(renumber=True)
    assert world.addresses() == {"a": ["203.0.113.30"], "b": ["203.0.113.11"]}
    assert world.vips() == ["203.0.113.11", "203.0.113.30"]


def test_a_service_that_renumber_finds_no_room_for_stays_in_service(world):
    world.create(service("a"), service("b"))
    world.reconcile(pools=[MAIN])
    assert world.settle(pools="203.0.113.11", renumber=True).changes == ()
    assert "default/b holds it" in world.warnings("a")[-1]
    assert world.warnings("a")[-1].endswith("It stays on 203.0.113.10.")


def test_an_address_in_no_pool_and_with_no_rule_is_reserved_until_its_pool_is_back(world):
    empty = world.firewall.saved.copy()
    world.create(service("a"), service("b"))
    world.reconcile(pools=[MAIN])
    world.delete("a", force=True)
    world.firewall.restore(empty)
    world.settle(pools=[OTHER])
    assert (world.addresses(), world.claim("b"), world.forwards()) == ({"b": []}, "203.0.113.11", [])
    world.settle(pools=[MAIN])
    assert world.addresses() == {"b": ["203.0.113.11"]}


@pytest.mark.parametrize(
    "pool",
    [HOME, {"name": "home", "mode": "existing", "addresses": "203.0.113.3", "ports": 80}],
    ids=lambda p: p["mode"],
)
def test_a_pass_without_the_pool_opens_no_port_that_the_pool_refused(world, pool):
    world.create(at_home("web", 80))
    world.reconcile(pools=[pool])
    world.set_ports("web", 80, "1194/udp")
    for pools in ([pool], [OTHER]):
        assert "rule" not in {change.target.kind for change in world.settle(pools=pools).changes}
        assert any(each.startswith("PortRefused: 1194/udp") for each in world.warnings("web")[-3:])


def test_an_existing_pool_makes_rules_and_no_virtual_ip(world):
    carp = world.admin.add_vip("203.0.113.10/24", mode="carp")
    world.create(service("a"), service("b"))
    world.settle(pools=[MAIN | {"mode": "existing"}])
    assert world.forwards() == ["203.0.113.10 80/tcp", "203.0.113.11 80/tcp"]
    assert list(world.firewall.saved.vips) == [carp]


def test_services_on_the_interfaces_address_follow_it_with_no_write_to_the_firewall(world):
    world.create(at_home("web", 80), at_home("game", "27005/udp", namespace="team"))
    world.settle(pools=[HOME])
    assert (world.forwards(), world.vips()) == (["wanip 27005/udp", "wanip 80/tcp"], [])
    world.firewall.network.set_address("wan", "203.0.113.77/24")
    assert world.settle().changes == ()
    assert world.addresses() == {"web": ["203.0.113.77"], "team/game": ["203.0.113.77"]}


def test_an_interface_that_loses_its_address_keeps_its_rules(world):
    world.create(at_home("web", 80))
    world.reconcile(pools=[HOME])
    world.firewall.network.interfaces["wan"].addr4 = ""
    world.create(at_home("new", 443))
    assert world.settle().changes == ()
    assert world.addresses() == {"web": [], "new": []}
    for name in ("web", "new"):
        assert "wan has no IPv4 address" in world.warnings(name)[0]
        assert world.warnings(name)[0].endswith("Check its link.")


@pytest.mark.parametrize(
    ("port", "cause"),
    [("1194/udp", "1194/udp is refused"), ("443/udp", "443/udp is refused"), (80, "since default/web has it")],
)
def test_the_interfaces_address_gives_only_listed_and_free_ports(world, port, cause):
    world.create(at_home("web", 80), at_home("late", 443, port))
    world.settle(pools=[HOME])
    assert world.forwards() == ["wanip 80/tcp"]
    assert cause in world.warnings("late")[0]
    assert "Use another port" in world.warnings("late")[0]


def test_an_interface_pool_does_not_give_away_a_port_that_is_held_on_its_present_address(world):
    world.create(service("old", 80))
    world.reconcile(pools=[{"addresses": "203.0.113.3", "mode": "existing"}])
    world.firewall.network.set_address("wan", "203.0.113.3/24")
    world.create(at_home("new", 80))
    world.settle(pools=[HOME])
    assert world.forwards() == ["203.0.113.3 80/tcp"]
    assert "80/tcp is refused, since default/old has it" in world.warnings("new")[0]
