"""Stop every runner from writing, until `resume`."""

from __future__ import annotations

import sys
from argparse import Namespace
from collections.abc import Mapping

from opnsense_lb.collection import PREFIX
from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import print_failure, print_heading, printable, storable


def main(arguments: Namespace) -> int:
    reason = storable(arguments.reason)
    return switch("pause", arguments, {f"{PREFIX}pause_reason": reason} if reason else {})


def switch(playbook: str, arguments: Namespace, variables: Mapping[str, str]) -> int:
    outcomes = run_playbook(playbook, Target.of(arguments), variables=variables, should_stop=Shutdown().is_requested)
    for outcome in outcomes:
        print_heading(outcome, outcomes)
        if switched := outcome.results.get("switched"):
            print(printable(switched["message"]), flush=True)
            for doubt in switched["doubts"]:
                print(f"opnsense-lb: warning: {printable(doubt)}", file=sys.stderr)
        print_failure(outcome)
    return exit_code(outcomes)
