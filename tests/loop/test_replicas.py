"""Two replicas, and the ways in which a leader goes."""

import signal

from opnsense_lab.manifests import service
from opnsense_lb.shutdown import Shutdown
from support.loop import LEADER, Replica, holding, is_running, is_save, wait_until
from support.scene import LOCK


def holder(lab, lease):
    return lab.cluster.get(lease)["spec"]["holderIdentity"]


def test_after_sigterm_the_leader_finishes_its_pass_and_hands_over_at_once(lab):
    with Replica(lab) as first:
        first.wait_until(first.causes)
        with Replica(lab) as second:
            second.wait_until(lambda: second.probe("/readyz") == 200)
            first.settle()
            with holding(lab.firewall, is_save) as saving:
                lab.create(service("web"))
                first.wait_until(saving.is_set)
                children = first.children()
                first.process.terminate()
                first.wait_until(lambda: first.probe("/readyz") == 503)
                assert first.probe("/healthz") == 200
                assert (first.metric("leader"), second.metric("leader"), second.causes()) == (1, 0, [])

            assert first.exit_status() == 0
            assert f"_{first.process.pid}_" not in holder(lab, LEADER), "the Lease was left to expire"
            assert lab.addresses() == {"web": ["203.0.113.10"]}
            assert first.log("error") == []
            assert children
            assert not any(map(is_running, children))
            assert list(first.temporary.iterdir()) == []

            second.settle()
            assert second.metric("services", state="served") == second.metric("leader") == 1


def test_after_sigkill_in_mid_pass_the_standby_takes_the_lead_and_the_lock(lab):
    lab.settings["lock_seconds"] = 3600
    with Replica(lab) as first:
        first.wait_until(first.causes)
        with Replica(lab) as second:
            second.wait_until(lambda: second.said("Standing by"))
            first.settle()
            with holding(lab.firewall, is_save) as saving:
                lab.create(service("web"))
                first.wait_until(saving.is_set)
                orphans = first.children()
                first.process.kill()
                first.exit_status()
                assert holder(lab, LOCK)

            second.wait_until(lambda: lab.addresses() == {"web": ["203.0.113.10"]})
            assert lab.forwards() == ["203.0.113.10 80/tcp"]
            assert not second.said("Waiting for the lock")
            wait_until(lambda: not any(map(is_running, orphans)), explain=lambda: orphans)


def test_the_writer_of_a_frozen_leader_is_gone_before_the_standby_takes_its_lock(lab):
    lab.settings["lock_seconds"] = 3600
    with Replica(lab) as first:
        first.settle()
        with Replica(lab) as second, holding(lab.firewall, is_save) as saving:
            lab.create(service("web"))
            first.wait_until(saving.is_set)
            writer, old = max(first.children(), key=lambda child: len(child.parents())), holder(lab, LOCK)
            first.process.send_signal(signal.SIGSTOP)
            assert is_running(writer)

            second.wait_until(lambda: holder(lab, LOCK) != old)
            assert not is_running(writer)


def test_a_leader_that_loses_the_lease_stops_its_pass_and_stands_by(lab):
    lab.create(service("web"))
    with holding(lab.firewall, is_save) as saving, Replica(lab) as loop:
        loop.wait_until(saving.is_set)
        children = loop.children()
        lab.cluster.patch(LEADER, {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600}})
        loop.wait_until(lambda: loop.said("Standing by: another") and loop.metric("leader") == 0)

        assert loop.said("lost the lead", "error")
        wait_until(lambda: not any(map(is_running, children)))
        assert loop.probe("/readyz") == 200

        # A standby keeps a pass loaded, which does not run.
        loop.wait_until(loop.children)
        assert len(loop.causes()) == 1
        loop.process.terminate()
        assert loop.exit_status() == 0
        assert holder(lab, LEADER) == "another"


def test_a_second_signal_leaves_a_pass_no_more_time(monkeypatch):
    handlers = {}
    monkeypatch.setattr(signal, "signal", handlers.__setitem__)
    shutdown = Shutdown()
    handlers[signal.SIGTERM](signal.SIGTERM, None)
    assert (shutdown.is_requested(), shutdown.is_overdue()) == (True, False)
    handlers[signal.SIGINT](signal.SIGINT, None)
    assert shutdown.is_overdue()


def test_a_shutdown_stops_a_pass_that_hangs_when_its_time_is_up(lab):
    lab.create(service("web"))
    with holding(lab.firewall, is_save) as saving, Replica(lab) as loop:
        loop.wait_until(saving.is_set)
        children = loop.children()
        loop.process.terminate()
        loop.wait_until(lambda: loop.probe("/readyz") == 503)

        assert loop.exit_status() == 0
        assert loop.said("shutting down", "error")
        wait_until(lambda: not any(map(is_running, children)))
        assert holder(lab, LEADER) == ""
