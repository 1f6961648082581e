"""What holds for every kind of firewall object. A new kind is tested here as soon as it is registered."""

import pickle

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds.registry import (
    AUTO_PRIVILEGES,
    KINDS,
    kinds_in_order,
)
from opnsense_lab.manifests import service
from opnsense_lab.simulator import FOUR_PRIVILEGES, User
from support.scene import FINALIZER, on

DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


ALWAYS_ON = pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if not kind.setting], indirect=True)
OPTIONAL = pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.setting], indirect=True)
EXTRA = pytest.mark.parametrize("kind", [name for name, kind in KINDS.items() if kind.phase == "extras"], indirect=True)


@pytest.fixture
def api(kind):
    return kind.api


@pytest.fixture
def world(world, kind):
    """`web` needs an object of every kind, and has not been served yet. For a guard, it is published too."""
    names = {"opnsense.org/hostnames": "web.home.example"}
    if kind.phase == "guards":
        names["opnsense.org/publish"] = "own"
        own = {"name": "own", "mode": "interface", "ports": [80], "publish": True}
        world.settings["pools"] = [{"name": "default", "addresses": world.settings["pools"]}, own]
    world.create(service("web", loadBalancerSourceRanges=["198.51.100.0/24"], annotations=names))
    world.use_the_lan()
    return world


def stored(world, kind):
    found = world.snapshot(world.checked_settings()).firewall.of(kind)
    return sorted(found, key=str)


def rows(world, kind):
    return {row["uuid"]: row for row in world.listing().rows[kind.kind]}


def take_over(world, resource):
    [field] = [name for name, value in resource.encode().items() if value == resource.description]
    world.admin.edit(resource.uuid, {field: "mine now"})
    return rows(world, type(resource))[resource.uuid]


def test_it_is_read_back_as_it_was_desired_and_survives_being_passed_between_tasks(world, kind):
    created = [change for change in world.settle().changes if type(change.target) is kind]
    assert stored(world, kind) == [change.target for change in created] != []
    assert pickle.loads(pickle.dumps(created)) == created


def test_it_refers_only_to_kinds_that_are_saved_before_it(world, kind):
    world.settle()
    order = [each.kind for each in kinds_in_order(KINDS)]
    referred = {name for resource in stored(world, kind) for name, _ in resource.references}
    assert referred <= set(order[: order.index(kind.kind) + 1])
    assert order[-1] == "rule"


def test_an_edit_of_any_field_that_we_write_is_noticed(world, kind):
    owner = world.settle().owner
    for resource in stored(world, kind):
        row = rows(world, kind)[resource.uuid]
        for field, value in resource.encode().items():
            assert kind.from_row(row | {field: "0" if value == "1" else "1"}, owner) != resource, field


def test_one_that_was_deleted_by_hand_comes_back(world, kind):
    world.settle()
    before = stored(world, kind)
    world.admin.delete(before[0].uuid)
    world.settle()
    assert stored(world, kind) == before


def test_one_that_loses_our_mark_after_the_plan_is_not_updated(world, kind):
    world.settle()
    victim, taken = stored(world, kind)[0], []
    world.before_step["write_firewall"] = lambda: taken.append(take_over(world, victim))
    _, written = world.attempt(name="renamed")
    assert [rows(world, kind)[victim.uuid]] == taken
    assert [each.message for each in written.refused if each.change.target.uuid == victim.uuid] == [
        "it no longer carries our mark."
    ]


def test_one_that_loses_our_mark_after_the_plan_is_not_deleted(world, kind):
    world.settle()
    victim = stored(world, kind)[0]
    world.delete("web")
    world.before_step["write_firewall"] = lambda: take_over(world, victim)
    world.attempt()
    assert victim.uuid in rows(world, kind)


@pytest.mark.parametrize("way", ["refuse", "pretend"])
@ALWAYS_ON
def test_a_service_is_not_shown_as_served_while_a_save_has_not_happened(world, kind, api, way):
    getattr(world.firewall, way)(f"{api.controller}/set", "#others" * (kind.phase == "guards"))
    world.attempt()
    assert (world.addresses(), world.forwards()) == ({"web": []}, [])
    assert world.warnings("web")[0].startswith(f"{kind.refusal_reason}: Cannot create {kind.kind} ")

    world.firewall.behave()
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.10"]}


@pytest.mark.parametrize("way", ["refuse", "pretend"])
def test_a_delete_that_has_not_happened_holds_the_finalizer_if_traffic_still_passes(world, kind, api, way):
    world.settle()
    web = world.services["web"]
    world.delete("web")
    getattr(world.firewall, way)(api.delete, stored(world, kind)[0].uuid * (kind.phase == "guards"))
    world.attempt()
    assert bool(world.forwards()) == (kind.phase == "forwards")
    assert web["metadata"]["finalizers"] == [FINALIZER] * (kind.phase == "forwards")
    assert {each.reason for each in world.summary.problems} == {
        "CleanupBlocked" if (kind.phase == "forwards") else "LeftOnFirewall"
    }

    world.firewall.behave()
    world.settle()
    assert (world.services, stored(world, kind)) == ({}, [])


@ALWAYS_ON
def test_a_partial_list_fails_the_pass_before_anything_is_saved(world, kind, api):
    world.settle()
    world.reset_counters()
    world.firewall.answer_in_part(api.search)
    plan, _ = world.attempt()
    assert ("only part of the list" in plan.failure.message, world.firewall.saves) == (True, 0)


@ALWAYS_ON
def test_a_missing_privilege_is_named(world, kind, api):
    world.firewall.users["key"] = User("key", "secret", FOUR_PRIVILEGES - {api.privilege})
    assert f'"{api.privilege}"' in world.attempt()[0].failure.message


def test_a_teardown_removes_it(world, kind):
    world.settle()
    assert world.play("teardown", teardown_confirmed=True).failed is None
    assert stored(world, kind) == []


def requests_to(world, api):
    return [path for _, path in world.firewall.requests if api.controller.partition("/settings")[0] in path]


def saved_rows(world):
    return sum(map(len, vars(world.firewall.saved).values()))


@OPTIONAL
def test_an_optional_kind_that_was_never_on_costs_no_request(world, kind, api):
    world.settings |= {kind.setting: False}
    world.edit("web", annotations={"opnsense.org/hostnames": None})
    world.reconcile()
    assert requests_to(world, api) == []


@OPTIONAL
@pytest.mark.parametrize("off", [False, None], ids=["off", "deleted"])
@pytest.mark.parametrize("memory", ["kept", "forbidden", "lost"])
def test_switched_off_it_is_dismantled(world, kind, memory, off):
    if memory == "forbidden":
        world.deny("GET", "-state")
    world.settle()
    on = world.checked_settings()
    if memory == "lost":
        del world.cluster.objects["Lease"]["kube-system/opnsense-org-opnsense-lb-state"]
    world.settle(**{kind.setting: False if kind.setting in AUTO_PRIVILEGES else off})  # Deleted, those are auto.
    assert (world.snapshot(on).firewall.of(kind), world.firewall.applied) == ([], world.firewall.saved)


def lose_privilege(world, api):
    world.firewall.grant("key", world.firewall.users["key"].privileges - {api.privilege})


def hang(world, api):
    world.firewall.intercept = on(api.controller, lambda _, proceed: world.clock.sleep(1000) or proceed())


FAULTS = {
    "no privilege": lose_privilege,
    "all fails": lambda world, api: world.firewall.fail(api.controller),
    "it hangs": hang,
    "part of the list": lambda world, api: world.firewall.answer_in_part(api.search),
    "the apply fails": lambda world, api: world.firewall.fail(api.apply),
}


@EXTRA
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_an_optional_kind_is_a_warning_and_services_come_and_go(world, kind, api, fault):
    world.settle()
    world.delete("web")
    world.create(service("new", annotations={"opnsense.org/hostnames": "new.home.example"}, **DUAL))
    FAULTS[fault](world, api)
    world.attempt(pools=["203.0.113.10-203.0.113.20", "2001:db8:1::10"])
    assert world.addresses() == {"new": ["203.0.113.11", "2001:db8:1::10"]}
    assert bool(world.summary.failure) == (fault == "no privilege" and kind.setting in AUTO_PRIVILEGES)
    [warning] = [each for each in world.warnings("new") if each.startswith(kind.refusal_reason)][:1]
    assert (f'"{api.privilege}"' in warning) == (fault == "no privilege")

    world.firewall.behave()
    world.use_the_lan()
    world.settle()
    assert [each.service for each in stored(world, kind)] == ["default/new" * ("service" in kind.scopes)] * 2
    assert world.firewall.applied == world.firewall.saved


@EXTRA
@pytest.mark.parametrize("way", ["refuse", "pretend"])
def test_a_service_is_served_and_told_while_an_optional_save_has_not_happened(world, kind, api, way):
    getattr(world.firewall, way)(f"{api.controller}/{'set' if api.root else 'add_'}")
    world.attempt()
    assert (world.summary.failure, world.addresses(), stored(world, kind)) == (None, {"web": ["203.0.113.10"]}, [])
    assert world.warnings("web")[0].startswith(f"{kind.refusal_reason}: Cannot create {kind.kind} ")


@EXTRA
def test_it_is_not_made_for_a_service_whose_forwards_fail(world, kind):
    world.firewall.refuse("d_nat/set")
    world.attempt()
    assert stored(world, kind) == []


@EXTRA
def test_an_apply_that_is_owed_waits_while_the_kind_cannot_be_read(world, kind, api):
    FAULTS["the apply fails"](world, api)
    world.attempt()
    FAULTS["all fails"](world, api)
    world.attempt()
    world.firewall.behave()
    assert world.attempt()[1].applies == (kind.kind,)


@OPTIONAL
def test_the_doctor_names_its_privilege(world, kind, api):
    assert world.doctor() == []
    lose_privilege(world, api)
    [line] = (line for line in world.doctor() if line.startswith("error opnsense_lb_"))
    assert line.startswith(f"error opnsense_lb_{kind.setting}: ")
    assert f'lacks the privilege "{api.privilege}"' in line
