"""What the firewall exposes now, one row for each frontend."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Callable, Sequence

from opnsense_lb.collection import FrontendRow, Overview, from_plain, to_plain
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import count, paint, print_cluster, print_failure, print_heading, printable, some, table

_COLUMNS: dict[str, Callable[[FrontendRow], object]] = {
    "INTERFACE": lambda row: row.interface,
    "ADDRESS": lambda row: row.address or "",
    "PORTS": lambda row: some(row.ports, most=8),
    "FROM": lambda row: "ANYONE" if row.public else "anyone" if row.sources is None else some(row.sources),
    "SERVICE": lambda row: row.service,
    "BACKENDS": lambda row: some(row.targets) or f"{row.healthy_backends}/{row.backends}",
}
# These are shown only if some row has something to say.
_FURTHER_COLUMNS: dict[str, Callable[[FrontendRow], object]] = {
    "NAMES": lambda row: some(row.hostnames),
    "PACKETS": lambda row: row.counters.packets if row.counters else "",
    "STATES": lambda row: row.counters.states if row.counters else "",
    "NOTE": lambda row: "; ".join(_notes(row)),
}


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("status", Target.of(arguments), should_stop=Shutdown().is_requested)
    if arguments.json:
        print(json.dumps({"clusters": [each.document(to_plain(overview_of(each))) for each in outcomes]}, indent=2))
    for outcome in outcomes:
        if not arguments.json:
            print_heading(outcome, outcomes)
            print_cluster(outcome)
            if not outcome.failure:
                print_overview(overview_of(outcome))
        print_failure(outcome)
    return exit_code(outcomes)


def overview_of(outcome: Outcome) -> Overview:
    return from_plain(Overview, outcome.results.get("overview", {}))


def print_overview(overview: Overview) -> None:
    rows = overview.frontends
    if rows:
        print(_table(rows))
    print(f"{count(len(rows), 'frontend')}, {sum(row.public for row in rows)} open to ANYONE from a WAN.")
    if overview.pending:
        print(printable(f"Pending: {some(overview.pending, most=10)}. `opnsense-lb explain` says why."))
    if overview.waiting_changes:
        print(f"The next pass makes {count(overview.waiting_changes, 'change')}. `opnsense-lb plan` lists them.")
    if overview.pause:
        print(overview.pause)


def _table(rows: Sequence[FrontendRow]) -> str:
    further = {name: cell for name, cell in _FURTHER_COLUMNS.items() if any(cell(row) != "" for row in rows)}
    columns = _COLUMNS | further
    head, *lines = table(list(columns), ([cell(row) for cell in columns.values()] for row in rows)).split("\n")
    return "\n".join(
        [head, *(paint(line, "red") if row.public else line for line, row in zip(lines, rows, strict=False))]
    )


def _notes(row: FrontendRow) -> list[str]:
    return [
        *([row.state] if row.state != "served" else ()),
        *([f"degraded: {','.join(row.degraded)}"] if row.degraded else ()),
        *(["edited on the firewall"] if row.edited else ()),
    ]
