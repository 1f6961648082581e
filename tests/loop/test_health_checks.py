"""Health checks through the real loop, with nodes on loopback."""

from opnsense_lab.health_ports import HealthPorts
from opnsense_lab.manifests import node, service
from support.loop import Replica


def test_a_node_that_is_cut_off_is_taken_out_for_every_runner_and_returns(lab):
    with HealthPorts(3) as ports:
        first, second, third = ports.addresses
        for name in ("node-1", "node-2", "node-3"):  # Their addresses are not this test's to probe.
            lab.cluster.delete(f"/api/v1/nodes/{name}")
        lab.create(*(node(f"edge-{n}", address) for n, address in enumerate(ports.addresses, 1)), service("web"))
        with Replica(lab, health_checks=True, health_check_port=ports.port) as loop:
            loop.settle()
            loop.wait_until(lambda: loop.metric("node_health", node="edge-2", state="alive"))

            ports.cut(second)
            loop.wait_until(lambda: lab.backends("web") == [first, third])
            loop.settle()
            assert loop.causes()[1] == "a node's health changed"
            assert loop.metric("node_health", node="edge-2", state="dead") == loop.metric("node_failures_total") == 1
            assert loop.metric("node_health", node="edge-2", state="alive") is None
            assert loop.said("Node edge-2 does not answer its health check on port", "warning")
            assert lab.reconcile().changes == ()

            ports.mend(second)
            loop.wait_until(lambda: lab.backends("web") == ports.addresses)
            on_node = "/api/v1/namespaces/default/events?fieldSelector=involvedObject.name=edge-2"
            loop.wait_until(lambda: len(lab.cluster.get(on_node)["items"]) == 2)
            assert [each["reason"] for each in lab.cluster.get(on_node)["items"]] == ["NodeUnhealthy", "NodeHealthy"]
