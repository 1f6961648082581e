"""Follow one Service's path, and end with the first broken step."""

from __future__ import annotations

import sys
from argparse import Namespace
from itertools import groupby
from shutil import get_terminal_size
from textwrap import wrap

from opnsense_lb.collection import PREFIX, Explanation, from_plain
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import paint, print_report, printable, storable

_COLOURS = {"ok": "green", "warning": "yellow", "broken": "red", "unknown": "bold"}
_INDENT = 24  # of the messages


def main(arguments: Namespace) -> int:
    variables = {f"{PREFIX}explain_service": storable(arguments.service)}
    outcomes = run_playbook("explain", Target.of(arguments), variables=variables, should_stop=Shutdown().is_requested)
    print_report(outcomes, arguments.json, _explanation, lambda outcome: print_explanation(_explanation(outcome)))
    return exit_code(outcomes) or int(any(_explanation(outcome).broken for outcome in outcomes))


def _explanation(outcome: Outcome) -> Explanation:
    return from_plain(Explanation, outcome.results.get("explanation", {}))


def print_explanation(explanation: Explanation) -> None:
    name, broken = printable(explanation.service), explanation.broken
    if broken and explanation.checks == (broken,):
        print(f"{paint(name, 'bold')}: {printable(broken.message)}")
        return
    print(paint(name, "bold"))
    for is_skipped, checks in groupby(explanation.checks, key=lambda check: check.mark == "skipped"):
        if is_skipped:
            print(paint(f"{'skipped':8} {', '.join(check.step for check in checks)}", "faint"))
        else:
            for check in checks:
                print(paint(f"{check.mark:8}", _COLOURS[check.mark]), f"{check.step:14} {_wrapped(check.message)}")
    if broken:
        reason = f" ({broken.reason})" if broken.reason else ""
        steps = dict.fromkeys(check.step for check in explanation.checks if check.mark == "broken")
        print(f"\n{len(steps)} steps are broken: {', '.join(steps)}." if len(steps) > 1 else "")
        print(f"{paint(f'The first broken step is: {broken.step}{reason}', 'red')}\n{printable(broken.message)}")
    else:
        print("\nNo step is seen to be broken. If it does not answer, check those marked warning or unknown.")


def _wrapped(message: str) -> str:
    """Only on a terminal, so that grep finds whole messages."""
    if not sys.stdout.isatty():
        return printable(message)
    width = max(get_terminal_size().columns - _INDENT, 40)
    lines = wrap(printable(message), width, break_long_words=False, break_on_hyphens=False)
    return f"\n{' ' * _INDENT}".join(lines)
