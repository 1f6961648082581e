"""Print the pools of MetalLB, Cilium and kube-vip as a settings file."""

from __future__ import annotations

import sys
import textwrap
from argparse import Namespace

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.writing import as_settings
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
        imported = from_plain(Imported, outcome.results.get("imported", {}))
        if imported.pools:
            if len(outcomes) > 1:
                print(f"---\n{_comment(outcome.host)}")
            _print_settings(imported)
        elif not outcome.failure:
            message = "\n".join(("No pool can be carried over.", *imported.notes)) if imported.notes else _NONE_FOUND
            outcome.failure = Failure("cluster", message)
        print_failure(outcome)
    return exit_code(outcomes)


def _print_settings(imported: Imported) -> None:
    if imported.notes:
        print(*(_comment(f"Note: {note}") for note in imported.notes), sep="\n", end="\n\n")
        print(f"Read the {count(len(imported.notes), 'note')} at the top of these settings.", file=sys.stderr)
    print(_comment("Serves the Services that have no class, each on its address."))
    print(as_settings({f"{PREFIX}default_class": True, f"{PREFIX}pools": list(imported.pools)}), end="")


def _comment(text: str) -> str:
    return textwrap.fill(printable(text), 120, initial_indent="# ", subsequent_indent="#   ", break_on_hyphens=False)
