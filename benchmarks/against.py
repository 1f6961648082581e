"""Run the benchmark's passes with this checkout and another in turn, and print the medians of both."""

from __future__ import annotations

import os
import subprocess
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks.gauges import PeakMemory, processor_seconds_of_children
from benchmarks.scenes import NODES, POOL, Bench, bench_lab
from benchmarks.tables import head, row
from opnsense_lab import Lab
from opnsense_lab.relay import Relay

HERE = Path(__file__).parents[1]
COMMAND = ".venv/bin/opnsense-lb"
# Each run of "one lost node" loses another, and one must be left.
MOST_ROUNDS = (NODES - 1) // 2
COLUMNS = {
    "Seconds": 2,
    "Processor seconds": 2,
    "Peak MB": 1,
    "Saves": 0,
    "Firewall requests": 0,
    "Cluster requests": 0,
}


class Run(NamedTuple):
    seconds: float
    processor_seconds: float
    megabytes: float
    saves: int
    firewall_requests: int
    cluster_requests: int


class Comparison:
    def __init__(self, lab: Lab, relay: Relay, other: Path) -> None:
        self._lab, self._relay, self._checkouts = lab, relay, (HERE, other)
        self._environment = os.environ | lab.environment() | {"VIP_POOL": POOL, "KUBECONFIG": str(relay.kubeconfig)}

    def take_turns(self, prepare: Callable[[], object], rounds: int) -> tuple[list[Run], list[Run]]:
        """Who goes first alternates, so that a drift in the machine's speed favours neither."""
        runs: tuple[list[Run], list[Run]] = ([], [])
        for number in range(rounds):
            for side in (1, 0) if number % 2 else (0, 1):
                prepare()
                runs[side].append(self._run(self._checkouts[side]))
        return runs

    def _run(self, checkout: Path) -> Run:
        firewall, command = self._lab.firewall, [str(checkout / COMMAND), "once"]
        firewall.reset_counters()
        self._relay.reset()
        started, used = time.perf_counter(), processor_seconds_of_children()
        with (
            subprocess.Popen(
                command,
                cwd=checkout,
                env=self._environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            ) as once,
            PeakMemory(once.pid) as peak,
        ):
            printed, _ = once.communicate()
            times = time.perf_counter() - started, processor_seconds_of_children() - used
        if once.returncode or " 0 pending" not in printed:
            raise SystemExit(f"A pass of {checkout} did not serve every Service:\n{printed[-2000:]}")
        return Run(*times, peak.megabytes, firewall.saves, len(firewall.requests), len(self._relay.requests))


def cells(ours: list[Run], theirs: list[Run]) -> list[str]:
    shown = []
    for column, decimals in enumerate(COLUMNS.values()):
        here, there = (median(run[column] for run in runs) for runs in (ours, theirs))
        shown.append(f"{here:.{decimals}f} / {there:.{decimals}f}" + (f" = {here / there:.2f}" if there else ""))
    return shown


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, metavar="OTHER", help="another checkout, with its own .venv")
    parser.add_argument("--rounds", type=int, default=6, choices=range(1, MOST_ROUNDS + 1), help="runs for a median")
    parser.add_argument("--sizes", type=int, nargs="+", default=[1, 100, 1000], metavar="N", help="numbers of Services")
    arguments = parser.parse_args()
    other = arguments.other.absolute()
    if not (other / COMMAND).exists():
        parser.error(f"{other} has no {COMMAND}. Run `make venv` there.")
    if min(arguments.sizes) < 1:
        parser.error("each size must be at least 1")
    with bench_lab() as (lab, relay):
        bench, comparison = Bench(lab, relay, arguments.rounds), Comparison(lab, relay, other)
        # Not measured: Python compiles each checkout's files at their first use.
        comparison.take_turns(lambda: bench.stage(1), 1)
        print(f"Each cell: this checkout / {other} = their ratio")
        head("Services", "Pass", *COLUMNS)
        for services in arguments.sizes:
            for name, prepare in bench.preparations(services).items():
                rounds = (arguments.rounds + 1) // 2 if name == "first pass" else arguments.rounds
                row(f"{services:,}", name, *cells(*comparison.take_turns(prepare, rounds)))


if __name__ == "__main__":
    main()
