"""What a pass would do: the playbook in check mode."""

from __future__ import annotations

import json
from argparse import Namespace

from opnsense_lb.collection import Failure, Summary, to_plain
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import (
    count,
    paint,
    print_changes,
    print_cluster,
    print_differences,
    print_failure,
    print_heading,
    printable,
    some,
    table,
)


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("reconcile", Target.of(arguments), check=True, should_stop=Shutdown().is_requested)
    if arguments.json:
        print(json.dumps({"clusters": list(map(_document, outcomes))}, indent=2))
    for outcome in outcomes:
        if not arguments.json:
            print_heading(outcome, outcomes)
            print_cluster(outcome)
            _print_comparison(outcome)
            if not outcome.failure:
                _print_plan(outcome)
            if outcome.summary.pause:
                print(outcome.summary.pause)
        print_failure(outcome)
    code = exit_code(outcomes)
    for outcome in outcomes:
        if arguments.strict and not outcome.failure and (objection := _objection(outcome.summary)):
            print_failure(Outcome(outcome.host, failure=Failure("setup", objection)))
            code = code or 1
    if not arguments.detailed_exitcode:
        return code
    return 1 if code else 2 if any(outcome.summary.changes for outcome in outcomes) else 0


def _objection(summary: Summary) -> str:
    pending = tuple(row.service for row in summary.services if row.state == "pending")
    warned = tuple(dict.fromkeys(problem.service or "the firewall" for problem in summary.problems))
    found = [
        f"{some(names)} would {what}" for names, what in ((pending, "be pending"), (warned, "get a Warning")) if names
    ]
    return f"--strict: {', and '.join(found)}." if found else ""


def _document(outcome: Outcome) -> dict[str, object]:
    summary = to_plain(outcome.summary)
    shown = ("id", "surprises", "services", "pools", "changes", "exposures", "problems", "pause")
    return outcome.document({"settings": summary["comparison"], **{key: summary[key] for key in shown}})


def _print_comparison(outcome: Outcome) -> None:
    if outcome.refusal and not outcome.failure:
        print(paint("A pass would be refused.", "red"), printable(outcome.refusal), end="\n\n")
    else:
        print_differences(outcome)


def _print_plan(outcome: Outcome) -> None:
    summary = outcome.summary
    print(_services(summary) if summary.services else "No Service has our class.", end="\n\n")
    print(table(("POOL", "USED", "SIZE"), ((pool.name, pool.used, pool.size) for pool in summary.pools)), end="\n\n")
    print_changes(outcome)
    for surprise in summary.surprises:
        line = f"{surprise.service} would {'widen' if surprise.widens else 'close'}: {surprise.why}"
        print(paint(printable(line), "bold"))
    print(f"A pass would make {count(len(summary.changes), 'change')}." if summary.changes else "Nothing to change.")


def _services(summary: Summary) -> str:
    rows = (
        (
            row.service,
            *map(some, ((*row.addresses, *row.published_addresses), row.ports, row.backends)),
            f"{row.state},degraded" if row.degraded else row.state,
            ",".join(row.reasons),
        )
        for row in summary.services
    )
    return table(("SERVICE", "ADDRESS", "PORTS", "BACKENDS", "STATE", "REASON"), rows)
