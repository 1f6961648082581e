"""Run `status` and `plan` in turn on the same Services, and print the medians of both."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from argparse import ArgumentParser
from collections.abc import Mapping
from statistics import median

import yaml

from benchmarks.gauges import processor_seconds_of_children
from benchmarks.scenes import POOL, Bench, bench_lab
from benchmarks.tables import head, row
from opnsense_lab import Lab
from opnsense_lab.simulator import FIREWALL_STATISTICS

COMMANDS = ("status", "plan")


def run(arguments: list[str], environment: Mapping[str, str], services: int) -> tuple[float, float]:
    """Its seconds, by the clock and of the processor."""
    started, used = time.perf_counter(), processor_seconds_of_children()
    command = [sys.executable, "-m", "opnsense_lb", *arguments]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    times = time.perf_counter() - started, processor_seconds_of_children() - used
    if done.returncode or done.stdout.count("default/web-") != services:
        raise SystemExit(f"{arguments[0]} did not list each Service once:\n{done.stdout[-1000:]}{done.stderr}")
    return times


def compare(lab: Lab, services: int, rounds: int, verify: bool) -> list[str]:
    """Who goes first alternates, so that a drift in the machine's speed favours neither."""
    config = lab.directory / "settings.yml"
    config.write_text(yaml.safe_dump({"opnsense_lb_verify": verify}))
    environment = os.environ | lab.environment() | {"VIP_POOL": POOL}
    runs: dict[str, list[tuple[float, float]]] = {name: [] for name in COMMANDS}
    for number in range(rounds):
        for name in COMMANDS[:: -1 if number % 2 else 1]:
            runs[name].append(run([name, "--config", str(config)], environment, services))
    medians = ([median(times[column] for times in runs[name]) for name in COMMANDS] for column in (0, 1))
    return [f"{status:.2f} / {plan:.2f} = {status / plan:.2f}" for status, plan in medians]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8, choices=range(1, 31), metavar="N", help="runs for a median")
    parser.add_argument("--services", type=int, default=1000, choices=range(1, 4001), metavar="N", help="how many")
    arguments = parser.parse_args()
    with bench_lab([FIREWALL_STATISTICS]) as (lab, relay):
        bench = Bench(lab, relay, arguments.rounds)
        bench.stage(arguments.services)
        bench.run_pass()
        print("Each cell: status / plan = their ratio")
        head("Services", "verify", "Seconds", "Processor seconds")
        for verify in (False, True):
            cells = compare(lab, arguments.services, arguments.rounds, verify)
            row(f"{arguments.services:,}", "on" if verify else "off", *cells)


if __name__ == "__main__":
    main()
