"""A forward that the administrator has disabled stays so, until they enable it or tear everything down."""

import pytest

from opnsense_lab.manifests import service
from support.publishing import WAN, showing, theirs

OFFICE = ["198.51.100.0/24"]


def stop(world, port=443, note=""):
    [(uuid, rule)] = ((u, r) for u, r in world.firewall.saved.rules.items() if r["destination.port"] == str(port))
    world.admin.edit(uuid, {"disabled": "1", "descr": rule["descr"] + note})
    return uuid, dict(world.firewall.saved.rules[uuid])


def ports(world, disabled):
    return sorted(int(rule["destination.port"]) for rule in world.rules() if rule["disabled"] == str(int(disabled)))


@pytest.fixture(params=["", " STOPPED, incident 42"], ids=["plain", "with a note"])
def stopped(request, world):
    world.create(service("web", 22, 443, loadBalancerSourceRanges=OFFICE))
    world.settle(pools="203.0.113.10-203.0.113.12")
    uuid, row = stop(world, note=request.param)
    world.settle()
    yield uuid
    assert world.firewall.saved.rules.get(uuid, row) == row


def test_its_other_ports_stay_open(world, stopped):
    world.edit("web", sessionAffinity="ClientIP", loadBalancerSourceRanges=None)
    world.settle()
    assert (ports(world, disabled=False), ports(world, disabled=True)) == ([22], [443])
    assert world.addresses() == {"web": ["203.0.113.10"]}
    assert world.warnings("web")[-1].startswith("RuleDisabled: The rule for 443/tcp on 203.0.113.10 is disabled")


def test_new_ports_start_disabled(world, stopped):
    world.set_ports("web", 2222, 8443)
    world.settle()
    assert (ports(world, disabled=False), ports(world, disabled=True)) == ([], [443, 2222, 8443])


def test_another_address_starts_disabled(world, stopped):
    world.edit("web", loadBalancerIP="203.0.113.12")
    world.settle()
    assert (ports(world, disabled=False), ports(world, disabled=True)) == ([], [22, 443, 443])


@pytest.mark.parametrize("force", [False, True])
def test_it_outlasts_its_service_and_keeps_the_address_for_it(world, stopped, force):
    world.delete("web", force=force)
    world.settle()
    assert (list(world.services), list(world.firewall.saved.rules)) == ([], [stopped])
    world.clock.sleep(30 * 86400)
    with world.nothing_written():
        world.reconcile()
    world.create(service("other", 8080), service("web", 22, 443))
    world.settle()
    assert world.addresses() == {"other": ["203.0.113.11"], "web": ["203.0.113.10"]}
    assert (ports(world, disabled=False), ports(world, disabled=True)) == ([8080], [22, 443])


def test_a_teardown_removes_it(world, stopped):
    assert not world.play("teardown", teardown_confirmed=True).failed
    assert (world.firewall.saved.rules, world.vips()) == ({}, [])


def test_once_it_is_enabled_it_is_an_ordinary_forward(world):
    world.create(service("web", 443))
    world.settle()
    uuid, _ = stop(world)
    world.delete("web")
    world.settle()
    world.admin.edit(uuid, {"disabled": "0"})
    world.settle()
    assert (world.rules(), world.vips()) == ([], [])


def test_it_outlasts_a_pass_in_which_another_balancer_shows_no_address(world):
    world.create(theirs("web", 443))
    world.settle(pools=[WAN])
    stop(world)
    for status in (showing(), showing("192.0.2.201")):
        world.services["web"]["status"] = status
        world.settle()
    assert (ports(world, disabled=False), ports(world, disabled=True)) == ([], [443])


@pytest.mark.parametrize("change", ["delete", "edit"])
def test_a_stop_in_the_middle_of_a_pass_holds(world, change):
    world.create(service("web", 443))
    world.settle()
    world.delete("web") if change == "delete" else world.set_ports("web", 8443)
    world.before_step["write_firewall"] = lambda: stop(world)
    world.attempt()
    world.settle()
    assert (ports(world, disabled=False), ports(world, disabled=True)[0]) == ([], 443)


def test_an_enabled_rule_with_a_note_is_someone_elses(world):
    world.create(service("web", 443))
    world.settle()
    uuid, _ = stop(world, note=" mine now")
    world.admin.edit(uuid, {"disabled": "0"})
    world.play("teardown", teardown_confirmed=True)
    assert list(world.firewall.saved.rules) == [uuid]
