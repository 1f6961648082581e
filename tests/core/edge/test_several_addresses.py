"""Several addresses of one family in one status, and the address that external-dns is given."""

import pytest

from opnsense_lab.manifests import service
from support.tracing import reaches

POOL, ADDRESSES, TARGET = "opnsense.org/pool", "opnsense.org/addresses", "opnsense.org/dns-target"
FIRST, SECOND = "203.0.113.10", "198.18.2.10"
TARGETS = ("external-dns.alpha.kubernetes.io/target", "external-dns.kubernetes.io/target")


@pytest.fixture
def world(world):
    world.admin.add_interface("opt2", "WAN2", "198.18.2.2/24", gateways=["198.18.2.1"])
    world.settings["pools"] = [
        {"name": "one", "addresses": "203.0.113.10-203.0.113.20, 2001:db8:1::10-2001:db8:1::20"},
        {"name": "two", "addresses": "198.18.2.10-198.18.2.20", "auto_assign": False},
    ]
    return world


@pytest.mark.parametrize(
    ("annotations", "addresses"),
    [
        ({POOL: "one, two"}, [FIRST, SECOND]),
        ({POOL: "Two One two"}, [SECOND, FIRST]),
        ({ADDRESSES: "203.0.113.15, 203.0.113.12, 198.18.2.11"}, ["203.0.113.15", "203.0.113.12", "198.18.2.11"]),
        ({POOL: "one, two", ADDRESSES: "198.18.2.11"}, [FIRST, "198.18.2.11"]),
    ],
)
def test_each_is_served_and_shown(world, annotations, addresses):
    world.create(service("web", annotations=annotations))
    world.settle()
    assert (world.addresses()["web"], world.warnings("web")) == (addresses, [])
    assert all(reaches(world, address, 80, on="wan" if address.startswith("203") else "opt2") for address in addresses)
    world.delete("web")
    world.settle()
    assert (world.forwards(), world.vips()) == ([], [])


def test_a_further_frontend_takes_only_the_families_that_it_is_asked_for(world):
    dual = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "RequireDualStack"}
    world.create(service("web", annotations={POOL: "one, two"}, **dual))
    world.settle()
    assert (world.addresses()["web"], world.warnings("web")) == ([FIRST, "2001:db8:1::10", SECOND], [])


@pytest.mark.parametrize(
    ("annotations", "addresses"),
    [
        ({POOL: "two, one"}, ["198.18.2.11", "203.0.113.11"]),
        ({POOL: "two"}, ["198.18.2.11"]),
        ({POOL: None}, ["203.0.113.11"]),
        ({POOL: None, ADDRESSES: "198.18.2.11, 203.0.113.11"}, ["198.18.2.11", "203.0.113.11"]),
        ({POOL: "one, tow"}, ["203.0.113.11", "198.18.2.11"]),
        ({ADDRESSES: "nonsense"}, ["203.0.113.11", "198.18.2.11"]),
        ({POOL: "a, b, c, d, e"}, ["203.0.113.11", "198.18.2.11"]),
    ],
)
def test_an_edit_of_the_list_moves_no_address(world, annotations, addresses):
    world.create(service("early", annotations={POOL: "one, two"}), service("web", annotations={POOL: "one, two"}))
    world.settle()
    world.delete("early")
    world.settle()
    world.edit("web", annotations=annotations)
    world.settle()
    assert world.addresses()["web"] == addresses
    assert world.forwards() == sorted(f"{address} 80/tcp" for address in addresses)


def test_a_pool_that_is_put_first_later_takes_nothing_away(world):
    world.create(service("web"))
    world.settle()
    world.edit("web", annotations={POOL: "two, one"})
    world.settle()
    assert world.addresses()["web"] == [SECOND, FIRST]


def test_both_outlast_an_outage_and_a_restore(world):
    world.create(service("web", annotations={ADDRESSES: "203.0.113.15, 203.0.113.12"}))
    world.settle()
    with world.outage():
        world.attempt()
    for uuid in list(world.firewall.saved.rules):
        world.admin.delete(uuid)
    world.create(service("a", annotations={ADDRESSES: "203.0.113.12"}))
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.15", "203.0.113.12"], "a": []}


def test_each_counts_against_the_quota(world):
    world.settings["pools"][0]["max_per_namespace"] = 2
    world.create(service("web", annotations={ADDRESSES: "203.0.113.11, 203.0.113.12, 203.0.113.13"}))
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.11", "203.0.113.12"]
    assert "no more than 2" in world.warnings("web")[0]


def test_one_that_the_firewall_refuses_is_not_shown(world):
    world.firewall.refuse("d_nat/set", naming=SECOND)
    world.create(service("web", annotations={POOL: "one, two"}))
    world.attempt()
    assert world.addresses()["web"] == [FIRST]


def test_an_address_without_a_link_leaves_the_status_while_another_remains(world):
    world.create(service("web", annotations={POOL: "one, two"}))
    world.settle()
    for interface, is_up, shown in (("wan", False, [SECOND]), ("opt2", False, [FIRST, SECOND]), ("wan", True, [FIRST])):
        world.admin.set_link(interface, is_up)
        world.clock.sleep(60)
        assert world.settle().changes == ()
        assert world.addresses()["web"] == shown


@pytest.fixture
def published(world):
    world.create(
        service("web", loadBalancerClass="metallb", annotations={"opnsense.org/publish": "wan", TARGET: "wan"})
    )
    world.write_status("web", "192.0.2.240")
    world.settle(
        pools=[{"name": "wan", "mode": "interface", "ports": [80], "publish": True, "publish_targets": "192.0.2.240"}]
    )
    return world


def targets(world):
    return [world.services["web"]["metadata"]["annotations"].get(name) for name in TARGETS]


def test_the_dns_target_follows_the_wans_address(published):
    assert targets(published) == ["203.0.113.2"] * 2
    published.firewall.network.set_address("wan", "203.0.113.77/24")
    published.settle()
    assert targets(published) == ["203.0.113.77"] * 2


def test_the_dns_target_stays_while_the_wan_has_no_address_or_the_firewall_is_away(published):
    with published.outage():
        published.attempt()
    published.firewall.network.interfaces["wan"].addr4 = ""
    published.settle()
    assert targets(published) == ["203.0.113.2"] * 2


@pytest.mark.parametrize("removed", [TARGET, "opnsense.org/publish", "teardown"])
def test_the_dns_target_goes_with_its_request(published, removed):
    if removed == "teardown":
        published.play("teardown", teardown_confirmed=True)
    else:
        published.edit("web", annotations={removed: None})
        published.settle()
    assert [name for name in published.services["web"]["metadata"]["annotations"] if "target" in name] in ([], [TARGET])


def test_a_dns_target_of_someone_elses_is_left_alone(published):
    published.edit("web", annotations={TARGETS[0]: "cdn.example.org"})
    published.settle()
    assert targets(published) == ["cdn.example.org", None]
    assert "someone else has set its target" in published.warnings("web")[-1]
    published.play("teardown", teardown_confirmed=True)
    assert targets(published) == ["cdn.example.org", None]


def test_the_dns_target_stays_while_the_service_is_closed_and_keeps_its_address(published):
    published.edit("web", annotations={"opnsense.org/allow-from": "Missing"})
    published.settle()
    assert (published.forwards(), targets(published)) == ([], ["203.0.113.2"] * 2)
    assert "Publish it there" not in "".join(published.warnings("web"))
    published.firewall.network.set_address("wan", "203.0.113.77/24")
    published.clock.sleep(60)
    published.settle()
    assert targets(published) == [None, None]
