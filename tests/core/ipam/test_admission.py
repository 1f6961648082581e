"""The settings bind a Service that holds an address as they bind a newcomer, and narrowing them opens nothing."""

import pytest

from opnsense_lab.manifests import service
from support.publishing import WAN as PUBLISHING
from support.publishing import routes, theirs

POOL, KEY = "opnsense.org/pool", "opnsense.org/sharing-key"
STATE = "kube-system/opnsense-org-opnsense-lb-state"
OFFICE = "198.51.100.0/24"
EDGE = {"name": "edge", "addresses": "203.0.113.10-203.0.113.11"}
SPARE = {"name": "spare", "addresses": "203.0.113.50-203.0.113.59"}
LAN = {"name": "lan", "interface": "lan", "addresses": "192.0.2.240-192.0.2.241"}
DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}


@pytest.mark.parametrize("memory", ["kept", "lost", "forbidden"])
def test_a_service_that_is_shut_out_closes_and_comes_back_on_its_address(world, memory):
    if memory == "forbidden":
        world.deny("GET", "-state")
    world.create(service("web", loadBalancerIP="203.0.113.11"))
    world.settle(pools=[EDGE, SPARE])
    world.edit("web", loadBalancerIP=None)
    plan = world.settle(pools=[EDGE | {"namespaces": "team"}, SPARE])
    if memory == "lost":
        del world.cluster.objects["Lease"][STATE]
    world.settle()
    assert (world.addresses(), world.rules(), world.claim("web")) == ({"web": []}, [], "203.0.113.11")
    assert world.warnings("web")[-1].startswith("NotAllowed: 203.0.113.11 is closed")
    assert "closed to namespace default" in plan.surprises[0].why
    world.settle(pools=[EDGE, SPARE])
    assert world.addresses() == {"web": ["203.0.113.11"]}


def test_closing_a_service_does_not_open_its_port_for_a_neighbour(world):
    world.create(service("a", 80), service("b", 81, namespace="team"))
    world.settle(pools=[EDGE | {"shared": True}])
    world.set_ports("team/b", 80, 81)
    world.settle()
    world.settle(pools=[EDGE | {"shared": True, "namespaces": "team"}])
    assert world.forwards() == ["203.0.113.10 81/tcp"]


def test_a_deleted_limit_is_lifted_and_that_is_a_surprise(world):
    world.create(service("db"))
    world.settle(pools=[EDGE | {"source_ranges": OFFICE}])
    [surprise] = world.settle(pools=[EDGE]).surprises
    assert (world.sources("db"), surprise.widens, OFFICE in surprise.why) == (["any"], True, True)


def test_what_a_service_does_itself_is_no_surprise(world):
    world.create(service("a", 80, 443, loadBalancerSourceRanges=["198.51.100.0/25"]), service("b"))
    world.settle(pools=[EDGE | {"source_ranges": OFFICE}])
    world.edit("a", loadBalancerSourceRanges=["0.0.0.0/1", "128.0.0.0/1"])
    world.set_ports("a", 80, 8080)
    world.delete("b")
    assert world.settle().surprises == ()


@pytest.mark.parametrize(
    "pools",
    [[SPARE], [EDGE | {"addresses": "203.0.113.11"}], [EDGE | {"interface": "wna"}, SPARE]],
    ids=["deleted", "shrunk", "out of use"],
)
@pytest.mark.parametrize("mode", ["alias", "existing"])
def test_an_address_that_its_pool_has_let_go_can_only_narrow(world, pools, mode):
    world.create(service("web", 443, 8443, loadBalancerSourceRanges=["198.51.0.0/16"]))
    world.settle(pools=[EDGE | {"ports": [443, 8443], "source_ranges": OFFICE, "mode": mode}])
    world.set_ports("web", 22, 443, 8443)
    world.settle()
    assert world.settle(pools=pools).changes == ()
    world.edit("web", loadBalancerSourceRanges=None)
    assert world.settle().changes == ()

    world.set_ports("web", 22, 443)
    world.edit("web", loadBalancerSourceRanges=["198.51.100.0/25", "10.0.0.0/8"])
    world.settle()
    assert (world.forwards(), world.sources("web")) == (["203.0.113.10 443/tcp"], ["198.51.100.0/25"])


def test_outside_the_pools_a_services_own_ranges_cannot_widen_either(world):
    world.create(service("db", loadBalancerSourceRanges=[OFFICE]))
    world.settle(pools=[EDGE])
    world.edit("db", loadBalancerSourceRanges=None)
    world.settle(pools=[SPARE])
    assert world.sources("db") == [OFFICE]


def test_a_published_node_never_gets_its_ssh_port_by_a_shrunk_pool(world):
    pool = PUBLISHING | {"ports": [443], "publish_targets": "192.0.2.11"}
    world.create(theirs("web", 443, at=["192.0.2.11"]))
    world.settle(pools=[pool])
    world.set_ports("web", 22, 443)
    world.settle()
    assert routes(world) == ["203.0.113.10 443/tcp -> 192.0.2.11 443"]
    world.settle(pools=[pool | {"addresses": "203.0.113.11"}])
    assert routes(world) == []


@pytest.mark.parametrize(
    ("first", "second", "served"),
    [
        (LAN, SPARE, 2),
        (LAN, SPARE | {"namespaces": "default"}, 2),
        (LAN | {"max_per_namespace": 1}, SPARE, 1),
        (LAN | {"interface": "lna"}, SPARE, 0),
        (LAN | {"namespaces": "defualt"}, SPARE, 0),
        (LAN | {"ports": [80]}, SPARE, 0),
        (LAN | {"service_selector": "tier=db"}, SPARE, 0),
        (LAN | {"namespaces": "team"}, SPARE | {"namespaces": "default"}, 3),
        (LAN, {"name": "dmz", "interface": "opt1", "addresses": "10.9.0.0/28"}, 2),
        (EDGE | {"source_ranges": OFFICE}, SPARE, 2),
        (EDGE | {"source_ranges": OFFICE}, SPARE | {"source_ranges": "198.51.0.0/16"}, 2),
        (EDGE | {"source_ranges": OFFICE}, SPARE | {"source_ranges": "198.51.100.0/25"}, 3),
        (EDGE, SPARE, 3),
    ],
)
def test_only_a_pool_that_is_no_wider_stands_in(world, first, second, served):
    world.create(*(service(f"db-{n}", 5432) for n in range(3)))
    world.settle(pools=[first, second])
    assert sum(map(bool, world.addresses().values())) == served


def test_an_outside_pool_after_an_inside_one_serves_a_service_that_asks_for_it(world):
    world.create(service("web", 8080, annotations={POOL: "spare"}))
    world.settle(pools=[LAN, SPARE])
    assert world.addresses() == {"web": ["203.0.113.50"]}


@pytest.mark.parametrize("policy", ["PreferDualStack", "RequireDualStack"])
def test_a_second_family_is_no_way_round_a_full_pool(world, policy):
    lan = LAN | {"addresses": ["192.0.2.240", "2001:db8:2::f0"]}
    dmz = {"name": "dmz", "interface": "opt1", "addresses": ["10.9.0.0/28", "2001:db8:9::10"]}
    world.create(service("a", 8080), service("b", 8080, **DUAL | {"ipFamilyPolicy": policy}))
    world.settle(pools=[lan, dmz])
    assert {rule["interface"] for rule in world.rules()} == {"lan"}


def lists_the_pool(namespace):
    spec = {"type": "ClusterIP", "loadBalancerClass": None, "externalIPs": ["203.0.113.10", "203.0.113.11"]}
    return service("squatter", namespace=namespace, **spec)


@pytest.mark.parametrize(
    ("pool", "address"),
    [
        ({"namespaces": "default"}, ["203.0.113.10"]),
        ({"max_per_namespace": 1}, ["203.0.113.11"]),
        ({"reservations": {"default/web": "203.0.113.11"}}, ["203.0.113.11"]),
        ({}, []),
    ],
)
def test_external_ips_block_no_more_than_a_request_could_get(world, pool, address):
    world.create(lists_the_pool("team"), service("web"))
    world.settle(pools=[EDGE | pool])
    assert world.addresses()["web"] == address


@pytest.mark.parametrize("spare", [[], [SPARE]], ids=["pending", "served"])
def test_a_service_that_comes_back_is_told_who_has_its_address(world, spare):
    world.create(service("web"))
    world.settle(pools=[EDGE | {"addresses": "203.0.113.10"}, *spare])
    world.delete("web")
    world.settle()
    world.create(service("other", loadBalancerIP="203.0.113.10"))
    world.settle()
    world.create(service("web"))
    world.settle()
    assert "AddressLost: It had 203.0.113.10 before, and default/other holds that now" in world.warnings("web")[-1]


def logs(world):
    return {rule["destination.port"]: rule["log"] for rule in world.rules()}


def test_a_pools_log_reaches_the_forwards_that_it_has(world):
    world.create(service("web", 80, 443))
    world.settle(pools=[EDGE])
    world.settle(pools=[EDGE | {"log": True}])
    assert logs(world) == {"80": "1", "443": "1"}
    world.settle(pools=[EDGE])
    assert logs(world) == {"80": "0", "443": "0"}


def test_without_it_log_is_the_administrators(world):
    world.create(service("web", 80))
    world.settle(pools=[EDGE])
    world.admin.edit(*world.firewall.saved.rules, {"log": "1"})
    world.edit("web", sessionAffinity="ClientIP")
    world.settle(pools=[EDGE, SPARE])
    assert logs(world) == {"80": "1"}


def test_names_go_with_their_domain_even_if_the_service_and_the_state_lease_went_too(world):
    world.use_the_lan()
    world.create(service("web", annotations={"opnsense.org/hostnames": "web.home.example"}))
    world.settle()
    world.delete("web")
    del world.cluster.objects["Lease"][STATE]
    world.settle(dns_domains=None, hairpin=None)
    assert (world.firewall.applied.host_overrides, world.firewall.applied.source_nat) == ({}, {})
