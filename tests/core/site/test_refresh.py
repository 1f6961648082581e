"""How the site and a key's privileges are remembered, and when they are read again."""

import random
from contextlib import contextmanager

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state import State
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state_format import (
    from_annotations,
    to_annotations,
)
from opnsense_lab.manifests import service
from opnsense_lab.simulator import FOUR_PRIVILEGES, SOURCE_NAT, User
from opnsense_lab.simulator.access import FIREWALL_STATISTICS, PF_TABLES, SHOW_STATES
from support.pf import asked
from support.sites import next_interval, reasons, world_on

SITE = "opnsense.org/site"


@pytest.fixture
def world():
    world = world_on("vlans", hairpin=False)
    world.create(service("web", 8080))
    return world


def annotations(world, lease):
    return world.cluster.objects["Lease"][f"kube-system/opnsense-org-opnsense-lb-{lease}"]["metadata"]["annotations"]


@contextmanager
def as_user(world, key, *privileges):
    """The transport always presents one key, so that one's user stands in."""
    before = world.firewall.users["key"]
    world.firewall.users["key"] = User("key", "secret", FOUR_PRIVILEGES.union(privileges))
    world.settings["api_key"] = key
    yield
    world.firewall.users["key"], world.settings["api_key"] = before, "key"


def test_a_quiet_pass_makes_four_requests_and_a_refresh_writes_only_the_lock(world):
    world.settle()
    for _ in range(2):
        assert len(world.firewall.requests) == 4
        next_interval(world)
        with world.nothing_written():
            world.reconcile()
        assert len(asked(world, "interfaces_info")) == 1
        world.clock.sleep(world.checked_settings().interval - 1)
        world.reset_counters()
        world.reconcile()


@pytest.mark.parametrize("mode", ["automatic", "hybrid"])
def test_the_outbound_mode_is_asked_for_at_most_once_a_refresh(mode):
    world = world_on("home", "26.1.11")
    world.admin.set_outbound_mode(mode)
    world.create(service("web", 8080))
    world.reconcile()
    assert len(asked(world, "source_nat/get")) == 1
    world.reset_counters()
    next_interval(world)
    for _ in range(3):
        world.reconcile()
    assert len(asked(world, "source_nat/get")) == (mode == "automatic")


def test_a_missing_privilege_is_asked_for_again_at_the_interval(world):
    world.admin.set_outbound_mode("hybrid")
    world.settle()
    world.firewall.allow(SOURCE_NAT)
    world.settle()
    assert (asked(world, "source_nat"), reasons(world)) == ([], ["HairpinOff"])
    next_interval(world)
    world.settle()
    assert (len(world.firewall.applied.source_nat), reasons(world)) == (1, [])


def test_it_is_remembered_for_that_key_alone_and_the_weaker_key_undoes_nothing(world):
    world.admin.set_outbound_mode("hybrid")
    world.settle()
    with as_user(world, "strong", SOURCE_NAT, PF_TABLES, SHOW_STATES, FIREWALL_STATISTICS):
        world.settle()
    assert world.firewall.trace("lan", "192.0.2.99", "192.0.2.200", 8080).translated
    for _ in range(2):
        with world.nothing_written():
            world.reconcile()
        next_interval(world)


def test_a_port_that_changes_keeps_its_hairpin_under_the_weaker_key(world):
    world.admin.set_outbound_mode("hybrid")
    with as_user(world, "strong", SOURCE_NAT):
        world.settle()
    world.set_ports("web", 9090)
    world.settle()
    assert world.firewall.trace("lan", "192.0.2.99", "192.0.2.200", 9090).translated


def test_the_site_comes_back_from_the_state(world):
    world.admin.add_route("10.1.0.0/16", "192.0.2.8")
    world.admin.add_vip("10.5.0.1/24", "lan")
    world.admin.set_link("opt2", False)
    world.firewall.network.interfaces["opt1"].enabled = False
    world.settle()
    world.admin.change_prefix("lan", "2001:db8:7::1/64")
    next_interval(world)
    site = world.snapshot(world.checked_settings()).firewall.site
    assert all((site["lan"].lost_prefixes, site["lan"].routes, site["lan"].others, site["lan"].gateways))
    assert from_annotations(to_annotations(State(site=site), "pass")).site == site


@pytest.mark.parametrize("seed", range(12))
def test_a_damaged_site_changes_nothing_on_the_firewall_and_is_replaced(world, seed):
    world.settle()
    whole, chance = annotations(world, "state")[SITE], random.Random(seed)
    cut = chance.randrange(len(whole))
    damaged = whole[:cut] + chance.choice(["", "\n\n", "=,/ ", "\0"]) + whole[cut + chance.choice([1, 30, 9999]) :]
    annotations(world, "state")[SITE] = damaged
    assert (world.reconcile().changes, annotations(world, "state")[SITE]) == ((), whole)


@pytest.mark.parametrize("text", ["", "{", "[1]", '[{"key": 1}]', "[" * 9999], ids=lambda text: text[:12])
def test_damaged_times_of_refreshes_cause_one(world, text):
    world.settle()
    annotations(world, "lock")["opnsense.org/refreshed"] = text
    with world.nothing_written():
        world.reconcile()
    assert len(asked(world, "interfaces_info")) == 1
