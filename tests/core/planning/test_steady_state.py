"""The slow interface overview is read only when a plan may depend on it. The random histories check the converse."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.errors import SiteNeededError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.plan import plan_pass
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.types import Snapshot
from opnsense_lab.manifests import node, service

DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}


def requests_of_a_pass(world):
    world.reset_counters()
    world.reconcile()
    return [path for _, path in world.firewall.requests]


@pytest.mark.parametrize(
    "options",
    [
        {},
        DUAL,
        {"loadBalancerIP": "203.0.113.77"},
        {"loadBalancerIP": "junk"},
        {"loadBalancerSourceRanges": ["junk"]},
        {"externalTrafficPolicy": "Local"},
        {"annotations": {"opnsense.org/pool": "default"}},
        {"annotations": {"opnsense.org/pool": "none-such"}},
        {"annotations": {"opnsense.org/sharing-key": "key"}},
    ],
    ids=str,
)
def test_a_quiet_pass_asks_the_firewall_four_things(world, options):
    world.admin.add_rule(port=25)
    world.create(service("web", **options), service("other", 443, **options))
    world.reconcile()
    assert len(requests_of_a_pass(world)) == 4


def test_fewer_ports_and_changed_nodes_need_no_overview(world):
    world.create(service("web", 80, 443))
    world.reconcile()
    world.set_ports("web", 80)
    world.create(node("node-1", "192.0.2.11", ready=False))
    assert not any("overview" in path for path in requests_of_a_pass(world))


def test_a_plan_that_lacks_the_overview_hands_nothing_out(world):
    settings = world.checked_settings()
    firewall = world.snapshot(settings).firewall
    world.create(service("web"))
    with pytest.raises(SiteNeededError):
        plan_pass(Snapshot(settings, world.snapshot(settings).cluster, firewall))


@pytest.mark.parametrize("port", [80, "9/sctp"], ids=["served", "unservable"])
def test_a_sharer_that_names_an_address_beside_an_interface_pool_can_be_planned(world, port):
    world.create(service("web", port, loadBalancerIP="203.0.113.10", annotations={"opnsense.org/sharing-key": "k"}))
    world.settle(pools=[{"addresses": "203.0.113.10"}, {"name": "home", "mode": "interface", "ports": 80}])
    assert world.summary.states["served"] == (port == 80)
