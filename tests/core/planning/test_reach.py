"""Each change of who can reach what is one Event, with the old and the new in plain words."""

import pytest

from opnsense_lab.manifests import node, service

AT = "5432/tcp at 203.0.113.10 on wan"


@pytest.fixture
def world(world):
    world.create(service("db", 5432, loadBalancerSourceRanges=["10.0.0.0/8"]), service("other"))
    world.reconcile()
    return world


def told(world):
    return [each.partition(": ")[2] for each in world.events("db", exposure=True)]


def test_opening_a_service_for_the_first_time_is_a_change(world):
    assert told(world) == [f"Before: closed. Now: {AT}, from 10.0.0.0/8."]


@pytest.mark.parametrize(
    ("change", "now"),
    [
        (lambda w: w.edit("db", loadBalancerSourceRanges=None), f"{AT}, from anyone"),
        (lambda w: w.edit("db", loadBalancerSourceRanges=["10.0.0.0/7"]), f"{AT}, from 10.0.0.0/7"),
        (lambda w: w.edit("db", loadBalancerSourceRanges=["junk"]), "closed"),
        (lambda w: w.set_ports("db", 5432, 22), f"22/tcp, {AT}, from 10.0.0.0/8"),
        (lambda w: w.edit("db", loadBalancerIP="203.0.113.15"), "5432/tcp at 203.0.113.15 on wan, from 10.0.0.0/8"),
        (lambda w: w.edit("db", type="NodePort"), "closed"),
    ],
)
def test_a_change_gives_one_event_to_its_own_service(world, change, now):
    change(world)
    world.settle()
    assert (told(world)[1:], len(world.events("other", exposure=True))) == (
        [f"Before: {AT}, from 10.0.0.0/8. Now: {now}."],
        1,
    )


def test_the_same_change_is_told_each_time_that_it_is_made(world):
    for ranges in (None, ["10.0.0.0/8"], None):
        world.edit("db", loadBalancerSourceRanges=ranges)
        world.settle()
    assert (len(told(world)), world.events("db")) == (4, ["Synced: The firewall forwards 203.0.113.10."])


def test_other_changes_and_a_rehearsal_give_none(world):
    world.edit("db", sessionAffinity="ClientIP", externalTrafficPolicy="Local")
    world.create(node("node-4", "192.0.2.14"))
    world.settle(name="renamed")
    world.edit("db", loadBalancerSourceRanges=None)
    rehearsal = world.play(check=True).results["summary"]
    assert (len(told(world)), [each["after"] for each in rehearsal["exposures"]]) == (1, [f"{AT}, from anyone"])


def test_what_is_told_is_what_happened_when_the_firewall_refuses(world):
    world.edit("db", loadBalancerSourceRanges=["10.1.0.0/16"])
    world.firewall.refuse("alias/set")
    world.attempt()
    assert told(world)[1:] == [f"Before: {AT}, from 10.0.0.0/8. Now: closed."]


def test_a_disabled_forward_reaches_nobody(world):
    for uuid in world.firewall.saved.rules:
        world.admin.edit(uuid, {"disabled": "1"})
    world.edit("db", loadBalancerSourceRanges=None)
    world.settle()
    assert len(told(world)) == 1


def test_a_range_that_is_added_to_many_is_named(world):
    many = [f"10.{n}.0.0/24" for n in range(100)]
    for ranges in (many, [*many, "198.51.100.0/24"]):
        world.edit("db", loadBalancerSourceRanges=ranges)
        world.reconcile()
    assert ("from 198.51.100.0/24, 10.0.0.0/24" in told(world)[-1], len(told(world)[-1]) < 400) == (True, True)


def test_an_opening_whose_first_apply_failed_is_still_told(world):
    world.edit("db", loadBalancerSourceRanges=None)
    world.firewall.fail("d_nat/apply", 503)
    world.attempt()
    world.firewall.behave()
    world.settle()
    assert world.sources("db") == ["any"]
    assert "from anyone" in world.events("db", exposure=True)[-1]
