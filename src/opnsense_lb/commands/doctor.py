"""Check the set-up, and name the fix for each problem."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter

from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import count, paint, print_failure, print_heading, printable

_COLOURS = {"ok": "green", "warning": "yellow", "error": "red"}


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("doctor", Target.of(arguments), should_stop=Shutdown().is_requested)
    for outcome in outcomes:
        print_heading(outcome, outcomes)
        if not (findings := outcome.results.get("findings")):
            print_failure(outcome)
            continue
        for finding in findings:
            level = paint(f"{finding['level']:7}", _COLOURS[finding["level"]])
            print(level, printable(f"{finding['topic']}: {finding['message']}"))
        levels = Counter(finding["level"] for finding in findings)
        print(f"{count(levels['error'], 'error')}, {count(levels['warning'], 'warning')}.")
    return exit_code(outcomes)
