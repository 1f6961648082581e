"""Print what each kind of pass costs at each size, and how the work grows with hostile input."""

from __future__ import annotations

from argparse import ArgumentParser

from benchmarks import baselines, growth
from benchmarks.scenes import Bench, bench_lab
from benchmarks.tables import head, row
from opnsense_lab import Lab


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
    bench.stage(0)
    usual = baselines.usual_way(lab, few)
    row(
        f"First pass, {few} Services, against the usual way ({usual:.0f} s)",
        "100x faster",
        f"{usual / first[few].seconds:.0f}x",
    )
    row(f"Quiet pass, {many:,} against {few}", "at most 2x", f"{quiet[many].seconds / quiet[few].seconds:.2f}x")
    row(f"First pass, {many:,} against {few}", "at most 6x", f"{first[many].seconds / first[few].seconds:.2f}x")
    saves, rules = max(cost.saves for cost in lost.values()), max(cost.rules_written for cost in lost.values())
    row("Saves for one lost node, at any size", "1, and no rule", f"{saves}, and {rules} rules")
    wide, narrow = bench.first_pass_with("2001:db8:9::/64"), bench.first_pass_with("2001:db8:9::/124")
    row("First pass from a /64, against a pool of 16", "the same", f"{wide / narrow:.2f}x")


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
    with bench_lab() as (lab, relay):
        bench = Bench(lab, relay, arguments.rounds)
        if not arguments.only_growth:
            measure(bench, lab, *arguments.sizes)
        measure_growth(bench, arguments.sizes[0])


if __name__ == "__main__":
    main()
