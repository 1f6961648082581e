"""Measure with real packets what traffic loses by default, and with the failover features off. It needs root.

The firewall takes 50 ms for a request, 0.5 s for a save and 2 s for a reload.
"""

from __future__ import annotations

import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path
from statistics import median_high

from benchmarks.tables import head, row
from benchmarks.traffic import rows
from benchmarks.traffic.outages import Outage
from benchmarks.traffic.rig import Rig
from benchmarks.traffic.rows import Figures, Lengths
from opnsense_lb.environment import forget_settings

# In this order, the counts are taken before a cut link has left anything to be saved later.
MEASUREMENTS = {
    "churn": rows.churn,
    "rolling": rows.rolling_update,
    "sources": rows.new_source_ranges,
    "local": rows.cluster_to_local,
    "dead-node": rows.dead_node,  # and the UDP flow on it
    "leader": rows.dead_leader,
    "load": rows.load,
    "probing": rows.probing,
}
SHORT = ("rolling", "sources", "local", "dead-node", "leader")
# A figure's name, its row, its goal in seconds, and how many times faster than with the features off it should be.
_OUTAGES = (
    ("connections", "A node dies, until the last failed connection", 2, 23),
    ("flow", "A steady UDP flow on that node, until it is answered again", 2.5, None),
    ("leader", "The leader's node dies, until the last failed connection", 6, None),
)
_CHANGES = {"rolling": "A rolling update", "sources": "New source ranges", "local": "`Cluster` to `Local`"}
_NOT_MEASURED = "not measured"


def measure(names: list[str], lengths: Lengths, *, is_on: bool, logs: Path | None) -> Figures:
    figures: Figures = {}
    with Rig(is_on=is_on, logs=logs) as rig:
        for name in names:
            started = time.monotonic()
            figures |= (found := MEASUREMENTS[name](rig, lengths))
            print(
                f"{name}, {'on' if is_on else 'off'}: {time.monotonic() - started:.0f} s, {dict(found)}",
                file=sys.stderr,
            )
    return figures


def table(off: Figures, on: Figures, lengths: Lengths) -> Iterator[tuple[str, str, str, str, str]]:
    for name, title, seconds, times in _OUTAGES:
        if name in on:
            middle = median_high(on[name])
            goal, result = f"{seconds} s", _verdict(middle.has_ended and middle.seconds <= seconds)
            if times:
                goal, result = f"{goal}; {times}x faster", f"{result}; {_speedup(off.get(name), on[name], times)}"
            yield title, _outage(off.get(name)), _outage(on[name]), goal, result
    for name, title in _CHANGES.items():
        if name in on:
            yield title, str(off.get(name, _NOT_MEASURED)), str(on[name]), "0 failed", _verdict(not on[name].failed)
    if counts := on.get("churn"):
        title = f"Ten `Local` Services each change nodes every 10 s, for {lengths.churn_seconds} s"
        result = _verdict(not counts["saves"] and not counts["reloads"])
        yield title, _counts(off.get("churn")), _counts(counts), "0 saves, 0 reloads", result
    if "taken out" in on:
        title = f"Nodes taken out of a healthy cluster with every core busy, in {lengths.load_seconds} s"
        yield title, "no checks", str(on["taken out"]), "0", _verdict(not on["taken out"])
    if "probing" in on:
        before, after = (f"{figures['probing']:.1%}" if figures else _NOT_MEASURED for figures in (off, on))
        title = f"The leader's share of a core, with {rows.PROBED_NODES} nodes"
        yield title, before, after, "under 10%", _verdict(on["probing"] < 0.1)


def _outage(trials: list[Outage] | None) -> str:
    if not trials:
        return _NOT_MEASURED
    middle, worst = (
        f"{'' if outage.has_ended else 'over '}{outage.seconds:.1f} s" for outage in (median_high(trials), max(trials))
    )
    return f"{middle} (worst {worst})" if len(trials) > 1 else middle


def _speedup(off: list[Outage] | None, on: list[Outage], target: int) -> str:
    if not off:
        return "no baseline"
    before, after = median_high(off), median_high(on)
    if not after.has_ended:
        return f"no end seen, {_verdict(False)}"
    ratio = before.seconds / after.seconds
    text = f"{'' if before.has_ended else 'over '}{ratio:.1f}x"
    return f"{text}, {_verdict(ratio >= target)}"


def _counts(counts: dict[str, int] | None) -> str:
    if not counts:
        return _NOT_MEASURED
    return f"{counts['saves']} saves, {counts['reloads']} reloads, {counts['edits']} table edits"


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.traffic", description=__doc__)
    flag = parser.add_argument
    usual, listed = (*SHORT, "load"), f"{', '.join(MEASUREMENTS)} (all but churn and probing)"
    flag("--only", nargs="+", choices=MEASUREMENTS, metavar="ROW", help=listed)
    flag("--short", action="store_true", help="one round, no load row, and the features off only for the dead node")
    flag("--rounds", type=int, choices=range(1, 6), metavar="N", help="of each row, up to 5 (3)")
    flag("--load-seconds", type=int, default=Lengths.load_seconds, metavar="S", help="of the load row (600)")
    flag("--no-baseline", action="store_true", help="leave out the run with the features off")
    flag("--logs", type=Path, metavar="FOLDER", help="keep the replicas' logs in this folder")
    arguments = parser.parse_args()
    lengths = Lengths(
        arguments.rounds or (1 if arguments.short else Lengths.rounds), load_seconds=arguments.load_seconds
    )
    names = [name for name in MEASUREMENTS if name in (arguments.only or (SHORT if arguments.short else usual))]
    if arguments.logs:
        arguments.logs.mkdir(parents=True, exist_ok=True)
    forget_settings()
    on = measure(names, lengths, is_on=True, logs=arguments.logs)
    compared = [name for name in names if (name == "dead-node" if arguments.short else name != "load")]
    compared = [] if arguments.no_baseline else compared
    off = measure(compared, lengths, is_on=False, logs=arguments.logs) if compared else {}
    head("", "Features off", "By default", "Goal", "Result")
    for cells in table(off, on, lengths):
        row(*cells)


if __name__ == "__main__":
    main()
