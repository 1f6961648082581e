"""Two firewalls with CARP."""

import pickle

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.simulator import FOUR_PRIVILEGES, HA_STATUS, UNBOUND
from support.sites import STRANGER, connects, next_interval, reasons, world_on

ADDRESS, PASSWORD = "203.0.113.5", "correct-horse"


@pytest.fixture
def world():
    world = world_on("pair")
    world.create(service("web", 8080))
    return world


def vhids(firewall):
    return {vip["subnet"]: vip["vhid"] for vip in firewall.applied.vips.values() if vip["mode"] != "carp"}


def serves(firewall, address=ADDRESS):
    return firewall.answers_for(address) and connects(firewall, "wan", STRANGER, address)


def test_the_address_its_rules_and_its_name_follow_a_failover_and_the_status_stays(world):
    world.firewall.allow(UNBOUND)
    world.edit("web", annotations={"opnsense.org/hostnames": "web.home.example"})
    world.settle(dns_domains=["home.example"])
    assert world.warnings("web") == []
    backup = world.admin.fail_over()
    assert (serves(backup), backup.unbound.resolve("web.home.example")) == (True, {ADDRESS})
    with world.outage():
        for _ in range(3):
            world.attempt()
            world.clock.sleep(3600)
    assert world.addresses() == {"web": [ADDRESS]}

    world.delete("web")
    world.settle()
    assert (vhids(backup), backup.applied.rules, backup.unbound.resolve("web.home.example")) == ({}, {}, set())


def test_a_pass_against_the_backup_finds_everything_in_place(world):
    world.settle()
    world.firewall.fail_over(world.firewall.peer.saved)
    next_interval(world)
    assert (world.settle().changes, serves(world.firewall), world.addresses()) == ((), True, {"web": [ADDRESS]})


def test_older_addresses_join_after_a_sync_and_keep_their_address(world):
    world.settle(ha_sync=False)
    world.firewall.fail("hasync_status")
    for _ in range(2):
        world.attempt(ha_sync="auto")
        assert (vhids(world.firewall), "NoFailover" in reasons(world)) == ({ADDRESS: ""}, True)

    world.firewall.behave()
    world.reconcile()
    world.settle()
    assert (vhids(world.firewall), reasons(world), world.addresses()) == ({ADDRESS: "1"}, [], {"web": [ADDRESS]})
    assert serves(world.admin.fail_over())


def test_the_pool_chooses_among_several_groups(world):
    world.admin.add_vip("203.0.113.14/28", mode="carp", vhid=9)
    world.settle(pools=[{"addresses": ADDRESS, "vhid": 9}])
    assert vhids(world.firewall) == {ADDRESS: "9"}
    world.attempt(pools=[{"addresses": ADDRESS, "vhid": 8}])
    assert ("has no CARP group 8" in world.summary.failure.message, vhids(world.firewall)) == (True, {ADDRESS: "9"})


def test_a_key_that_may_not_sync_degrades_and_a_later_one_catches_up(world):
    world.settle()
    world.firewall.grant("key", FOUR_PRIVILEGES)
    world.create(service("new", 8080))
    next_interval(world)
    world.settle()
    assert ("NoFailover" in reasons(world, "new"), vhids(world.firewall)[ADDRESS]) == (True, "1")

    world.firewall.allow(HA_STATUS)
    next_interval(world)
    world.settle()
    assert (reasons(world, "new"), serves(world.admin.fail_over(), "203.0.113.6")) == ([], True)


@pytest.mark.parametrize(
    "fault",
    [
        lambda firewall: None,
        lambda firewall: firewall.refuse("vip_settings/set"),
        lambda firewall: firewall.answer_in_part("vip_settings/search"),
        lambda firewall: firewall.fail("vip_settings/reconfigure"),
    ],
    ids=["none", "refused", "in part", "no apply"],
)
def test_the_carp_password_goes_nowhere(world, fault):
    for uuid in list(world.firewall.saved.vips):
        world.admin.edit(uuid, {"password": PASSWORD})
    answers, seen = [], []
    world.firewall.intercept = lambda _, proceed: answers.append(proceed()) or answers[-1]
    fault(world.firewall)
    for entry, check in (("main", True), ("main", False), ("status", False), ("explain", False)):
        play = world.play(entry, check, explain_service="web")
        seen += [play.results, play.failed]
    seen += [world.findings(), world.cluster.objects, pickle.dumps(world.snapshot(world.checked_settings()))]
    assert PASSWORD in str([answer.body for answer in answers])
    assert PASSWORD not in str(seen)
