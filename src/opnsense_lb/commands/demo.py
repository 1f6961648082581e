"""The real playbook against a lab, with a commentary."""

from __future__ import annotations

from argparse import Namespace

from opnsense_lab import Lab, LabError
from opnsense_lab.manifests import service
from opnsense_lb.commands.once import reconcile
from opnsense_lb.environment import forget_settings
from opnsense_lb.playbooks import Target
from opnsense_lb.scratch import require_temporary_folder
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import paint, table


def main(arguments: Namespace) -> int:
    forget_settings()
    require_temporary_folder()
    shutdown = Shutdown()
    _say(f"Starting etcd, kube-apiserver and a simulated OPNsense {arguments.release}, all on loopback")
    with Lab(arguments.release) as lab:
        _say("Creating the Services web (80 and 443) and dns (53 over TCP and UDP), and running a pass")
        web, _ = lab.create(service("web", 80, 443), service("dns", "53/tcp", "53/udp"))
        _run_pass(lab, shutdown)
        _show(lab)

        _say("Running a second pass")
        lab.firewall.reset_counters()
        _run_pass(lab, shutdown)
        print(f"The firewall counted {lab.firewall.saves} saves and {lab.firewall.applies} applies.")

        _say("Deleting web, and running a pass")
        lab.cluster.delete(lab.cluster.path(web))
        _run_pass(lab, shutdown)
        _show(lab)
    return 0


def _say(text: str) -> None:
    print(paint(f"\n# {text}", "bold"), flush=True)


def _run_pass(lab: Lab, shutdown: Shutdown) -> None:
    if shutdown.is_requested():
        raise KeyboardInterrupt
    if reconcile(Target(environment=lab.environment()), shutdown):
        raise LabError("the demo's pass failed, for the reason above")


def _show(lab: Lab) -> None:
    addresses = ((name, ", ".join(shown)) for name, shown in lab.addresses().items())
    print("\n" + table(("SERVICE", "EXTERNAL-IP"), addresses))
    live = lab.firewall.applied
    nodes = {alias["name"]: alias["content"].replace("\n", ",") for alias in live.aliases.values()}
    rules = (
        (
            f"{rule['destination.network']}:{rule['destination.port']}/{rule['protocol']}",
            f"{nodes[rule['target']]}:{rule['local-port']}",
            rule["descr"],
        )
        for rule in live.rules.values()
    )
    print("\n" + table(("FIREWALL RULE", "FORWARDS TO", "DESCRIPTION"), sorted(rules)))
