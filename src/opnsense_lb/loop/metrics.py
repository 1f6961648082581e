"""What Prometheus scrapes. docs/monitoring.md lists it."""

from __future__ import annotations

from collections.abc import Mapping

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from opnsense_lb.collection import Failure, Summary

_BUCKETS = (1, 2, 3, 5, 10, 20, 30, 60, 120, 300)
_OUT = ("draining", "dead")


class Metrics:
    def __init__(self) -> None:
        self.registry = own = CollectorRegistry()
        ProcessCollector(registry=own)
        self._passes = Counter("opnsense_lb_passes", "Passes that have ended.", ["result"], registry=own)
        self._duration = Histogram(
            "opnsense_lb_pass_duration_seconds", "How long passes take.", buckets=_BUCKETS, registry=own
        )
        self._last_success = Gauge(
            "opnsense_lb_last_success_timestamp_seconds", "When a pass last completed here; 0 if none.", registry=own
        )
        self._services = Gauge("opnsense_lb_services", "Services of our class.", ["state"], registry=own)
        # Not `namespace` and `service`, which the Prometheus Operator gives to the pod that it scrapes.
        self._degraded = Gauge(
            "opnsense_lb_service_degraded",
            "1 for each reason why a served Service loses traffic.",
            ["service_namespace", "service_name", "reason"],
            registry=own,
        )
        self._pool_size = Gauge("opnsense_lb_pool_size", "Addresses in a pool.", ["pool"], registry=own)
        self._pool_used = Gauge("opnsense_lb_pool_used", "Addresses that Services hold.", ["pool"], registry=own)
        self._saves = Counter("opnsense_lb_firewall_saves", "Saves of the firewall's configuration.", registry=own)
        self._applies = Counter("opnsense_lb_firewall_applies", "Passes that applied what was saved.", registry=own)
        self._leader = Gauge("opnsense_lb_leader", "1 on the replica that runs the passes.", registry=own)
        self._paused = Gauge("opnsense_lb_paused", "1 on the leader while every runner is paused.", registry=own)
        self._node_health = Gauge(
            "opnsense_lb_node_health", "1 for what this replica's health checks say.", ["node", "state"], registry=own
        )
        self._node_failures = Counter("opnsense_lb_node_failures", "Times that a node failed its checks.", registry=own)
        self._not_loaded = Gauge("opnsense_lb_forwards_not_loaded", "Forwards that pf lacks.", registry=own)
        # A counter that first appears at 1 shows no increase.
        for result in ("success", "failure"):
            self._passes.labels(result)

    def record(self, summary: Summary, failure: Failure | None, seconds: float) -> None:
        self._duration.observe(seconds)
        self._saves.inc(summary.saves)
        self._applies.inc(any(step.action == "apply" for step in summary.changes))
        # A pass that could not read the cluster counts no Services, which is not the same as none.
        if not failure or any(summary.states.values()):
            self._paused.set(bool(summary.pause))
            for state, number in summary.states.items():
                self._services.labels(state).set(number)
        if summary.pools:
            for gauge in (self._pool_size, self._pool_used):
                gauge.clear()
            for pool in summary.pools:
                self._pool_size.labels(pool.name).set(pool.size)
                self._pool_used.labels(pool.name).set(pool.used)
        if not failure and not summary.pause:
            self._degraded.clear()
            for service, reasons in summary.degraded.items():
                for reason in reasons:
                    self._degraded.labels(*service.split("/"), reason).set(1)
        if summary.pf.unloaded_forwards is not None:
            self._not_loaded.set(summary.pf.unloaded_forwards)
        if not failure:
            self._last_success.set_to_current_time()
        self._passes.labels("failure" if failure else "success").inc()

    def set_node_states(self, before: Mapping[str, str], states: Mapping[str, str]) -> None:
        for node, state in states.items() - before.items():
            self._node_health.labels(node, state).set(1)
            self._node_failures.inc(state in _OUT and before.get(node) not in _OUT)
        for node, state in before.items() - states.items():
            self._node_health.remove(node, state)

    def set_leader(self, is_leader: bool) -> None:
        self._leader.set(is_leader)
        if not is_leader:
            self._paused.set(0)
            self._not_loaded.set(0)
            # The new leader counts them now, and a sum over replicas must not count them twice.
            for gauge in (self._services, self._degraded, self._pool_size, self._pool_used):
                gauge.clear()
