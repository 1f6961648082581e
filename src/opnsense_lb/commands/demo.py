"""The real playbook against a lab, with a commentary."""

from __future__ import annotations

import json
from argparse import Namespace

from opnsense_lab import Lab, LabError
from opnsense_lab.manifests import service
from opnsense_lb.commands.once import outcome_line
from opnsense_lb.commands.status import overview_of, print_overview
from opnsense_lb.environment import forget_settings
from opnsense_lb.playbooks import Outcome, Target, run_playbook
from opnsense_lb.scratch import require_temporary_folder
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import print_title, table

_METALLB_ADDRESS = "192.0.2.240"
_POOL = {"name": "wan", "addresses": "203.0.113.10-203.0.113.20", "publish": True, "publish_targets": "192.0.2.240/28"}


def main(arguments: Namespace) -> int:
    forget_settings()
    require_temporary_folder()
    shutdown = Shutdown()
    print_title(f"Starting etcd, kube-apiserver and a simulated OPNsense {arguments.release}, all on loopback")
    with Lab(arguments.release) as lab:
        config = lab.directory / "settings.yml"
        config.write_text(json.dumps({"opnsense_lb_pools": [_POOL]}))
        target = Target(config, environment=lab.environment())

        print_title(
            f"db and web ask for an address. MetalLB serves chat on {_METALLB_ADDRESS}, and chat asks to be published"
        )
        web = _create_services(lab)
        print(outcome_line(_play("reconcile", target, shutdown).summary))
        print(table(("SERVICE", "EXTERNAL-IP"), ((name, ", ".join(shown)) for name, shown in lab.addresses().items())))

        print_title("opnsense-lb status")
        print_overview(overview_of(_play("status", target, shutdown)), target)

        print_title("A second pass")
        lab.firewall.reset_counters()
        print(outcome_line(_play("reconcile", target, shutdown).summary))
        print(f"The firewall counted {lab.firewall.saves} saves and {lab.firewall.applies} applies.")

        print_title("web is deleted")
        lab.cluster.delete(web)
        print(*_play("reconcile", target, shutdown).summary.changes, sep="\n")
    return 0


def _create_services(lab: Lab) -> str:
    """Return the path of web."""
    chat, _, web = lab.create(
        service("chat", 5222, loadBalancerClass=None, annotations={"opnsense.org/publish": "wan"}),
        service("db", 5432, loadBalancerSourceRanges=["198.51.100.0/24"]),
        service("web", 80, 443),
    )
    as_metallb = {"status": {"loadBalancer": {"ingress": [{"ip": _METALLB_ADDRESS}]}}}
    lab.cluster.patch(f"{lab.cluster.path(chat)}/status", as_metallb)
    return lab.cluster.path(web)


def _play(playbook: str, target: Target, shutdown: Shutdown) -> Outcome:
    if shutdown.is_requested():
        raise KeyboardInterrupt
    [outcome] = run_playbook(playbook, target, should_stop=shutdown.is_overdue)
    if outcome.failure:
        raise LabError(f"the demo failed: {outcome.failure.message}")
    return outcome
