"""One pass for every inventory host."""

from __future__ import annotations

from argparse import Namespace

from opnsense_lb.collection import Summary
from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import count, print_changes, print_differences, print_failure, print_heading, tally


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("reconcile", Target.of(arguments), should_stop=Shutdown().is_overdue)
    for outcome in outcomes:
        print_heading(outcome, outcomes)
        if outcome.results.get("in_force"):
            print_differences(outcome)
        print_changes(outcome)
        print_failure(outcome)
        if outcome.summary.pause:
            print(outcome.summary.pause)
        elif not outcome.failure:
            print(outcome_line(outcome.summary))
    return exit_code(outcomes)


def outcome_line(summary: Summary) -> str:
    states = f"{count(summary.states['served'], 'Service')} served, {summary.states['pending']} pending"
    return f"{states}. {tally(summary) if summary.changes else 'Nothing to change'}."
