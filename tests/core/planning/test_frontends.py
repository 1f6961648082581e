"""A Service's frontends are allocated, shown and paired each on its own."""

from dataclasses import replace

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.model.exposure import FrontendKey
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.planning import plan as planner
from opnsense_lab.manifests import service


@pytest.fixture
def plan_with_a_second_frontend(world, monkeypatch):
    """Plans `web` as if it also asked for a frontend from the pool `outside`, with these objects on the firewall."""
    world.create(service("web"))
    world.settings["pools"] = [
        {"name": "inside", "addresses": "192.0.2.240", "interface": "lan"},
        {"name": "outside", "addresses": "203.0.113.10-203.0.113.20", "auto_assign": False},
    ]
    settings, read_requests = world.checked_settings(), planner.read_requests
    snapshot = world.snapshot(settings)

    def with_a_second(*arguments):
        [first] = read_requests(*arguments)
        return [first, replace(first, key=FrontendKey("default/web", "outside"), pool="outside")]

    monkeypatch.setattr(planner, "read_requests", with_a_second)
    return lambda *ours: planner.make_plan(settings, replace(snapshot, firewall=replace(snapshot.firewall, ours=ours)))


def forwards(plan):
    return [change for change in plan.changes if change.target.kind == "rule"]


def test_each_gets_an_address_of_the_same_family_and_only_the_primary_is_shown(plan_with_a_second_frontend):
    plan = plan_with_a_second_frontend()
    made = [(each.target.frontend_name, str(each.target.frontend)) for each in forwards(plan)]
    assert made == [("", "192.0.2.240"), ("outside", "203.0.113.10")]
    [web] = plan.services
    assert (list(map(str, web.addresses)), web.claim.split()[1]) == (["192.0.2.240"], "addresses=192.0.2.240")


def test_the_forward_of_one_is_neither_restored_as_the_others_address_nor_reused_for_it(plan_with_a_second_frontend):
    _, outside = forwards(plan_with_a_second_frontend())
    moved = replace(outside.target, frontend=outside.target.frontend + 5, uuid="stored")
    plan = plan_with_a_second_frontend(moved)
    assert [(each.action, str(each.target.frontend)) for each in forwards(plan)] == [("create", "192.0.2.240")]
    assert list(map(str, plan.services[0].addresses)) == ["192.0.2.240"]
