"""The pass that waits, loaded, for the next change."""

from pathlib import Path

from opnsense_lab.manifests import service
from opnsense_lb.loop import priming
from support.loop import Replica, holding, is_running, is_save, wait_until
from support.pf import ONE, PF_PRIVILEGES, THREE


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


def test_with_live_tables_a_node_that_leaves_during_a_pass_has_the_next_one_loaded_meanwhile(lab):
    lab.grant(*PF_PRIVILEGES)
    lab.create(service("first"))
    with Replica(lab) as loop:
        loop.settle()
        with holding(lab.firewall, is_save) as saving:
            lab.create(service("web"))
            loop.wait_until(saving.is_set)
            lab.set_ready("node-2", False)
            loaded = sleeping_pass(loop)
            assert len(loop.causes()) == 2
        with holding(lab.firewall, lambda request: "alias_util/delete" in request.path) as editing:
            loop.wait_until(editing.is_set)
            assert loaded.children()
        loop.settle()
        assert (lab.backends("web"), loop.log("error")) == ([ONE, THREE], [])


def test_a_gate_that_fails_runs_no_pass(lab):
    callbacks = Path(priming.__file__).with_name("callbacks")
    outcome = lab.attempt(env={"ANSIBLE_CALLBACK_PLUGINS": str(callbacks), "OPNSENSE_LB_GATE": "/nonexistent"})
    assert (bool(outcome.failure), lab.relay.requests) == (True, [])
