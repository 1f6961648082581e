"""Measure with real packets what live tables, health checks, clearing states and verifying gain. It needs root."""

from __future__ import annotations

import sys
import time
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import replace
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
    "rolling": rows.rolling_update,
    "churn": rows.churn,
    "dead-node": rows.dead_node,
    "dead-node-churn": rows.dead_node_under_churn,
    "leader": rows.dead_leader,
    "busy": rows.busy,
    "probing": rows.probing,
}
SHORT = Lengths(trials=1, replaced_pods=2, churn_seconds=15, busy_seconds=15, probing_seconds=5)
# A figure's name, its row, and how many times faster it should be with the settings on.
_OUTAGES = (
    ("connections", "A node's link is cut, until the last failed connection", 15),
    ("under churn", "The same, while ten Services change nodes", None),
    ("flow", "The same, until a running UDP flow is answered again", 12),
    ("sticky", "The same, until a `ClientIP` client is answered again", 12),
    ("leader", "Until the last failed connection, when the leader ran on that node", 2),
)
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
    for name, title, target in _OUTAGES:
        if name in on:
            goal = f"{target}x faster" if target else "none"
            yield title, _outage(off.get(name)), _outage(on[name]), goal, _speedup(off.get(name), on[name], target)
    counted = {
        "rolling": f"{lengths.replaced_pods} pods of a `Local` Service are replaced, with 3 s of grace",
        "churn": f"Ten `Local` Services each change nodes every 10 s, for {lengths.churn_seconds} s",
    }
    for name, title in counted.items():
        if name in on:
            zeros = [key for key in ("failed", "saves", "reloads") if key in on[name]]
            goal, result = ", ".join(f"0 {key}" for key in zeros), _verdict(not any(map(on[name].get, zeros)))
            yield title, _counts(off.get(name)), _counts(on[name]), goal, result
    if "taken out" in on:
        title = f"Nodes taken out of a healthy cluster with every core busy, in {lengths.busy_seconds} s"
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


def _speedup(off: list[Outage] | None, on: list[Outage], target: int | None) -> str:
    if not off:
        return "no baseline"
    before, after = median_high(off), median_high(on)
    if not after.has_ended:
        return f"no end seen, {_verdict(False)}"
    ratio = before.seconds / after.seconds
    text = f"{'' if before.has_ended else 'over '}{ratio:.1f}x"
    return f"{text}, {_verdict(ratio >= target)}" if target else text


def _counts(counts: dict[str, int] | None) -> str:
    if not counts:
        return _NOT_MEASURED
    failed = f"{counts['failed']} of {counts['of']} failed, " if "failed" in counts else ""
    return f"{failed}{counts['saves']} saves, {counts['reloads']} reloads, {counts['edits']} table edits"


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def main() -> None:
    parser = ArgumentParser(prog="python -m benchmarks.traffic", description=__doc__)
    flag = parser.add_argument
    flag("--only", nargs="+", choices=MEASUREMENTS, default=MEASUREMENTS, metavar="ROW", help=", ".join(MEASUREMENTS))
    flag("--short", action="store_true", help="one trial and a few seconds, to see that it works")
    flag("--trials", type=int, choices=range(1, 6), metavar="N", help="cuts of a link with the settings on (3)")
    flag("--no-baseline", action="store_true", help="leave out the run with the settings off")
    flag("--logs", type=Path, metavar="FOLDER", help="keep the replicas' logs in this folder")
    arguments = parser.parse_args()
    lengths = SHORT if arguments.short else Lengths()
    lengths = replace(lengths, trials=arguments.trials or lengths.trials)
    names = [name for name in MEASUREMENTS if name in arguments.only]
    if arguments.logs:
        arguments.logs.mkdir(parents=True, exist_ok=True)
    forget_settings()
    on = measure(names, lengths, is_on=True, logs=arguments.logs)
    compared = [] if arguments.no_baseline else [name for name in names if name != "busy"]
    off = measure(compared, lengths, is_on=False, logs=arguments.logs) if compared else {}
    head("", "Settings off", "Settings on", "Target", "Result")
    for cells in table(off, on, lengths):
        row(*cells)


if __name__ == "__main__":
    main()
