"""`selftest`: what it makes, that it leaves nothing, and that it fails on a firewall that does not do as expected."""

import json
import math
import re
from copy import deepcopy
from itertools import count

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from support.pf import ONE, PF_PRIVILEGES, THREE, TWO, after_each_request, saved_backends
from support.world import World

SPARE = "203.0.113.99"
PF = {"live_tables": True, "clear_states": True, "verify": True}


def serving(world, everything=True):
    if everything:
        world.use_the_lan()
        world.firewall.allow(*PF_PRIVILEGES)
        world.settings |= PF
    world.create(service("web", annotations={"opnsense.org/hostnames": "web.home.example"} if everything else {}))
    world.settle()
    return world


def selftest(world, address=SPARE, confirmed=True):
    """The task's result, with its report parsed."""
    results = world.play("selftest", selftest_address=address, selftest_confirmed=confirmed).results
    return results | results.get("selftest", {})


def failed_steps(result):
    return {each["name"]: each["detail"] for each in result["steps"] if not each["ok"]}


def state(world):
    firewall = world.firewall
    return deepcopy((firewall.saved, firewall.applied, firewall.live_addresses, world.services))


def kill_at(world, endpoint):
    """The selftest dies there, and has no chance to clean up."""

    def die(request, proceed):
        if endpoint in request.path:
            world.firewall.calls_left = 0
        return proceed()

    world.firewall.intercept = die
    selftest(world)
    world.firewall.intercept, world.firewall.calls_left = None, float("inf")


@pytest.mark.parametrize("release", ["26.1.6", "26.1.11", "26.7.2"])
@pytest.mark.parametrize("address", [SPARE, "2001:db8:1::99"])
def test_it_makes_each_enabled_kind_and_leaves_everything_as_it_was(release, address):
    world = serving(World(release))
    before, result = state(world), selftest(world, address)

    assert failed_steps(result) == {}
    for kind in ("virtual IP", "aliases", "port forward", "source NAT rule", "host override", "pf has loaded"):
        assert kind in result["steps"][1]["detail"]
    assert result["steps"][2]["detail"] == "table edits: 1"
    assert "searches for states: 1" in result["steps"][3]["detail"]
    assert (result["release"] == "before 26.1.11") == (release == "26.1.6")
    assert state(world) == before
    with world.nothing_written():
        world.reconcile()


def test_with_the_four_privileges_it_tries_only_the_basic_kinds(world):
    result = selftest(serving(world, everything=False))
    assert result["makes"] == "1 virtual IP, 2 aliases, 2 guards, 1 port forward"
    assert [each["name"] for each in result["steps"] if each["ok"]] == [
        "save and apply",
        "read back",
        "remove",
        "see that nothing is left",
    ]


def test_its_forward_is_never_open_to_more_than_one_documentation_address(world):
    serving(world)
    seen = set()

    def watch(_, proceed):
        answer = proceed()
        for rule in (each for each in world.firewall.applied.rules.values() if each["descr"].endswith("/selftest")):
            seen.add((rule["destination.network"], rule["destination.port"], *world.members(rule["source.network"])))
        return answer

    world.firewall.intercept = watch
    selftest(world)
    assert seen == {(SPARE, "9-10", "198.51.100.255/32")}


def test_it_writes_nothing_until_it_is_confirmed(world):
    serving(world)
    with world.nothing_written():
        assert "1 host override" in selftest(world, confirmed=False)["makes"]


def test_no_pass_can_take_the_lock_while_it_writes(world):
    serving(world)
    holders = set()

    def watch(request, proceed):
        if re.search("/set|/apply|/reconfigure|/del", request.path):
            [lock] = (each for name, each in world.cluster.objects["Lease"].items() if name.endswith("-lock"))
            holders.add(lock["spec"].get("holderIdentity"))
        return proceed()

    world.firewall.intercept = watch
    selftest(world)
    assert len(holders) == 1
    assert all(holders)


@pytest.mark.parametrize(
    ("address", "cause"),
    [
        ("203.0.113.10", "someone else's virtual IP"),
        ("203.0.113.11", "held or kept for a Service"),
        ("203.0.113.50", "someone else's virtual IP"),
        ("192.0.2.11", "a node's address"),
        ("192.0.2.1", "the firewall's own address"),
        ("100.64.0.1", "in no pool and on no subnet"),
        ("203.0.113.99/32", "with no prefix"),
        ("{{ 1 }}", "give one unused IP address"),
        (None, "give one unused IP address"),
    ],
)
def test_an_address_that_is_not_free_is_refused(world, address, cause):
    world.admin.add_vip("203.0.113.50", descr="theirs")
    serving(world).create(service("gone"))
    world.settle()
    world.delete("gone")
    world.settle()
    with world.nothing_written():
        result = selftest(world, address)
    assert (result["failure"]["kind"], cause in result["msg"]) == ("settings", True), result["msg"]


def test_a_refusal_reads_well_without_the_address(world):
    told = selftest(serving(world), "203.0.113.10")["msg"]
    assert told.startswith("The selftest cannot use this address: it is ")


def test_it_refuses_during_a_pause(world):
    serving(world).play("pause")
    with world.nothing_written():
        assert "does not run during a pause" in selftest(world)["msg"]


@pytest.mark.parametrize(
    ("fault", "step", "cause"),
    [
        (("refuse", "d_nat/set"), "save and apply", "refused the guard"),
        (("pretend", "vip_settings/set"), "save and apply", "virtual IP"),
        (("answer_with", "alias_util/add", {"status": "done"}), "edit pf's live table", "table"),
        (("fail", "query_states"), "remove", "states"),
    ],
)
def test_a_firewall_that_does_not_do_as_expected_fails_it_and_is_still_cleaned(world, fault, step, cause):
    serving(world)
    saved = deepcopy(world.firewall.saved)
    getattr(world.firewall, fault[0])(*fault[1:])
    result = selftest(world)
    assert cause in failed_steps(result)[step]
    assert result["failed"]
    assert world.firewall.saved == saved


def test_an_apply_that_answers_ok_and_loads_nothing_fails_it(world):
    serving(world).firewall.faults.failed_loads = math.inf
    assert "pf" in failed_steps(selftest(world))["save and apply"]


def test_what_cannot_be_removed_is_named(world):
    serving(world).firewall.refuse("vip_settings/del")
    assert "Left on the firewall: 1 virtual IP" in failed_steps(selftest(world))["see that nothing is left"]


@pytest.mark.parametrize("endpoint", ["d_nat/set", "interfaces_info"])
def test_what_the_firewall_says_is_told_without_secret_name_or_address(world, endpoint):
    serving(world).settings |= {"url": "https://gate.corp.invalid:8443"}
    private = [SPARE, "2001:db8::7", "fe80::1%igb0", "10.1.2.0/24", "gate.corp.invalid", "x.home.example", "secret"]
    said = Response(500, {"errorMessage": f"Trouble with {' and '.join(private)}."})
    world.firewall.intercept = lambda request, proceed: said if endpoint in request.path else proceed()
    told = json.dumps([selftest(world), world.playing.failed])
    assert "Trouble with [address] and" in told
    assert [each for each in (*private, "corp", "10.1.2", "db8") if each in told] == []


@pytest.mark.sweep
def test_wherever_it_dies_passes_go_on_and_the_next_selftest_cleans_up(world):
    before = state(serving(world))
    for calls in count(0, 11):
        with world.outage(after_calls=calls):
            result = selftest(world)
        if not result.get("failed"):
            break
        world.reconcile()
        assert failed_steps(selftest(world, "203.0.113.98")) == {}, calls
        assert state(world) == before, calls
    assert calls > 50


def test_a_leftover_of_a_kind_that_is_off_by_now_is_removed_too(world):
    before = state(serving(world))
    kill_at(world, "alias_util/add")
    assert any("A selftest is running, or was killed" in each for each in world.doctor())
    result = selftest_without(world, "hairpin", "dns_domains", *PF)
    assert result["steps"][0]["name"] == "remove what an earlier one left"
    assert state(world) == before


def selftest_without(world, *names):
    world.settings = {name: value for name, value in world.settings.items() if name not in names}
    return selftest(world)


def test_teardown_removes_what_a_killed_selftest_left(world):
    empty = deepcopy(world.firewall.saved)
    kill_at(serving(world, everything=False), "d_nat/apply")
    assert len(world.firewall.saved.vips) == len(empty.vips) + 2
    world.play("teardown", teardown_confirmed=True)
    assert world.firewall.saved == empty


@pytest.fixture
def ahead(world):
    """A node has left the live table, and is still in the saved list."""
    serving(world).set_ready("node-2", False)
    world.reconcile()
    assert TWO in saved_backends(world, "web")
    return world


def test_a_dead_node_never_comes_back_into_a_live_table(ahead):
    table, seen = ahead.rules("web")[0]["target"], set()
    after_each_request(ahead, lambda: seen.update(ahead.firewall.tables.live[table]))
    assert (failed_steps(selftest(ahead)), seen) == ({}, {ONE, THREE})


def test_a_pause_saves_the_present_lists(ahead):
    assert not ahead.play("pause").results["switched"]["doubts"]
    assert saved_backends(ahead, "web") == [ONE, THREE]
    ahead.play("resume")
    ahead.settle()


@pytest.mark.parametrize("settings", [{}, {"api_key": "", "api_secret": ""}], ids=["down", "no key"])
def test_a_pause_that_cannot_save_them_holds_and_says_so(ahead, settings):
    with ahead.outage(math.inf if settings else 0):
        switched = ahead.play("pause", **settings).results["switched"]
    [doubt] = switched["doubts"]
    assert (bool(switched["now"]), "backends are not saved" in doubt) == (True, True)
