"""Follow one Service's path, and end with the first broken step."""

from __future__ import annotations

import json
from argparse import Namespace

from opnsense_lb.collection import PREFIX, Explanation, from_plain, to_plain
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import paint, print_cluster, print_failure, print_heading, printable, storable

_COLOURS = {"ok": "green", "warning": "yellow", "broken": "red", "unknown": "bold", "skipped": "faint"}


def main(arguments: Namespace) -> int:
    variables = {f"{PREFIX}explain_service": storable(arguments.service)}
    outcomes = run_playbook("explain", Target.of(arguments), variables=variables, should_stop=Shutdown().is_requested)
    if arguments.json:
        print(json.dumps({"clusters": [each.document(to_plain(_explanation(each))) for each in outcomes]}, indent=2))
    for outcome in outcomes:
        if not arguments.json:
            print_heading(outcome, outcomes)
            print_cluster(outcome)
            if not outcome.failure:
                _print(_explanation(outcome))
        print_failure(outcome)
    return exit_code(outcomes) or int(any(_explanation(each).broken for each in outcomes))


def _explanation(outcome: Outcome) -> Explanation:
    return from_plain(Explanation, outcome.results.get("explanation", {}))


def _print(explanation: Explanation) -> None:
    print(paint(printable(explanation.service), "bold"))
    for check in explanation.checks:
        print(paint(f"{check.mark:8}", _COLOURS[check.mark]), printable(f"{check.step:14} {check.message}").rstrip())
    if broken := explanation.broken:
        reason = f" ({broken.reason})" if broken.reason else ""
        print(f"\n{paint(f'The first broken step is: {broken.step}{reason}', 'red')}\n{printable(broken.message)}")
    else:
        print("\nNo step is seen to be broken. If it does not answer, check those marked warning or unknown.")
