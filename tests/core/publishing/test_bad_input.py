"""Bad input opens nothing, is explained, and leaves the Service's other frontends working."""

import pytest

from support.memory_cluster import status
from support.publishing import (
    BACKUP,
    CLAIM,
    LAN,
    PORTS,
    PUBLISH,
    SHOWN,
    UNSET,
    WAN,
    ours,
    published,
    routes,
    showing,
    theirs,
)
from support.scene import on

WHOLE_LAN = {"publish_targets": "192.0.2.0/24"}


@pytest.fixture(autouse=True)
def _no_hairpin(world):
    world.settings["hairpin"] = False


def the_warning(world, name="web"):
    [warning] = world.warnings(name)
    return warning


@pytest.mark.parametrize(
    ("pool", "told"),
    [
        (UNSET, 'PublishRefused: Pool "wan" does not allow publishing. Have publish: true set on a pool, or name one '),
        (WAN | {"publish": False}, 'Pool "wan" does not allow publishing.'),
        (WAN | {"name": "public"}, 'Pool "wan" does not exist. Have publish: true set on a pool, or name one that has'),
        (WAN | {"namespaces": "team"}, 'Publishing in pool "wan": Pool "wan" is closed to namespace default.'),
        (WAN | {"ports": 8443}, "list them in opnsense.org/publish-ports."),
        (WAN | {"max_per_namespace": 0}, "have max_per_namespace raised"),
        (WAN | {"source_ranges": "2001:db8::/32"}, "have no IPv4 range"),
        (WAN | {"interface": "opt9"}, 'the firewall has no interface "opt9"'),
    ],
    ids=["no key", "false", "no pool", "namespaces", "ports", "quota", "source_ranges", "interface"],
)
@pytest.mark.parametrize("make", [ours, theirs])
def test_a_pool_that_refuses_leaves_the_other_frontends_working(world, make, pool, told):
    world.create(make("web", annotations={PUBLISH: "wan,backup"}))
    world.settle(pools=[LAN, pool, BACKUP | WHOLE_LAN], ready_condition=True)
    assert world.forwards() == ["192.0.2.240 8080/tcp"] * (make is ours) + ["opt1ip 8080/tcp"]
    assert told in the_warning(world)
    conditions = world.services["web"]["status"].get("conditions", ())
    assert [each["status"] for each in conditions] == ["True"] * (make is ours)


@pytest.mark.parametrize(
    ("target", "pool", "told"),
    [
        ("192.0.2.99", WAN, "is outside the pool's publish_targets"),
        ("192.0.2.200", UNSET | {"publish": True}, "is outside the pool's publish_targets"),
        ("192.0.2.1", WAN | WHOLE_LAN | {"ports": 8080}, "is the firewall's own"),
        ("192.0.2.3", WAN | WHOLE_LAN, "is the firewall's own"),
        ("192.0.2.245", WAN | WHOLE_LAN, "lies in one of our own pools"),
        ("192.0.2.11", WAN | WHOLE_LAN, "is a node's address"),
    ],
)
@pytest.mark.parametrize("was_published", [False, True])
def test_a_status_cannot_steer_a_forward_to(world, target, pool, told, was_published):
    world.admin.add_vip("192.0.2.3/24", "lan", "carp")
    world.create(theirs("web", at=["192.0.2.219"]))
    if was_published:
        world.settle(pools=[LAN, WAN])
    world.services["web"]["status"] = showing(target)
    world.settle(pools=[LAN, pool])
    assert (world.rules(), published(world)) == ([], {})
    assert f"its status shows {target}, which {told}" in the_warning(world)


def test_the_nodes_that_k3s_shows_are_targets_where_the_pool_lists_ports(world):
    world.create(theirs("web", at=["192.0.2.11", "192.0.2.12", "192.0.2.1"]))
    world.settle(pools=[WAN | WHOLE_LAN | {"ports": 8080}])
    world.set_ports("web", 8080, 22)
    world.settle()
    assert routes(world) == ["203.0.113.10 8080/tcp -> 192.0.2.11,192.0.2.12 8080"]


@pytest.mark.parametrize(
    ("annotations", "told"),
    [
        ({PORTS: "7000"}, '"7000" in opnsense.org/publish-ports matches no port'),
        ({PORTS: " "}, "opnsense.org/publish-ports has no entry"),
        ({"opnsense.org/publish-port": "8443"}, "Write opnsense.org/publish-ports, or remove it"),
        ({PUBLISH: "", "opnsense.org/publsh": "wan"}, "Write opnsense.org/publish, or remove it"),
        ({PUBLISH: "{{7*7}}"}, 'Pool "{{7*7}}" does not exist'),
    ],
    ids=str,
)
@pytest.mark.parametrize("make", [ours, theirs])
def test_an_annotation_that_is_not_understood_closes_only_what_is_published(world, make, annotations, told):
    world.create(make("web", 8080, 8443))
    world.settle(pools=[LAN, WAN])
    world.edit("web", annotations=annotations)
    world.settle()
    assert (routes(world), len(world.rules()), told in the_warning(world)) == ([], 2 * (make is ours), True)


def test_a_source_restriction_that_cannot_be_honoured_closes_another_balancers_service(world):
    world.create(theirs("web", annotations={"service.beta.kubernetes.io/azure-allowed-ip-ranges": "10.0.0.0/8"}))
    world.settle(pools=[WAN])
    assert (world.rules(), the_warning(world).partition(":")[0]) == ([], "SourceRangesRefused")


def test_more_pools_than_the_limit_gain_nothing_and_lose_nothing(world):
    more = [WAN | {"name": name, "addresses": f"203.0.113.{n}"} for n, name in enumerate("abcd", start=50)]
    world.create(theirs("web"))
    world.settle(pools=[WAN, *more])
    world.edit("web", annotations={PUBLISH: "a,b,c,d,wan"})
    world.settle()
    assert world.forwards() == ["203.0.113.10 8080/tcp"]
    assert "names 5 pools, more than the limit of 4" in the_warning(world)
    world.edit("web", annotations={PUBLISH: "a,b,c,wan,wan"})
    world.settle()
    assert len(world.forwards()) == 4
    claim = world.services["web"]["metadata"]["annotations"][CLAIM]
    world.edit("web", annotations={PUBLISH: "a,b,c,d,wan", CLAIM: f"{claim},203.0.113.53@d"})
    assert world.settle().changes == ()


@pytest.mark.parametrize("forged", ["192.0.2.245@wan", "192.0.2.245@lan", "203.0.113.10@wan", "203.0.113.99@wan"])
def test_annotations_that_a_tenant_writes_get_no_more_than_a_request(world, forged):
    world.create(theirs("forger", at=["192.0.2.201"], annotations={PUBLISH: ""}), theirs("web"))
    world.settle(pools=[LAN, WAN])
    metadata = world.services["forger"]["metadata"]
    claim = f"uid={metadata['uid']} addresses={forged}"
    world.edit("forger", annotations={PUBLISH: "wan,lan", CLAIM: claim, SHOWN: forged.partition("@")[0]})
    world.settle()
    assert published(world) == {"forger": "203.0.113.11", "web": "203.0.113.10"}


def test_nothing_is_published_before_it_is_claimed(world):
    world.create(theirs("web"), theirs("other", at=["192.0.2.201"]))
    world.cluster.intercept = on("/services/web", lambda *_: status(403, "A policy denies it"))
    world.attempt(pools=[WAN])
    assert (world.forwards(), the_warning(world).partition(":")[0]) == (["203.0.113.11 8080/tcp"], "ClaimFailed")


@pytest.mark.parametrize("endpoint", ["alias/set", "d_nat/set"])
def test_a_forward_that_cannot_follow_its_target_is_closed(world, endpoint):
    world.create(theirs("web"))
    world.settle(pools=[WAN])
    world.services["web"]["status"] = showing("192.0.2.201")
    world.firewall.refuse(endpoint, "default/web")
    world.attempt()
    assert (world.rules(), published(world)) == ([], {})
    world.firewall.behave()
    world.settle()
    assert routes(world) == ["203.0.113.10 8080/tcp -> 192.0.2.201 8080"]


def test_a_published_rule_that_the_firewall_refuses_is_not_shown_and_costs_no_other_address(world):
    world.create(ours("web", annotations={PUBLISH: "wan,backup"}))
    world.firewall.refuse("d_nat/set", "@wan")
    world.attempt(pools=[LAN, WAN, BACKUP])
    assert (world.addresses(), published(world)) == ({"web": ["192.0.2.240"]}, {"web": "198.51.100.1"})


def test_no_other_pool_is_suggested_if_none_may_publish(world):
    world.create(ours("web"))
    world.settle(pools=[LAN, UNSET])
    assert world.warnings("web")[0].endswith("does not allow publishing. Have publish: true set on a pool.")
