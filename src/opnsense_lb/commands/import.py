"""Print the pools of MetalLB, Cilium and kube-vip as a settings file."""

from __future__ import annotations

import sys
import textwrap
from argparse import Namespace

import yaml

from opnsense_lb.collection import PREFIX, Failure, Imported, from_plain
from opnsense_lb.playbooks import Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import count, print_failure, printable

_NONE_FOUND = (
    "The cluster has no IPAddressPool of MetalLB's and no CiliumLoadBalancerIPPool. "
    "Nor can this user read a ConfigMap with pools of kube-vip's. "
    "The load balancer of k3s has no pools. Check the kubeconfig, or write opnsense_lb_pools by hand."
)


def main(arguments: Namespace) -> int:
    outcomes = run_playbook("import", Target.of(arguments), should_stop=Shutdown().is_requested)
    for outcome in outcomes:
        if not outcome.failure:
            imported = from_plain(Imported, outcome.results["imported"])
            if imported.pools:
                print(
                    f"---\n{_comment(outcome.host)}" if len(outcomes) > 1 else "", _settings(imported), sep="", end=""
                )
            else:
                message = (
                    "\n".join(("No pool can be carried over.", *imported.notes)) if imported.notes else _NONE_FOUND
                )
                outcome.failure = Failure("cluster", message)
            if imported.pools and imported.notes:
                print(f"Read the {count(len(imported.notes), 'note')} at the top of these settings.", file=sys.stderr)
        print_failure(outcome)
    return exit_code(outcomes)


def _settings(imported: Imported) -> str:
    notes = [_comment(f"Note: {note}") for note in imported.notes]
    takeover = [
        _comment("Serves the Services that have no class, each on its address."),
        f"{PREFIX}default_class: true\n",
    ]
    pools = yaml.safe_dump(
        {f"{PREFIX}pools": list(imported.pools)}, sort_keys=False, default_flow_style=None, width=120
    )
    return "".join((*notes, "\n" if notes else "", *takeover, pools))


def _comment(text: str) -> str:
    return (
        textwrap.fill(printable(text), 120, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)
        + "\n"
    )
