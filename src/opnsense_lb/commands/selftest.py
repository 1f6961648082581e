"""Try the firewall: say what will be made, ask, do it, and print a report that is fit to be posted."""

from __future__ import annotations

import sys
from argparse import Namespace
from importlib.metadata import version

from opnsense_lb.collection import PREFIX, SelftestReport, from_plain
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import agrees, paint, print_failure, printable, storable

# Each of its few applies may take a firewall two minutes.
_SECONDS_TO_CLEAN_UP = 900
_STOPPING = "Stopping as soon as it has cleaned up. If you press Ctrl-C again, the next selftest cleans up instead."


def main(arguments: Namespace) -> int:
    target, variables = Target.of(arguments), {f"{PREFIX}selftest_address": storable(arguments.address)}
    shown = run_playbook("selftest", target, check=True, variables=variables, should_stop=Shutdown().is_requested)
    if len(shown) > 1:
        print("opnsense-lb: An address belongs to one firewall. Choose its host with --limit.", file=sys.stderr)
        return 2
    if shown[0].failure:
        print_failure(shown[0])
        return exit_code(shown)
    _announce(_report(shown[0]))
    if not arguments.yes and not agrees("Go ahead?"):
        print("opnsense-lb: Nothing was made. Answer yes, or give --yes.", file=sys.stderr)
        return 1
    shutdown = Shutdown(_SECONDS_TO_CLEAN_UP, saying=_STOPPING)
    [outcome] = run_playbook(
        "selftest",
        target.keeping([shown[0].cluster]),
        variables={**variables, f"{PREFIX}selftest_confirmed": True},
        should_stop=shutdown.is_overdue,
    )
    if "selftest" in outcome.results:
        _print(_report(outcome))
    elif shutdown.is_overdue():
        print("opnsense-lb: It was stopped. Run it again to remove what it made.", file=sys.stderr)
    else:
        print_failure(outcome)
    return exit_code([outcome])


def _report(outcome: Outcome) -> SelftestReport:
    return from_plain(SelftestReport, outcome.results["selftest"])


def _announce(report: SelftestReport) -> None:
    print(printable(f"On {report.interface}, for the address that you gave, it will make: {report.makes}."))
    print("It then reads them back and removes them. Passes wait meanwhile.")
    print("The forward lets in only one client, whose address is reserved for documentation.")
    unbound = " Unbound restarts twice." * report.restarts_unbound
    print(f"Like any pass, it reloads the filter, and so applies changes of yours that are saved.{unbound}", flush=True)


def _print(report: SelftestReport) -> None:
    print(f"\nopnsense-lb {version('opnsense-lb')}, OPNsense {report.release}, IPv{report.family}")
    print(f"Settings: {', '.join(report.settings)}")
    for step in report.steps:
        line = f"{step.seconds:5.1f} s  {step.name}"
        if step.ok:
            print(paint("ok    ", "green"), printable(f"{line} ({step.detail})" if step.detail else line))
        else:
            print(paint("failed", "red"), printable(f"{line}\n{step.detail}"))
    verdict = "passed" if all(step.ok for step in report.steps) else "failed"
    print(f"The selftest {verdict}. This report holds no secret and no address.")
