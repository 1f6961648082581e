"""Measure speed and memory, and print them beside their goals: the table of docs/performance.md."""

from __future__ import annotations

from argparse import ArgumentParser
from functools import partial
from statistics import median

from benchmarks.scenes import OTHERS, Bench, bench_lab
from benchmarks.tables import head, row

LONG_ALIAS = 250_000


def ratio_row(what: str, goal: float, seconds: float, baseline: float) -> None:
    ratio = seconds / baseline
    row(what, f"{goal:g}x", f"{ratio:.2f}x ({seconds:.2f} s against {baseline:.2f} s)", verdict(ratio, goal))


def memory_row(what: str, goal: int, megabytes: float) -> None:
    row(what, f"{goal} MB", f"{megabytes:.0f} MB", verdict(megabytes, goal))


def verdict(measured: float, goal: float) -> str:
    return "met" if measured <= goal else "missed"


def measure(bench: Bench, rounds: int, few: int, many: int, others: int) -> None:
    """In the order that stages the lab least often, since a thousand Services take long to make and to remove."""
    head("", "Goal", "Measured", "Result")
    bench.stage(few)
    bench.run_pass()
    ratio_row(f"Quiet pass, {few:,} Services, against the floor", 1.3, *bench.against_the_floor(lambda: None, rounds))
    what = f"The whole `opnsense-lb once`, {few:,} Services, against an empty `ansible-playbook`"
    ratio_row(what, 2, *bench.once_against_ansible())
    what = "New Service to address in the loop, against an empty playbook"
    ratio_row(what, 0.5, bench.latency(few), median(bench.empty))
    what = f"Quiet pass, {few:,} Services, with an alias of {LONG_ALIAS:,} entries as a source, against one without"
    ratio_row(what, 1.1, *bench.with_a_long_source(few, LONG_ALIAS))

    first = bench.against_the_floor(partial(bench.stage, many), min(rounds, 3))
    ratio_row(f"First pass, {many:,} Services, against the floor", 6, *first)
    ratio_row(f"Quiet pass, {many:,} Services, against the floor", 1.6, *bench.against_the_floor(lambda: None, rounds))

    bench.stage(many)
    memory_row(f"Peak memory of a first pass, {many:,} Services", 148, bench.pass_memory())
    memory_row(f"Peak memory of the loop, {many:,} Services beside {others:,}", 166, bench.loop_memory(many, others))


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7, choices=range(1, 16), metavar="N", help="runs for a median")
    parser.add_argument("--sizes", type=int, nargs=2, default=[100, 1000], metavar=("FEW", "MANY"))
    parser.add_argument("--others", type=int, default=OTHERS, metavar="N", help="Services that are not ours")
    arguments = parser.parse_args()
    few, many = arguments.sizes
    with bench_lab() as (lab, relay):
        measure(Bench(lab, relay, arguments.rounds), arguments.rounds, few, many, arguments.others)


if __name__ == "__main__":
    main()
