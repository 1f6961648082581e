"""A cluster of six nodes in network namespaces, served by two replicas of the loop that run on two of them."""

from __future__ import annotations

import itertools
import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from benchmarks.traffic import heartbeats
from benchmarks.traffic.timing import every, wait_until
from opnsense_lab import Lab
from opnsense_lab.daemon import Daemon
from opnsense_lab.manifests import Manifest, node
from opnsense_lab.packets import Client, PacketNetwork
from opnsense_lab.programs import locate
from opnsense_lab.simulator import FIREWALL_LOG, FIREWALL_STATISTICS, PF_TABLES, SHOW_STATES, SOURCE_NAT, SYSTEM_STATUS
from opnsense_lb.loop.election import OWN_NODE
from opnsense_lb.loop.fingerprints import ONLY_LOOPBACK

PRIVILEGES = (PF_TABLES, SHOW_STATES, FIREWALL_STATISTICS, SYSTEM_STATUS, FIREWALL_LOG, SOURCE_NAT)
FEATURES = ("live_tables", "health_checks", "clear_states", "verify")
NODES = tuple(f"node-{number}" for number in range(1, 7))
REPLICAS, SPARES, POD_HOST = NODES[:2], NODES[2:5], NODES[5]
METRICS = "127.0.0.1:9090"
_REST_SECONDS = 3  # in which the loop loads its next pass


class Rig:
    def __init__(self, *, is_on: bool, logs: Path | None) -> None:
        self.is_on, self._logs = is_on, logs
        self.lab = Lab(nodes=[node(name, f"192.0.2.{11 + number}", probed=True) for number, name in enumerate(NODES)])
        self.heartbeats = heartbeats.Heartbeats(self.lab.cluster)
        self.replicas: dict[str, Daemon] = {}
        self.without_link: set[str] = set()
        # A node that fails again soon waits longer before it returns, so they take turns.
        self.spares = itertools.cycle(SPARES)
        self._visitors = itertools.count(1)

    def __enter__(self) -> Self:
        with ExitStack() as running:
            lab = running.enter_context(self.lab)
            lab.grant(*PRIVILEGES)
            self.network = running.enter_context(PacketNetwork(lab))
            faults = lab.firewall.core.faults
            faults.request_seconds, faults.save_seconds, faults.reload_seconds = 0.05, 0.5, 2
            for name in NODES:
                self.heartbeats.add(name)
            running.enter_context(every(heartbeats.SECONDS, self.heartbeats.beat))
            running.enter_context(every(60, lab.firewall.run_cron))
            controllers = self._start_controller_manager()
            running.callback(controllers.stop)
            for name in REPLICAS:
                self.replicas[name] = running.enter_context(self._replica(name))
            controllers.wait_until(lambda: "Caches are synced" in controllers.log.read_text())
            for replica in self.replicas.values():
                replica.wait_until(lambda: any(word in replica.log.read_text() for word in ("Leading", "Standing by")))  # noqa: B023
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @contextmanager
    def serving(self, manifests: list[Manifest], *nodes: str) -> Iterator[list[Manifest]]:
        """Services with pods on those nodes, as stored once they have an address. They go when the block ends."""
        cluster, stored = self.lab.cluster, self.lab.create(*manifests)
        names = {made["metadata"]["name"] for made in stored}
        for made in stored:
            self.network.run_pods(made, *nodes)
        wait_until(lambda: all(self.lab.addresses().values()), "the Services have addresses")
        self.rest()
        yield [cluster.get(cluster.path(made)) for made in stored]
        for made in stored:
            cluster.delete(cluster.path(made))
            cluster.delete(cluster.path(self.network.endpoints(made)))
        wait_until(lambda: names.isdisjoint(self.lab.addresses()), "the Services are gone")

    def move_pods(self, service: Manifest, *nodes: str, terminating: str = "") -> None:
        endpoints = self.network.endpoints(service, *nodes, *filter(None, [terminating]))
        if terminating:
            endpoints["endpoints"][-1]["conditions"] = {"ready": False, "serving": True, "terminating": True}
        self.lab.cluster.patch(self.lab.cluster.path(endpoints), endpoints)

    def cut(self, name: str) -> None:
        self.without_link.add(name)
        self.network.set_link(name, up=False)
        self.heartbeats.stop(name)

    def reconnect(self, name: str) -> None:
        self.network.set_link(name, up=True)
        self.heartbeats.resume(name)
        self.without_link.remove(name)

    def backends(self, service: Manifest) -> set[str]:
        """The addresses in pf's table for that Service."""
        firewall = self.lab.firewall
        with firewall.lock:
            rules = (
                rule for rule in firewall.applied.rules.values() if rule["destination.network"] == address_of(service)
            )
            return {member for rule in rules for member in firewall.tables.live.get(rule["target"], ())}

    def visitor(self) -> Client:
        """A client beyond the gateway that the firewall has not seen before."""
        return self.network.add_client("wan", {4: f"198.19.1.{next(self._visitors)}"})

    def leader(self) -> str:
        return next((name for name in REPLICAS if self._last(name, "Leading", "No longer leading") == "Leading"), "")

    def rest(self) -> None:
        """Wait until the leader has had nothing to do for a while."""
        busy_at = time.monotonic()

        def has_rested() -> bool:
            nonlocal busy_at
            if not (leader := self.leader()) or self._last(leader, "A pass starts", "Waiting for") != "Waiting for":
                busy_at = time.monotonic()
            return time.monotonic() - busy_at > _REST_SECONDS

        wait_until(has_rested, "the loop rests")

    def _last(self, replica: str, *openings: str) -> str:
        """Which of these its log said last."""
        log = self.replicas[replica].log.read_text()
        place, opening = max((log.rfind(f'"{words}'), words) for words in openings)
        return opening if place >= 0 else ""

    def _start_controller_manager(self) -> Daemon:
        flags = ("--controllers=node-lifecycle-controller", "--leader-elect=false", "--secure-port=0")
        command = [str(locate("kube-controller-manager")), f"--kubeconfig={self.lab.cluster.kubeconfig}", *flags]
        return Daemon(command, self.lab.directory / "kube-controller-manager.log")

    @contextmanager
    def _replica(self, name: str) -> Iterator[Daemon]:
        """In the node's namespace, where its health checks can reach the lab's nodes and nothing else."""
        home = self.lab.directory / name
        home.mkdir()
        config = home / "settings.yml"
        settings = {"pools": "203.0.113.10-203.0.113.99", **dict.fromkeys(() if self.is_on else FEATURES, False)}
        config.write_text(json.dumps({f"opnsense_lb_{setting}": value for setting, value in settings.items()}))
        variables = self.lab.environment() | {"TMPDIR": str(home), OWN_NODE: name, ONLY_LOOPBACK: ""}
        command = ["env", *map("=".join, variables.items()), sys.executable, "-m", "opnsense_lb", "run"]
        flags = ["--config", str(config), "--verbose", "--log-format", "json"]
        flags += ["--probe-address", "127.0.0.1:0", "--metrics-address", METRICS]
        log = (self._logs or home) / f"{name}-{'on' if self.is_on else 'off'}.log"
        log.write_text("")
        with self.network.nodes[name].running([*command, *flags], log) as replica:
            yield replica


def address_of(service: Manifest) -> str:
    return str(service["status"]["loadBalancer"]["ingress"][0]["ip"])
