"""What starts a pass, and what does not."""

import time

from opnsense_lab.manifests import endpoint_slice, node, service
from support.loop import Replica, secret
from support.scene import LOCK


def test_a_service_is_served_and_released_with_one_pass_each_and_a_burst_takes_three_at_most(lab):
    with Replica(lab) as loop:
        assert loop.settle() == 1
        assert [loop.probe(path) for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 404]

        lab.create(service("web"))
        loop.wait_until(lambda: lab.addresses() == {"web": ["203.0.113.10"]})
        assert loop.settle() == 2
        assert loop.said("update status default/web: 203.0.113.10", "info")
        assert loop.metric("passes_total", result="success") == loop.metric("pass_duration_seconds_count") == 2
        assert loop.metric("passes_total", result="failure") == 0
        assert loop.metric("services", state="served") == loop.metric("leader") == 1
        assert (loop.metric("pool_used", pool="default"), loop.metric("pool_size", pool="default")) == (1, 241)
        assert loop.metric("firewall_saves_total") == lab.firewall.saves > 0
        assert 0 < loop.metric("last_success_timestamp_seconds") <= time.time()

        lab.delete("web")
        loop.wait_until(lambda: lab.service("web") is None)
        assert loop.settle() == 3

        lab.create(*(service(f"burst-{number}") for number in range(50)))
        loop.wait_until(lambda: all(lab.addresses().values()))
        assert loop.settle() <= 3 + 3
        assert loop.log("warning") == loop.log("error") == []


def test_churn_starts_no_pass_and_a_change_of_backends_starts_one(lab):
    edge = {"role": "edge"}
    lab.create(node("edge-1", "192.0.2.21", labels=edge), node("edge-2", "192.0.2.22", labels=edge))
    lab.create(service("web"), service("game", externalTrafficPolicy="Local"))
    _, pods = lab.create(endpoint_slice("web", "edge-1"), endpoint_slice("game", "edge-1"))
    with Replica(lab, namespaces=["default", "shop"], node_selector=edge) as loop:
        assert loop.settle() == 1

        for second in range(10):
            heartbeat = {"type": "Ready", "status": "True", "lastHeartbeatTime": f"2030-01-01T00:00:0{second}Z"}
            lab.cluster.patch("/api/v1/nodes/edge-1/status", {"status": {"conditions": [heartbeat]}})
        lab.set_ready("node-1", False)
        lab.create(service("inner", type="ClusterIP"), service("theirs", loadBalancerClass="example.org/other"))
        lab.create(service("unwatched", namespace="elsewhere"), secret(lab.user))
        lab.create(endpoint_slice("inner", "edge-1"), endpoint_slice("web", "edge-2", name="web-more"))
        lab.edit("web", annotations={"example.org/owner": "us"})
        lab.delete("inner")
        lab.cluster.patch(lab.cluster.path(pods), endpoint_slice("game", "edge-1", "edge-1"))

        # Each watch delivers in order, so a pass for any of the above would show among the causes below.
        lab.cluster.patch(lab.cluster.path(pods), endpoint_slice("game", "edge-2"))
        loop.wait_until(lambda: lab.backends("game") == ["192.0.2.22"])
        loop.settle()
        lab.set_ready("edge-1", False)
        loop.wait_until(lambda: lab.backends("web") == ["192.0.2.22"])
        loop.settle()
        lab.delete("web")
        loop.wait_until(lambda: lab.service("web") is None)
        loop.settle()
        changed = ["EndpointSlice default/game-ipv4", "Node edge-1", "Service default/web"]
        assert loop.causes()[1:] == [f"{each} was modified" for each in changed]
        assert lab.addresses()["elsewhere/unwatched"] == []
        across_namespaces = ("/api/v1/services", "/apis/discovery.k8s.io/v1/endpointslices", "/api/v1/secrets")
        assert not [path for _, path in lab.relay.requests if path.startswith(across_namespaces)]


def test_settings_that_are_edited_count_from_the_next_pass_and_the_watches_follow(lab):
    with Replica(lab, namespaces=["default"]) as loop:
        loop.settle()
        loop.config.write_text("opnsense_lb_namespacs: [default, shop]")
        lab.create(service("web"))
        loop.wait_until(lambda: loop.metric("passes_total", result="failure") >= 2)
        assert len(loop.said("opnsense_lb_namespacs is not a setting", "error")) == 1

        loop.config.write_text("opnsense_lb_namespaces: [default, shop]")
        loop.wait_until(lambda: lab.addresses()["web"])
        loop.wait_until(lambda: len(loop.said("Leading")) == 2)
        loop.settle()
        lab.create(service("till", namespace="shop"))
        loop.wait_until(lambda: lab.addresses()["shop/till"])


def test_the_interval_repairs_what_no_watch_shows_and_quiet_passes_log_nothing(lab):
    lab.create(service("web"), service("odd", annotations={"opnsense.org/pool": "none\nsuch!"}))
    untouched = lab.firewall.backup()
    with Replica(lab, "--interval", 1, verbose=False) as loop:
        loop.wait_until(lambda: loop.metric("passes_total", result="success"))
        logged, passes = loop.log(), loop.metric("passes_total", result="success")
        loop.wait_until(lambda: loop.metric("passes_total", result="success") > passes)
        assert loop.log() == logged
        assert [line["service"] for line in loop.log("warning")] == ["default/odd"]

        lab.firewall.restore(untouched)
        loop.wait_until(lambda: lab.forwards("web"))


def test_a_pass_runs_when_a_node_that_has_flapped_has_waited_long_enough(lab):
    with Replica(lab) as loop:
        loop.settle()
        flapped = {"opnsense.org/flapping-nodes": f"node-3 departures=2 ready=yes since={int(time.time()) - 18}"}
        lab.cluster.patch(LOCK.replace("-lock", "-state"), {"metadata": {"annotations": flapped}})
        lab.create(service("web"))
        loop.wait_until(lambda: lab.rules("web") and "192.0.2.13" in lab.backends("web"))
        assert loop.said("Node node-3 has flapped", "warning")
        assert loop.causes()[-1] == "the interval is over"
