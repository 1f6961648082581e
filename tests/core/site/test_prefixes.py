"""An IPv6 prefix that changes."""

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import UNBOUND
from support.publishing import routes, showing, theirs
from support.sites import connects, next_interval, reasons, world_on

OLD, NEW = "2001:db8:2::", "2001:db8:7::"
SIX = {"ipFamilies": ["IPv6"]}
POOL = {"name": "lan", "interface": "lan", "addresses": "::100-::1ff"}
NAME = "web.home.example"


@pytest.fixture
def world():
    world = world_on("home")
    world.firewall.allow(UNBOUND)
    world.settings |= {"pools": [POOL], "dns_domains": ["home.example"]}
    world.create(service("web", 8080, annotations={"opnsense.org/hostnames": NAME}, **SIX))
    return world


def renumber(world, prefix, keep_old=False):
    world.admin.change_prefix("lan", f"{prefix}1/64", keep_old)
    world.create(*(node(f"node-{n}", f"192.0.2.1{n}", f"{prefix}1{n}") for n in (1, 2, 3)))


def assert_served(world, prefix, **parts):
    assert world.addresses() == {name: [prefix + part] for name, part in parts.items()}
    assert world.vips() == sorted({prefix + part for part in parts.values()})
    assert world.firewall.unbound.resolve(NAME) == {prefix + parts["web"]}
    assert connects(world.firewall, "lan", f"{prefix}99", prefix + parts["web"])


def assert_withdrawn(world):
    assert (world.addresses()["web"], world.vips(), world.forwards()) == ([], [], [])
    assert (world.firewall.unbound.resolve(NAME), "PrefixLost" in reasons(world)) == (set(), True)


def test_each_service_follows_in_one_pass_and_keeps_its_host_part(world):
    world.create(service("gone", 8080, **SIX), service("asks", 8080, loadBalancerIP="::150", **SIX))
    world.create(service("last", 8080, **SIX))
    world.settle()
    world.delete("gone")
    world.settle()
    parts = {name: address.removeprefix(OLD) for name, [address] in world.addresses().items()}
    for prefix in (NEW, OLD, "2001:db8:8::"):
        renumber(world, prefix)
        world.settle()
        assert_served(world, prefix, **parts)
    assert parts["asks"] == "150"


def test_side_by_side_a_holder_stays_and_a_newcomer_gets_the_new_prefix(world):
    world.settle()
    renumber(world, NEW, keep_old=True)
    world.create(service("new", 8080, **SIX))
    world.settle()
    [address] = world.addresses()["new"]
    assert (world.addresses()["web"], address.startswith(NEW)) == ([f"{OLD}100"], True)

    renumber(world, NEW)
    world.settle()
    assert_served(world, NEW, web="100", new=address.removeprefix(NEW))


@pytest.mark.parametrize("prefix", [OLD, NEW])
def test_with_no_prefix_for_a_while_it_is_withdrawn_and_comes_back(world, prefix):
    world.settle()
    world.admin.change_prefix("lan", "")
    world.create(service("new", 8080, **SIX))
    world.settle()
    assert_withdrawn(world)
    assert world.addresses()["new"] == []

    renumber(world, prefix)
    world.settle()
    assert_served(world, prefix, web="100", new="101")


def test_sharers_and_reservations_follow(world):
    key = {"opnsense.org/sharing-key": "k"}
    world.edit("web", annotations=key)
    world.create(service("partner", 8081, annotations=key, **SIX), service("kept", 8080, **SIX))
    world.settle(pools=[POOL | {"reservations": {"default/kept": "::1aa"}}])
    renumber(world, NEW)
    world.settle()
    assert_served(world, NEW, web="100", partner="100", kept="1aa")


def test_a_pool_of_whole_addresses_is_withdrawn_at_the_refresh_and_gives_no_more(world):
    world.settle(pools=f"{OLD}100-{OLD}1ff")
    renumber(world, NEW)
    next_interval(world)
    world.create(service("new", 8080, **SIX))
    world.settle()
    assert_withdrawn(world)
    assert (world.addresses()["new"], "::100-::1ff" in str(world.warnings("web"))) == ([], True)


def test_published_targets_follow(world):
    world.delete("web")
    world.create(theirs("other", at=[f"{OLD}200"], **SIX))
    pool = {"name": "wan", "addresses": "2001:db8:1::10", "publish": True, "publish_targets": "::200-::219"}
    world.settle(pools=[pool])
    renumber(world, NEW)
    world.settle()
    assert routes(world) == []

    world.services["other"]["status"] |= showing(f"{NEW}200")
    world.settle()
    assert routes(world) == [f"2001:db8:1::10 8080/tcp -> {NEW}200 8080"]


@pytest.mark.parametrize("is_first", [True, False], ids=["alias first", "service first"])
def test_our_address_never_stays_in_the_administrators_dynamic_alias(world, is_first):
    if not is_first:
        world.settle()
    world.admin.add_alias("hosts", "::11", "dynipv6host", interface="lan")
    world.settle()
    assert world.admin.members_of("hosts") == {f"{OLD}11"}

    renumber(world, NEW)
    world.settle()
    assert world.admin.members_of("hosts") == {f"{NEW}11"}
    assert_served(world, NEW, web="100")
