"""Output for people: tables, and colour only on a terminal."""

from __future__ import annotations

import json
import os
import signal
import sys
from collections.abc import Callable, Iterable, Sequence

from opnsense_lb.collection import Finding, Summary, to_plain
from opnsense_lb.playbooks import Outcome
from opnsense_lb.shutdown import TERMINATED, ending_at_once

_COLOURS = {"red": 31, "green": 32, "yellow": 33, "bold": 1, "faint": 2}
_LEVELS = {"ok": "green", "warning": "yellow", "error": "red"}
_ACTIONS = {"create": "green", "claim": "green", "delete": "red", "release": "red"}


def paint(text: str, colour: str) -> str:
    wanted = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m" if wanted else text


def printable(text: object) -> str:
    """Text from the cluster or the firewall must not steer the terminal."""
    return "".join(char if char.isprintable() or char == "\n" else "?" for char in str(text))


def storable(argument: str) -> str:
    """Bytes that are not text in this terminal's encoding could not be passed on."""
    return argument.encode(errors="replace").decode()


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(head), *([printable(cell) or "-" for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([paint(lines[0], "bold"), *lines[1:]])


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(values: Sequence[object], most: int = 3) -> str:
    """A table's cell: the first few, and how many more there are."""
    return ",".join(map(str, values[:most])) + (f" +{len(values) - most}" if len(values) > most else "")


def tally(summary: Summary) -> str:
    return f"{count(len(summary.changes), 'change')}, {count(summary.saves, 'firewall save')}"


def print_title(text: str) -> None:
    print(paint(f"\n# {text}", "bold"), flush=True)


def print_heading(outcome: Outcome, outcomes: Sequence[Outcome]) -> None:
    if len(outcomes) > 1:
        print(paint(f"== {outcome.host}", "bold"), flush=True)


def print_report(
    outcomes: Sequence[Outcome], as_json: bool, content: Callable[[Outcome], object], show: Callable[[Outcome], None]
) -> None:
    """For each host: its `content` for scripts, or what `show` prints for people."""
    if as_json:
        print(
            json.dumps({"clusters": [outcome.document(to_plain(content(outcome))) for outcome in outcomes]}, indent=2)
        )
    for outcome in outcomes:
        if not as_json:
            print_heading(outcome, outcomes)
            print_cluster(outcome)
            if not outcome.failure:
                show(outcome)
        print_failure(outcome)


def print_cluster(outcome: Outcome) -> None:
    if outcome.cluster:
        print(printable(f"Using {outcome.cluster}."), end="\n\n")


def print_differences(outcome: Outcome) -> None:
    comparison = outcome.summary.comparison
    if comparison and comparison.differences:
        print("These settings differ from those that were in force (in force -> given):")
        print(*(f"  {printable(difference)}" for difference in comparison.differences), sep="\n", end="\n\n")


def print_changes(outcome: Outcome) -> None:
    summary = outcome.summary
    for step in summary.changes:
        print(paint(printable(step), _ACTIONS.get(step.action, "yellow")))
    for change in summary.exposures:
        print(paint(printable(change), "bold"))
    for problem in summary.own_problems():
        print(f"{paint('warning', 'yellow')} {printable(problem)}")


def print_findings(findings: Sequence[Finding]) -> None:
    for finding in findings:
        print(paint(f"{finding.level:7}", _LEVELS[finding.level]), printable(f"{finding.topic}: {finding.message}"))
    levels = [finding.level for finding in findings]
    print(f"{count(levels.count('error'), 'error')}, {count(levels.count('warning'), 'warning')}.")


def print_failure(outcome: Outcome) -> None:
    if outcome.failure:
        sys.stdout.flush()
        host = f"{outcome.host}: " if outcome.host not in ("", "localhost") else ""
        print(f"opnsense-lb: {host}{printable(outcome.failure.message)}", file=sys.stderr)


def agrees(question: str) -> bool:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with ending_at_once(TERMINATED):
            return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except EOFError:
        print()
        return False
