"""One pass for every inventory host."""

from __future__ import annotations

from argparse import Namespace

from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import count, print_changes, print_failure, print_heading, tally


def main(arguments: Namespace) -> int:
    return reconcile(Target.of(arguments), Shutdown())


def reconcile(target: Target, shutdown: Shutdown) -> int:
    outcomes = run_playbook("reconcile", target, should_stop=shutdown.is_overdue)
    for outcome in outcomes:
        print_heading(outcome, outcomes)
        print_changes(outcome)
        print_failure(outcome)
        if outcome.summary.pause:
            print(outcome.summary.pause)
        elif not outcome.failure:
            summary = outcome.summary
            states = f"{count(summary.states['served'], 'Service')} served, {summary.states['pending']} pending"
            print(f"{states}. {tally(summary) if summary.changes else 'Nothing to change'}.")
    return exit_code(outcomes)
