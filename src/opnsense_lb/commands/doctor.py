"""Check the set-up, and name the fix for each problem."""

from __future__ import annotations

from argparse import Namespace

from opnsense_lb.collection import Finding, from_plain
from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import print_failure, print_findings, print_heading


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("doctor", Target.of(arguments), should_stop=Shutdown().is_requested)
    for outcome in outcomes:
        print_heading(outcome, outcomes)
        if not (findings := outcome.results.get("findings")):
            print_failure(outcome)
            continue
        print_findings([from_plain(Finding, finding) for finding in findings])
    return exit_code(outcomes)
