"""The pass that waits, loaded, for the next change."""

from pathlib import Path

from opnsense_lab.manifests import service
from opnsense_lb.loop import priming
from support.loop import Replica, is_running, wait_until


def sleeping_pass(loop):
    def is_at_the_gate(process):
        return any(each.endswith("/gate") for each in descriptors(process))

    return loop.wait_until(lambda: next(filter(is_at_the_gate, loop.children()), None))


def descriptors(process):
    try:
        return [str(each.readlink()) for each in Path(f"/proc/{process.pid}/fd").iterdir()]
    except OSError:
        return []


def test_a_primed_pass_asks_nothing_until_it_is_due_and_is_dropped_if_the_settings_changed(lab):
    with Replica(lab, pools="203.0.113.10") as loop:
        loop.settle()
        lab.reset_counters()
        sleeping_pass(loop)
        assert lab.firewall.requests == []

        loop.config.write_text("opnsense_lb_pools: 203.0.113.20")
        lab.create(service("web"))
        loop.wait_until(lambda: lab.addresses()["web"])
        assert lab.addresses() == {"web": ["203.0.113.20"]}


def test_a_primed_pass_that_dies_is_replaced_and_one_whose_loop_dies_ends_without_running(lab):
    with Replica(lab) as loop:
        loop.settle()
        sleeping_pass(loop).kill()
        wait_until(lambda: not list(loop.temporary.glob("*/artifacts")))
        lab.create(service("web"))
        loop.wait_until(lambda: lab.addresses()["web"])
        loop.settle()
        assert loop.log("error") == []

        orphan = sleeping_pass(loop)
        lab.reset_counters()
        loop.process.kill()
        wait_until(lambda: not is_running(orphan))
        assert lab.firewall.requests == []


def test_a_gate_that_fails_runs_no_pass(lab):
    callbacks = Path(priming.__file__).with_name("callbacks")
    outcome = lab.attempt(env={"ANSIBLE_CALLBACK_PLUGINS": str(callbacks), "OPNSENSE_LB_GATE": "/nonexistent"})
    assert (bool(outcome.failure), lab.relay.requests) == (True, [])
