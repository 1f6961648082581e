"""What starts a pass, and what does not."""

import time

from opnsense_lb.lab.manifests import service
from support.loop import Replica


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
