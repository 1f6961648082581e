"""Remove everything of ours: show it, ask, then do it."""

from __future__ import annotations

import sys
from argparse import Namespace

from opnsense_lb.collection import PREFIX
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import agrees, print_changes, print_cluster, print_failure, print_heading


def main(arguments: Namespace) -> int:
    target = Target.of(arguments)
    if not arguments.yes:
        shown = _tear_down(target, arguments, check=True)
        if code := exit_code(shown):
            return code
        target = target.keeping(outcome.cluster for outcome in shown)
        if not agrees("Go ahead?" if arguments.id else "Go ahead, and remove our Leases too?"):
            print("opnsense-lb: Nothing was removed. Answer yes, or give --yes.", file=sys.stderr)
            return 1
    code = exit_code(_tear_down(target, arguments, check=False))
    if not code:
        scope = f" with the ID {arguments.id}" if arguments.id else " in the cluster" * arguments.without_firewall
        print(f"Nothing of ours is left{scope}. The firewall's API user stays until you delete it.")
    return code


def _tear_down(target: Target, arguments: Namespace, check: bool) -> list[Outcome]:
    asked = {"confirmed": True, "id": arguments.id, "without_firewall": arguments.without_firewall}
    variables = {f"{PREFIX}teardown_{name}": value for name, value in asked.items() if value}
    stop = Shutdown().is_overdue
    outcomes = run_playbook("teardown", target, check=check, variables=variables, should_stop=stop)
    for outcome in outcomes:
        print_heading(outcome, outcomes)
        print_cluster(outcome)
        print_changes(outcome)
        print_failure(outcome)
        if arguments.id and not outcome.failure and all(step.action == "apply" for step in outcome.summary.changes):
            print(f"Nothing on the firewall has the ID {arguments.id}. A description reads opnsense-lb:NAME:ID.")
    return outcomes
