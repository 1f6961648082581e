"""What any pass makes of the leader's health verdicts, and when the leader writes them."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state_format import VERDICTS
from opnsense_lab.manifests import endpoint_slice, service
from opnsense_lb.loop.nodes.publishing import Publisher

ONE, TWO, THREE = ALL = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]
STATE = "kube-system/opnsense-org-opnsense-lb-state"


@pytest.fixture(autouse=True)
def _served(world):
    world.create(service("web"))
    world.settle()


def lead(world):
    """Return how a new leader publishes the states of the nodes."""
    settings = world.checked_settings()
    with world.connected():
        publisher = Publisher(Api(settings), settings, world.clock.monotonic)

    def publish(states):
        with world.connected():
            return publisher.publish(states)

    return publish


def backends(world, name="web"):
    world.settle()
    return world.backends(name)


@pytest.mark.parametrize("verdict", ["dead", "draining"])
def test_a_pass_without_the_setting_keeps_a_node_out_until_the_verdict_lapses(world, verdict):
    world.judge({"node-2": verdict})
    world.clock.sleep(59)
    assert backends(world) == [ONE, THREE]
    assert [each.reason for each in world.summary.problems] == ["NodeUnhealthy"]
    node = world.snapshot(world.checked_settings()).cluster.nodes[1]
    assert (node.health, node.eligible) == (verdict, False)
    world.clock.sleep(1)
    assert backends(world) == ALL


def test_verdicts_that_have_lapsed_are_a_warning_for_an_hour(world):
    world.judge({"node-2": "dead"})
    world.clock.sleep(60)
    assert backends(world) == ALL
    [problem] = world.summary.problems
    assert (problem.reason, "node-2" in problem.message) == ("HealthChecksLapsed", True)
    world.clock.sleep(3600)
    assert (backends(world), world.summary.problems) == (ALL, ())


def test_a_new_leader_removes_the_verdicts_that_have_lapsed(world):
    world.judge({"node-2": "dead"})
    world.clock.sleep(60)
    lead(world)({"node-2": "alive"})
    assert (backends(world), world.summary.problems) == (ALL, ())


def test_a_late_write_of_the_former_leader_is_undone_at_the_next_renewal_and_calls_for_a_pass(world):
    publish = lead(world)
    publish({"node-2": "dead"})
    world.judge({"node-1": "dead"})
    world.clock.sleep(20)
    assert publish({"node-2": "dead"})
    assert backends(world) == [ONE, THREE]


@pytest.mark.parametrize("text", ["node-2 dead", "until=soon\nnode-2 dead", "until=999999999999\nnode-2 dead"])
def test_verdicts_that_would_never_lapse_do_not_count(world, text):
    world.judge({"node-2": "dead"})
    world.cluster.objects["Lease"][STATE]["metadata"]["annotations"][VERDICTS] = text
    assert backends(world) == ALL


@pytest.mark.parametrize(("third", "left"), [("dead", ALL), ("draining", [THREE])])
def test_verdicts_never_empty_a_list(world, third, left):
    world.judge({"node-1": "dead", "node-2": "dead", "node-3": third})
    assert backends(world) == left
    assert world.warnings("web")[-1].startswith("NoBackends")


def test_a_local_service_follows_its_last_pod_onto_a_node_that_is_out(world):
    world.create(service("game", externalTrafficPolicy="Local"), endpoint_slice("game", "node-1", "node-2"))
    world.judge({"node-2": "dead"})
    assert backends(world, "game") == [ONE]
    world.create(endpoint_slice("game", "node-2"))
    assert backends(world, "game") == [TWO]
    assert "fails its health check, and keeps it" in world.warnings("game")[-1]


def test_a_pass_and_the_leader_keep_what_the_other_writes_at_the_same_moment(world):
    def leader_comes_first(request, proceed):
        if request.method == "PUT" and request.path.endswith("-state"):
            world.cluster.intercept = None
            world.judge({"node-2": "dead"})
        return proceed()

    world.delete("web")
    world.cluster.intercept = leader_comes_first
    world.reconcile()
    assert set(world.cluster.objects["Lease"][STATE]["metadata"]["annotations"]) == {
        VERDICTS,
        "opnsense.org/remembered-addresses",
        "opnsense.org/site",
    }


def test_the_leader_writes_changes_and_renewals_and_only_changes_call_for_a_pass(world):
    publish = lead(world)
    world.reset_counters()
    assert not publish({"node-1": "alive", "node-2": "not_judged", "node-3": "never_answered"})
    assert world.cluster.requests == []
    calls = []
    for _ in range(100):
        calls.append(publish({"node-2": "dead"}))
        world.clock.sleep(1)
    assert (calls, len(world.cluster_writes())) == ([True] + [False] * 99, 5)
    assert backends(world) == [ONE, THREE]
    assert publish({"node-2": "alive"})
    assert backends(world) == ALL


def test_a_renewal_that_comes_too_late_calls_for_a_pass(world):
    publish = lead(world)
    publish({"node-2": "dead"})
    world.clock.sleep(60)
    assert publish({"node-2": "dead"})


def test_a_verdict_whose_answer_was_lost_is_withdrawn_all_the_same(world):
    def lose_answer(request, proceed):
        answer = proceed()
        return None if request.method == "PUT" else answer

    publish = lead(world)
    world.cluster.intercept = lose_answer
    with pytest.raises(ApiError):
        publish({"node-2": "dead"})
    world.cluster.intercept = None
    assert publish({"node-2": "alive"})
    assert backends(world) == ALL


def test_a_new_leader_upholds_for_a_minute_the_verdict_on_a_node_that_it_has_never_heard(world):
    world.judge({"node-1": "dead", "node-2": "dead"})
    publish, states = lead(world), {"node-1": "alive", "node-2": "never_answered"}
    assert publish(states)
    assert backends(world) == [ONE, THREE]
    world.clock.sleep(60)
    assert publish(states)
    assert backends(world) == ALL


def test_doctor_recommends_health_checks_unless_they_are_on_or_there_is_one_node(world):
    def is_recommended(**settings):
        return any("health_checks: Off" in line and "46 s" in line for line in world.doctor(with_ok=True, **settings))

    assert is_recommended(health_checks=False)
    assert not is_recommended(health_checks=True)
    world.set_ready("node-2", False)
    world.set_ready("node-3", False)
    assert not is_recommended(health_checks=False)
