"""Fill a lab with Services, and measure passes and the loop in it, side by side with their baselines."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from ipaddress import ip_address
from itertools import count
from statistics import median

from benchmarks import baselines
from benchmarks.gauges import PeakMemory, seconds
from opnsense_lab import Lab
from opnsense_lab.manifests import node, service
from opnsense_lab.relay import Relay
from opnsense_lb.environment import forget_settings
from opnsense_lb.playbooks import Target, run_playbook

NODES = 20
POOL = "100.64.0.0/20"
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


@contextmanager
def bench_lab(privileges: Sequence[str] = ()) -> Iterator[tuple[Lab, Relay]]:
    forget_settings()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installation has bytecode, so a checkout must get it too.
    with Lab(privileges=privileges) as lab, Relay(lab.cluster) as relay:
        yield lab, relay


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
        """After the timed passes, one more is counted and weighed, which would slow it."""
        times, firewall = self.against_the_floor(prepare, rounds), self._lab.firewall
        prepare()
        before = firewall.backup().rules
        firewall.reset_counters()
        self._relay.reset()
        megabytes = self.pass_memory(KUBECONFIG=str(self._relay.kubeconfig))
        written = sum(before.get(uuid) != rule for uuid, rule in firewall.saved.rules.items())
        requests = len(firewall.requests), len(self._relay.requests)
        return Cost(*times, megabytes, firewall.saves, *requests, written)

    def against_the_floor(self, prepare: Callable[[], object], rounds: int) -> tuple[float, float]:
        """The median seconds of a pass and of the floor, which follows each pass."""
        times, floors = [], []
        for _ in range(rounds):
            prepare()
            times.append(seconds(self.run_pass))
            self.empty.append(seconds(baselines.empty_playbook))
            floors.append(self.empty[-1] + seconds(lambda: baselines.direct_reads(self._lab)))
        return median(times), median(floors)

    def once_against_ansible(self) -> tuple[float, float]:
        """The median seconds of the whole command and of an empty ansible-playbook, which take turns."""
        runs = [(seconds(self._once), seconds(baselines.empty_command)) for _ in range(self._rounds)]
        return median(once for once, _ in runs), median(empty for _, empty in runs)

    def _once(self) -> None:
        with self._command("once") as once:
            _await_success(once)

    def pass_memory(self, **environment: str) -> float:
        with self._command("once", **environment) as once, PeakMemory(once.pid) as peak:
            _await_success(once)
        return peak.megabytes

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

    def with_a_long_source(self, services: int, entries: int) -> tuple[float, float]:
        """The median seconds of a quiet pass where a Service allows a downloaded alias, and with no such alias."""

        def quiet() -> float:
            self.run_pass()
            return median(seconds(self.run_pass) for _ in range(self._rounds))

        self.stage(services)
        without, first = quiet(), ip_address("100.64.0.0")
        self._lab.firewall.admin.add_list("long", [str(first + 2 * n) for n in range(entries)])
        asking = {"metadata": {"annotations": {"opnsense.org/allow-from": "long"}}}
        self._lab.cluster.patch("/api/v1/namespaces/default/services/web-0", asking)
        return quiet(), without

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

    def loop_memory(self, services: int, others: int = OTHERS) -> float:
        self.stage(services)
        self._lab.create(*(service(f"other-{n}", type="ClusterIP", namespace="others") for n in range(others)))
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


def _await_success(once: subprocess.Popen[bytes]) -> None:
    if once.wait():
        raise RuntimeError("a pass failed")
