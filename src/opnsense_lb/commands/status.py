"""What the firewall exposes now, one row for each frontend."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence

from opnsense_lb.collection import FrontendRow, Overview, from_plain
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import count, paint, print_report, printable, some, table

_COLUMNS: dict[str, Callable[[FrontendRow], object]] = {
    "INTERFACE": lambda row: _interfaces(row),
    "ADDRESS": lambda row: row.address or "",
    "PORTS": lambda row: some(row.ports, most=8),
    "FROM": lambda row: _who(row),
    "SERVICE": lambda row: row.service,
    "NODES": lambda row: _nodes(row),
}
# These are shown only if some row has something to say.
_FURTHER_COLUMNS: dict[str, Callable[[FrontendRow], object]] = {
    "CLUSTER": lambda row: row.cluster,
    "NAMES": lambda row: some(row.hostnames),
    "PACKETS": lambda row: row.counters.packets if row.counters else "",
    "STATES": lambda row: row.counters.states if row.counters else "",
    "NOTE": lambda row: "; ".join(_notes(row)),
}
_STATES = {
    "pending": "can no longer be served",
    "leaving": "to be removed",
    "gone": "its Service is gone",
    "unwatched": "its namespace is not watched",
}
_REFUSED = {"publish": "publish refused", "hostnames": "name refused"}
_CLOSED = {
    "RuleDisabled": "Disabled on the firewall",
    "ForwardNotLoaded": "Not loaded by pf, which may still run an earlier form of the rule",
}


def main(arguments: Namespace) -> int:
    target = Target.of(arguments)
    outcomes = run_playbook("status", target, should_stop=Shutdown().is_requested)
    print_report(outcomes, arguments.json, overview_of, lambda outcome: print_overview(overview_of(outcome), target))
    return exit_code(outcomes)


def overview_of(outcome: Outcome) -> Overview:
    return from_plain(Overview, outcome.results.get("overview", {}))


def print_overview(overview: Overview, target: Target) -> None:
    rows = overview.frontends
    if rows:
        print(_table(rows), end="\n\n")
    public = sum(row.public for row in rows)
    exposed = f"{public} open to ANYONE" if public else "none open to anyone"
    print(f"{count(len(rows), 'frontend')}, {exposed} from a WAN.")
    for line in _remarks(overview, target):
        print(printable(line))


def _remarks(overview: Overview, target: Target) -> Iterator[str]:
    for reason, heading in _CLOSED.items():
        if ports := [
            f"{closed.service} {closed.address} {closed.port}" for closed in overview.closed if closed.reason == reason
        ]:
            yield f"{heading}: {_few(ports)}."
    if overview.pending:
        yield f"Pending, with no forward: {_few(overview.pending)}."
    degraded = [row.service for row in overview.frontends if row.degraded]
    refused = [row.service for row in overview.frontends if row.refused]
    if troubled := [*degraded, *(closed.service for closed in overview.closed), *overview.pending, *refused]:
        yield f"To find out why, run: {target.command('explain', troubled[0])}"
    if overview.waiting_changes:
        changes = count(overview.waiting_changes, "change")
        yield f"The next pass makes {changes}. To see which, run: {target.command('plan')}"
    yield from (f"Warning: {problem}" for problem in overview.problems)
    said = {problem.message for problem in overview.problems}
    yield from (f"Warning: {warning}" for warning in overview.warnings if warning not in said)
    if overview.pause:
        yield str(overview.pause)


def _few(names: Sequence[str]) -> str:
    return some(names, most=5).replace(",", ", ")


def _interfaces(row: FrontendRow) -> str:
    return ",".join((row.interface, *row.also_on))


def _nodes(row: FrontendRow) -> str:
    if row.targets:
        return f"via {some(row.targets)}"
    return "?" if row.state == "unknown" else f"{row.healthy_backends}/{row.backends}"


def _who(row: FrontendRow) -> str:
    within = f" within {some(row.within)}" if row.within else ""
    return _sources(row) + within + (f" but {some(row.denied)}" if row.denied else "")


def _sources(row: FrontendRow) -> str:
    if row.sources is None:
        return "ANYONE" if row.public else f"anyone on {_interfaces(row)}"
    if row.public:
        return "MAYBE ANYONE" if row.edited else "ALMOST ANYONE"
    return some(row.sources) or "nobody"


def _table(rows: Sequence[FrontendRow]) -> str:
    further = {name: cell for name, cell in _FURTHER_COLUMNS.items() if any(cell(row) != "" for row in rows)}
    columns = _COLUMNS | further
    head, *lines = table(list(columns), ([cell(row) for cell in columns.values()] for row in rows)).split("\n")
    return "\n".join(
        [head, *(paint(line, "red") if row.public else line for line, row in zip(lines, rows, strict=False))]
    )


def _notes(row: FrontendRow) -> list[str]:
    return [
        *(["published"] if row.published_in else ()),
        *([f"maps {_few(row.mapped)}"] if row.mapped else ()),
        *([f"to the node itself: {some(row.host_ports)}"] if row.host_ports else ()),
        *(["DNS target"] if row.dns_target else ()),
        *([f"the filter decides on {some(row.filtered_on, most=8)}"] if row.filtered_on else ()),
        *([f"also at {some(row.also_at, most=1)}"] if row.also_at else ()),
        *([_STATES[row.state]] if row.state in _STATES else ()),
        *([f"degraded: {','.join(row.degraded)}"] if row.degraded else ()),
        *(_REFUSED[reason] for reason in row.refused),
        *(["edited on the firewall"] if row.edited else ()),
        *(["changes at the next pass"] if row.changing and row.state == "served" else ()),
    ]
