"""Health checks through the real loop, with nodes on loopback."""

import signal

from opnsense_lab.health_ports import HealthPorts
from opnsense_lab.manifests import service
from support.loop import Replica, holding, is_running, is_save
from support.scene import LOCK


def test_a_node_that_is_cut_off_is_taken_out_for_every_runner_and_returns(lab):
    with HealthPorts(3) as ports:
        first, second, third = ports.addresses
        lab.replace_nodes(ports.addresses)
        lab.create(service("web"))
        with Replica(lab, health_check_port=ports.port) as loop:
            loop.settle()
            loop.wait_until(lambda: loop.metric("node_health", node="node-2", state="alive"))

            ports.cut(second)
            loop.wait_until(lambda: lab.backends("web") == [first, third])
            loop.settle()
            assert loop.causes()[1] == "a node's health changed"
            assert loop.metric("node_health", node="node-2", state="dead") == loop.metric("node_failures_total") == 1
            assert loop.metric("node_health", node="node-2", state="alive") is None
            assert loop.said("Node node-2 does not answer its health check on port", "warning")
            assert lab.reconcile(health_check_port=ports.port).changes == ()

            ports.mend(second)
            loop.wait_until(lambda: lab.backends("web") == ports.addresses)
            loop.wait_until(lambda: lab.node_events("node-2") == ["NodeUnhealthy", "NodeHealthy"])


def test_when_the_leader_dies_with_its_node_the_standbys_first_pass_takes_that_node_out(lab):
    with HealthPorts(3) as ports:
        lab.replace_nodes(ports.addresses)
        lab.create(service("web"))
        settings = {"health_checks": True, "health_check_port": ports.port}
        with Replica(lab, **settings) as leader:
            leader.settle()
            with Replica(lab, **settings) as standby:
                standby.wait_until(lambda: standby.metric("node_health", node="node-1", state="alive"))
                leader.process.kill()
                ports.cut(ports.addresses[0])
                assert (standby.settle(), lab.backends("web")) == (1, ports.addresses[1:])


def test_a_leader_that_is_cut_off_in_mid_write_keeps_the_lock_until_its_writer_is_gone(lab):
    def holder():
        return lab.cluster.get(LOCK)["spec"]["holderIdentity"]

    with HealthPorts(3) as ports:
        lab.replace_nodes(ports.addresses)
        lab.settings |= {"health_check_port": ports.port, "lock_seconds": 3600}
        with Replica(lab, env={"OPNSENSE_LB_NODE": "node-1"}) as leader:
            leader.settle()
            with Replica(lab, env={"OPNSENSE_LB_NODE": "node-2"}) as standby:
                standby.wait_until(lambda: standby.metric("node_health", node="node-1", state="alive"))
                with holding(lab.firewall, is_save) as saving:
                    lab.create(service("web"))
                    leader.wait_until(saving.is_set)
                    writer, old = max(leader.children(), key=lambda child: len(child.parents())), holder()
                    # It renews no more, and its pass goes on.
                    leader.process.send_signal(signal.SIGSTOP)
                    ports.cut(ports.addresses[0])

                    standby.wait_until(lambda: holder() != old)
                    assert not is_running(writer)
                    assert standby.said("Waiting for the lock"), "it did not lead early"
                standby.wait_until(lambda: lab.backends("web") == ports.addresses[1:])
