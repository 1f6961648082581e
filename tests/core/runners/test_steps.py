"""What one step hands to the next, and to the command or the loop that reads its result."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps import reconcile
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.task import perform
from opnsense_lab.manifests import service
from support.runners import as_runner

WAN, WIDER = "203.0.113.10-203.0.113.20", "203.0.113.10-203.0.113.30"


def test_a_dry_run_says_changed_if_only_a_claim_is_missing(world):
    world.create(service("web"))
    world.settle()
    world.services["web"]["metadata"]["finalizers"] = []
    with world.nothing_written():
        play = world.play(check=True)
    assert play.changed == world.play().changed == ["claim"]


def test_settings_are_not_in_force_until_they_are_recorded(world):
    """Otherwise a loop spends its one --replace-settings on a pass that replaced nothing."""
    with as_runner(world, "chart", pools=WAN):
        assert world.play().results["in_force"]
    with as_runner(world, "loop", pools=WIDER, replace_settings=True):
        world.deny("PATCH", "/configmaps/", code=500)
        play = world.play()
        assert (play.failed["failure"]["kind"], play.results["in_force"]) == ("cluster", False)
        world.cluster.intercept = None
        assert [world.play().results["in_force"] for _ in range(2)] == [True, True]


@pytest.mark.parametrize("failing", ["/configmaps/", "-lock"])
def test_a_failed_pass_never_gives_a_loop_settings_that_lack_the_recorded_policy(world, failing):
    world.settle()
    world.deny("GET", failing, code=500)
    with as_runner(world, "loop"):
        play = world.play()
    assert (bool(play.failed), "settings" in play.results) == (True, False)


def test_a_teardown_that_is_refused_says_which_cluster_it_meant(world):
    with as_runner(world, "loop", pools=WAN):
        play = world.play("teardown")
    assert ("A loop is running" in play.failed["msg"], "cluster" in play.results["settings"]) == (True, True)


def test_a_report_gives_no_address_if_the_firewall_step_did_not_end(world):
    world.create(service("web"))
    play = world.play("check")
    with world.connected():
        results = [perform(step, play.task) for step in (reconcile.plan, reconcile.claim, reconcile.report)]
    assert (world.addresses(), "firewall was not written" in results[-1]["msg"]) == ({"web": []}, True)
