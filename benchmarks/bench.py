"""Measure passes and the loop side by side with their baselines, and print the tables of docs/performance.md."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from itertools import count
from statistics import median

from benchmarks import baselines, growth
from benchmarks.gauges import PeakMemory, seconds
from opnsense_lab import Lab
from opnsense_lab.manifests import node, service
from opnsense_lab.relay import Relay
from opnsense_lb.environment import forget_settings
from opnsense_lb.playbooks import Target, run_playbook

NODES = 20
POOL = "10.64.0.0/20"
OTHERS = 5000


@dataclass(frozen=True)
class Cost:
    seconds: float
    floor: float
    megabytes: float
    saves: int
    firewall_requests: int
    cluster_requests: int
    rules_written: int


class Bench:
    def __init__(self, lab: Lab, relay: Relay, rounds: int) -> None:
        self._lab, self._relay, self._rounds = lab, relay, rounds
        self._environment = lab.environment() | {"VIP_POOL": POOL}
        self._numbers = count(1)
        self.empty: list[float] = []

    def stage(self, services: int) -> None:
        self._lab.reset()
        self._lab.create(*(node(f"node-{n}", f"192.0.2.{10 + n}") for n in range(4, NODES + 1)))
        self._lab.create(*(service(f"web-{n}", 80, 443) for n in range(services)))

    def passes(self, services: int) -> dict[str, Cost]:
        return {
            name: self.cost(prepare, self._rounds if name == "quiet pass" else min(self._rounds, 3))
            for name, prepare in self.preparations(services).items()
        }

    def preparations(self, services: int) -> dict[str, Callable[[], object]]:
        """What to do before each kind of pass. Each needs the state that the one before it leaves."""
        lab, nodes = self._lab, iter(range(1, NODES))

        def change_a_service() -> None:
            ports = [{"name": "a", "port": 80}, {"name": "b", "port": 8000 + next(self._numbers)}]
            lab.cluster.patch("/api/v1/namespaces/default/services/web-0", {"spec": {"ports": ports}})

        def lose_a_node() -> None:
            dead = {"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}}
            lab.cluster.patch(f"/api/v1/nodes/node-{next(nodes)}/status", dead)

        return {
            "first pass": lambda: self.stage(services),
            "quiet pass": lambda: None,
            "one changed Service": change_a_service,
            "one lost node": lose_a_node,
        }

    def cost(self, prepare: Callable[[], object], rounds: int) -> Cost:
        """Each timed pass is followed by the floor. One more is counted and weighed, which would slow it."""
        times, floors, firewall = [], [], self._lab.firewall
        for _ in range(rounds):
            prepare()
            times.append(seconds(self.run_pass))
            self.empty.append(seconds(baselines.empty_playbook))
            floors.append(self.empty[-1] + seconds(lambda: baselines.direct_reads(self._lab)))
        prepare()
        before = firewall.backup().rules
        firewall.reset_counters()
        self._relay.reset()
        with self._command("once", KUBECONFIG=str(self._relay.kubeconfig)) as once, PeakMemory(once.pid) as peak:
            if once.wait():
                raise RuntimeError("a pass failed")
        written = sum(before.get(uuid) != rule for uuid, rule in firewall.saved.rules.items())
        requests = len(firewall.requests), len(self._relay.requests)
        return Cost(median(times), median(floors), peak.megabytes, firewall.saves, *requests, written)

    def run_pass(self, pool: str = POOL) -> None:
        [outcome] = run_playbook("reconcile", Target(environment=self._environment | {"VIP_POOL": pool}))
        if outcome.failure or outcome.summary.problems:
            raise RuntimeError(outcome.failure or outcome.summary.problems[0])

    def beside_a_long_alias(self, services: int, entries: int) -> tuple[Cost, Cost]:
        """A quiet pass, and one with a new Service of 200 ports, while rules of the administrator's name that alias."""
        self.stage(services)
        admin = self._lab.firewall.admin
        admin.add_alias("long", [str(ip_address("100.64.0.0") + 2 * n) for n in range(entries)])
        for port in range(8000, 8010):
            admin.add_rule(interface="lan", destination="long", port=port)
        self.run_pass()
        quiet = self.cost(lambda: None, 3)
        admin.add_rule(interface="lan", destination="long", port="")
        return quiet, self.cost(lambda: self._lab.create(service(f"big-{next(self._numbers)}", *range(1000, 1200))), 1)

    def first_pass_with(self, pool: str) -> float:
        """Seconds for ten new IPv6 Services."""
        times = []
        for _ in range(3):
            self.stage(0)
            self._lab.create(*(service(f"six-{n}", ipFamilies=["IPv6"]) for n in range(10)))
            times.append(seconds(lambda: self.run_pass(pool)))
        return median(times)

    def latency(self, services: int) -> float:
        """Seconds from creating a Service to its address, with the loop at rest."""
        self.stage(services)
        times = []
        with self._loop():
            for _ in range(self._rounds + 1):
                times.append(seconds(self._add_a_service))
                time.sleep(6)
        return median(times[1:])

    def loop_memory(self, services: int) -> float:
        self.stage(services)
        self._lab.create(*(service(f"other-{n}", type="ClusterIP", namespace="others") for n in range(OTHERS)))
        with self._loop() as loop, PeakMemory(loop.pid) as peak:
            for _ in range(3):
                self._add_a_service()
                time.sleep(6)
        return peak.megabytes

    def _add_a_service(self) -> None:
        [made] = self._lab.create(service(f"z-{next(self._numbers)}", 80, 443))
        patience = time.monotonic() + 300
        while not self._lab.cluster.get(self._lab.cluster.path(made))["status"]["loadBalancer"]:
            if time.monotonic() > patience:
                raise RuntimeError("the loop did not serve a Service")
            time.sleep(0.02)

    @contextmanager
    def _loop(self) -> Iterator[subprocess.Popen[bytes]]:
        with self._command("run", "--interval", "3600", "--probe-address", "0", "--metrics-address", "0") as loop:
            yield loop

    @contextmanager
    def _command(self, *arguments: str, **more: str) -> Iterator[subprocess.Popen[bytes]]:
        command, environment = [sys.executable, "-m", "opnsense_lb", *arguments], os.environ | self._environment | more
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        ) as process:
            try:
                yield process
            finally:
                process.terminate()


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def head(*cells: str) -> None:
    print()
    row(*cells)
    row(*["---"] * len(cells))


def measure(bench: Bench, lab: Lab, few: int, many: int) -> None:
    head("Services", "Pass", "Seconds", "Floor", "Peak MB", "Saves", "Firewall requests", "Cluster requests")
    costs = {}
    for services in (1, few, many):
        costs[services] = bench.passes(services)
        for name, cost in costs[services].items():
            figures = f"{cost.seconds:.2f}", f"{cost.floor:.2f}", f"{cost.megabytes:.0f}", cost.saves
            row(f"{services:,}", name, *figures, cost.firewall_requests, cost.cluster_requests)
    quiet, first, lost = ({n: costs[n][name] for n in costs} for name in ("quiet pass", "first pass", "one lost node"))

    head("", "Target", "Measured")
    row(f"Quiet pass, {few} Services, against the floor", "at most 2x", f"{quiet[few].seconds / quiet[few].floor:.2f}x")
    bench.stage(0)
    usual = baselines.usual_way(lab, few)
    row(
        f"First pass, {few} Services, against the usual way ({usual:.0f} s)",
        "100x faster",
        f"{usual / first[few].seconds:.0f}x",
    )
    row(f"Quiet pass, {many:,} against {few}", "at most 2x", f"{quiet[many].seconds / quiet[few].seconds:.2f}x")
    row(f"First pass, {many:,} against {few}", "at most 6x", f"{first[many].seconds / first[few].seconds:.2f}x")
    latency, empty = bench.latency(few), median(bench.empty)
    what = f"Service created to address, in the loop ({latency:.2f} s), against an empty playbook ({empty:.2f} s)"
    row(what, "at most 2x", f"{latency / empty:.2f}x")
    saves, rules = max(each.saves for each in lost.values()), max(each.rules_written for each in lost.values())
    row("Saves for one lost node, at any size", "1, and no rule", f"{saves}, and {rules} rules")
    wide, narrow = bench.first_pass_with("2001:db8:9::/64"), bench.first_pass_with("2001:db8:9::/124")
    row("First pass from a /64, against a pool of 16", "the same", f"{wide / narrow:.2f}x")
    row(
        f"Peak memory of the loop, {many:,} Services among {OTHERS:,}",
        "at most 250 MB",
        f"{bench.loop_memory(many):.0f} MB",
    )


def measure_growth(bench: Bench, services: int) -> None:
    head("Entries in the administrator's alias", "Quiet pass, seconds", "A new Service with 200 ports, peak MB")
    for entries in (1, 5_000, 50_000):
        quiet, large = bench.beside_a_long_alias(services, entries)
        row(f"{entries:,}", f"{quiet.seconds:.2f}", f"{large.megabytes:.0f}")
    head("Job", "Processor ms at a tenth of the size", "At that size", "Growth")
    for job, small, whole in growth.growth():
        row(job, f"{small * 1000:.0f}", f"{whole * 1000:.0f}", f"{whole / small:.1f}x")
    head("Settings file", "Seconds until it is refused")
    for name, took in growth.refusals():
        row(name, f"{took:.1f}")


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5, choices=range(1, 16), metavar="N", help="runs for a median")
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 1000], metavar=("FEW", "MANY"))
    parser.add_argument("--only-growth", action="store_true", help="print only the tables on growth")
    arguments = parser.parse_args()
    forget_settings()
    with Lab() as lab, Relay(lab.cluster) as relay:
        bench = Bench(lab, relay, arguments.rounds)
        if not arguments.only_growth:
            measure(bench, lab, *arguments.sizes)
        measure_growth(bench, arguments.sizes[0])


if __name__ == "__main__":
    main()
