"""A kind in the phase "guards" fails closed. No kind is there yet, so source NAT stands in for one."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds.source_nat import SourceNat
from opnsense_lab.manifests import service
from support.pf import asked

DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}
POOLS = ["203.0.113.10-203.0.113.20", "2001:db8:1::10"]


@pytest.fixture
def world(world, monkeypatch):
    monkeypatch.setattr(SourceNat, "phase", "guards")
    world.use_the_lan()
    world.settings["pools"] = POOLS
    world.create(service("web"))
    return world


def comes_before(world, first, second):
    paths = asked(world, "/")
    return paths.index(asked(world, first)[0]) < paths.index(asked(world, second)[0])


def test_it_is_applied_before_a_forward_is_saved(world):
    world.reconcile()
    assert comes_before(world, "source_nat/apply", "d_nat/set")
    assert world.settle().changes == ()


def test_it_is_deleted_after_the_forwards_are_out_of_force(world):
    world.settle()
    world.delete("web")
    world.reconcile()
    assert comes_before(world, "d_nat/apply", "source_nat/del_rule")
    assert world.firewall.applied.source_nat == {}


def test_it_stays_while_a_forward_cannot_be_deleted(world):
    world.settle()
    world.delete("web")
    world.firewall.refuse("d_nat/del_rule")
    world.attempt()
    assert (len(world.forwards()), len(world.firewall.saved.source_nat)) == (1, 1)


@pytest.mark.parametrize("endpoint", ["source_nat/search_rule", "source_nat/add_rule", "source_nat/apply"])
def test_while_its_endpoint_fails_each_pass_fails_and_no_forward_is_saved(world, endpoint):
    world.firewall.fail(endpoint)
    for _ in range(2):
        world.attempt()
        assert "source_nat" in world.summary.failure.message
        assert (world.firewall.saved.rules, world.addresses()) == ({}, {"web": []})

    world.firewall.behave()
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.10"]}


def test_a_refusal_holds_up_only_the_services_that_need_that_guard(world):
    world.create(service("dual", **DUAL))
    world.firewall.refuse("source_nat/add_rule", "inet6")
    world.attempt()
    assert (world.rules("dual"), len(world.rules("web")), world.addresses()["dual"]) == ([], 1, [])


@pytest.mark.parametrize(("way", "endpoint"), [("refuse", "source_nat/add_rule"), ("fail", "source_nat/apply")])
def test_a_served_service_whose_guard_cannot_be_put_back_is_closed(world, way, endpoint):
    world.settle()
    world.admin.delete(*world.firewall.saved.source_nat)
    getattr(world.firewall, way)(endpoint)
    world.attempt()
    assert (world.forwards(), world.addresses()) == ([], {"web": []})


def test_a_guard_that_lacks_only_a_new_mark_closes_nothing(world):
    world.settle()
    world.firewall.refuse("source_nat/set_rule")
    _, outcome = world.attempt(name="renamed")
    assert ([refusal.change.target.kind for refusal in outcome.refused], len(world.forwards())) == (["snat"], 1)
