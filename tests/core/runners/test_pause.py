"""While paused, everything waits."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.reconcile import claim, write_firewall
from opnsense_lab.manifests import service
from opnsense_lb.collection import Summary, from_plain
from support.runners import LOCK, STATE, hold, lease, seconds_for

PAUSED = "opnsense.org/paused"


@pytest.fixture
def world(world):
    world.create(service("web"), service("old"))
    world.reconcile()
    return world


def switch(world, entry_point, check=False, **settings):
    play = world.play(entry_point, check, **settings)
    assert play.failed is None
    return play.results


def doubts(world):
    return " ".join(switch(world, "pause")["switched"]["doubts"])


def test_new_services_deletions_and_failover_wait_for_resume(world):
    assert doubts(world) == ""
    world.create(service("new"))
    world.delete("old")
    del world.cluster.objects["Node"]["node-3"]
    with world.nothing_written():
        world.reconcile()
    assert world.summary.pause
    assert (world.summary.changes, world.summary.states) == ((), {"served": 1, "pending": 1, "leaving": 1})

    assert switch(world, "resume")["msg"] == "Resumed."
    world.settle()
    assert (sorted(world.addresses()), world.backends("new")) == (["new", "web"], ["192.0.2.11", "192.0.2.12"])
    assert world.summary.pause is None


def test_a_firewall_that_is_down_stops_no_pause_and_fails_no_paused_pass(world):
    with world.outage():
        switch(world, "pause")
        with world.nothing_written():
            world.reconcile()


def test_an_apply_that_is_owed_is_still_owed_after_a_pause(world):
    lease(world, LOCK)["metadata"]["annotations"]["opnsense.org/unapplied"] = "yes"
    switch(world, "pause")
    with world.nothing_written():
        world.reconcile()
    switch(world, "resume")
    world.reconcile()
    assert world.firewall.applies


def test_the_firewall_module_obeys_even_if_a_role_always_runs_it(world):
    switch(world, "pause")
    world.create(service("new"))
    world.before_step["report"] = lambda: (claim(world.playing.task), write_firewall(world.playing.task))
    with world.nothing_written():
        assert world.reconcile().changes


def test_plan_shows_what_waits(world):
    switch(world, "pause")
    world.create(service("new"))
    summary = from_plain(Summary, world.play(check=True).results["summary"])
    assert summary.pause
    assert {"claim", "create", "apply"} <= {change.action for change in summary.changes}


@pytest.mark.parametrize("more", [{}, {"teardown_without_firewall": True}])
def test_teardown_refuses(world, more):
    switch(world, "pause", pause_reason="upgrade")
    with world.nothing_written():
        failed = world.play("teardown", teardown_confirmed=True, **more).failed
    assert "(upgrade)" in failed["msg"]
    assert "opnsense-lb resume" in failed["msg"]


def test_pause_returns_only_when_it_has_had_the_lock(world):
    hold(world, LOCK, "busy", seconds=60, renewed_for=100)
    assert seconds_for(world, lambda: switch(world, "pause")) > 100
    assert lease(world, LOCK)["spec"]["holderIdentity"] == ""


@pytest.mark.parametrize("reason", ["{{ 1 + 1 }}", '"quoted"', "a\nsince=1 reason=b", "\x1b[2J", "日本語", "x" * 500])
def test_the_reason_is_kept_as_typed_and_shown_on_one_line(world, reason):
    switch(world, "pause", pause_reason=reason)
    world.reconcile()
    assert world.summary.pause.reason == reason
    assert str(world.summary.pause).isprintable()


def test_a_reason_that_is_too_long_is_refused(world):
    assert "shorten it" in world.play("pause", pause_reason="x" * 501).failed["msg"]


def test_pausing_again_keeps_the_time_and_resuming_again_changes_nothing(world):
    first = switch(world, "pause", pause_reason="one")["switched"]["now"]
    world.clock.now += 600
    with world.nothing_written():
        assert not switch(world, "pause", pause_reason="")["changed"]
    assert switch(world, "pause", pause_reason="two")["switched"]["now"] == {**first, "reason": "two"}
    assert [switch(world, "resume")["changed"] for _ in range(2)] == [True, False]


def test_check_mode_neither_pauses_nor_resumes(world):
    with world.nothing_written():
        assert switch(world, "pause", check=True)["changed"]
    switch(world, "pause")
    with world.nothing_written():
        assert switch(world, "resume", check=True)["changed"]


def test_a_pause_written_by_hand_counts_and_other_annotations_outlast_it(world):
    switch(world, "pause")
    lease(world, STATE)["metadata"]["annotations"] = {PAUSED: "true", "example.org/note": "mine"}
    world.create(service("new"))
    with world.nothing_written():
        world.reconcile()
    switch(world, "resume")
    assert lease(world, STATE)["metadata"]["annotations"] == {"example.org/note": "mine"}


def test_only_mistakes_that_could_pause_the_wrong_runners_are_refused(world):
    switch(world, "pause", pools="", url="not a url")
    assert "opnsense_lb_class" in world.play("pause", clas="other").failed["msg"]


def test_it_warns_of_a_class_that_nothing_has_served(world):
    world.settings["class"] = "example.org/typo"
    assert "No pass has run for the class example.org/typo" in doubts(world)


def test_a_user_who_may_not_read_the_pause_is_told_what_to_grant(world):
    world.deny("GET", "-state")
    assert "Grant get, create and update" in world.play("pause").failed["msg"]


def test_a_lock_with_an_annotation_of_an_earlier_release_is_used(world):
    lease(world, LOCK)["metadata"]["annotations"]["opnsense.org/obeys-pause"] = "2026-01-01T00:00:00.000000Z"
    world.settle()
    assert doubts(world) == ""


@pytest.mark.parametrize(("name", "is_in_the_way"), [("hairpn", False), ("contxt", True), ("cluster", True)])
def test_a_misspelt_setting_stops_a_pause_only_if_it_may_choose_the_cluster(world, name, is_in_the_way):
    assert bool(world.play("pause", **{name: "x"}).failed) == is_in_the_way
