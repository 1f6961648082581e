"""A Service that is published and has a host name, on its way from another load balancer to us and back."""

import pytest

from support.old_balancer import OldBalancer
from support.publishing import LAN, TARGETS, WAN, published, routes, showing, theirs

OLD, NAME = "192.0.2.200", "web.home.example"
TAKING_OVER = {"pools": [LAN | {"addresses": TARGETS}, WAN], "default_class": True}
TO_THE_NODES = ["203.0.113.10 8080/tcp -> 192.0.2.11,192.0.2.12,192.0.2.13 30000"]


@pytest.fixture(autouse=True)
def _published(world):
    world.use_the_lan()
    world.create(theirs("web", annotations={"opnsense.org/hostnames": NAME}))
    world.settle(pools=[LAN, WAN])
    world.reset_counters()


def resolved(world):
    return list(world.firewall.unbound.resolve(NAME))


def test_a_takeover_keeps_both_addresses_and_does_not_restart_unbound(world):
    world.reconcile(**TAKING_OVER)
    assert (routes(world), resolved(world), world.firewall.unbound_restarts) == (TO_THE_NODES, [OLD], 0)


def test_its_name_and_its_published_rule_outlast_a_conflict_over_its_status(world):
    OldBalancer(world, web=[OLD])
    world.reconcile(**TAKING_OVER)
    world.reconcile()
    assert (routes(world), resolved(world), world.firewall.unbound_restarts) == (TO_THE_NODES, [OLD], 0)

    world.reset_counters()
    for _ in range(3):
        world.clock.sleep(300)
        world.reconcile()
    assert (world.firewall.saves, world.vips(), published(world)) == (0, ["203.0.113.10"], {"web": "203.0.113.10"})


def test_one_that_is_left_as_it_is_keeps_its_name_while_it_shows_that_address(world):
    world.edit("web", allocateLoadBalancerNodePorts=False, ports=[{"port": 8080, "protocol": "TCP"}])
    world.edit("web", annotations={"opnsense.org/hostnames": f"{NAME}, new.home.example"})
    world.settle(**TAKING_OVER)
    assert world.warnings("web")[-1].startswith("NotTakenOver")
    assert (resolved(world), len(world.firewall.applied.host_overrides)) == ([OLD], 1)

    world.services["web"]["status"] = showing("192.0.2.201")
    world.settle()
    assert world.firewall.applied.host_overrides == {}


def test_a_teardown_with_none_of_the_settings_leaves_nothing(world):
    world.settle(**TAKING_OVER)
    world.play("teardown", teardown_confirmed=True, pools=[LAN], default_class=None, hairpin=None, dns_domains=None)
    metadata = world.services["web"]["metadata"]
    assert not any(vars(world.firewall.applied).values())
    assert (metadata["finalizers"], len(metadata["annotations"])) == ([], 2)


def test_the_status_that_we_wrote_ourselves_is_no_target_once_it_is_given_up(world):
    world.settle(**TAKING_OVER)
    world.settle(default_class=False, pools=[LAN, WAN])
    assert (routes(world), resolved(world)) == ([], [])
    assert "shows no IP address" in world.warnings("web")[-1]
