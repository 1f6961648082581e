"""What each step of the selftest has to find. Each function says what it saw, or raises why that is wrong."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from ..failures import SettingsError, SetupError, error_of
from ..model.events import Event
from ..planning.plan import Plan
from ..planning.status import Written
from ..resources.firewall import Firewall
from ..resources.resource import Resource

_IN_WORDS = {"vip": "virtual IP", "rule": "port forward", "snat": "source NAT rule", "host": "host override"}


def refuse_unless_served(plan: Plan) -> None:
    for service in plan.services:
        if service.state != "served":
            # The address would only be taken out again, as it is from all that the selftest says.
            why, is_cause = re.subn(r"^\S+ cannot be used: ", "", _told(service.events))
            raise SettingsError(f"The selftest cannot use this address{':' if is_cause else '.'} {why}")


def what_it_makes(plan: Plan, firewall: Firewall) -> str:
    """Once the plan is carried out, whatever an earlier selftest left."""
    changed = {change.target.uuid for change in plan.changes}
    made = (change.target for change in plan.changes if change.action != "delete")
    return counted((*made, *(each for each in firewall.ours if each.uuid not in changed)))


def counted(resources: Iterable[Resource]) -> str:
    names = Counter(map(_name, resources))
    return ", ".join(
        f"{count} {name}{'' if count == 1 else 'es' if name.endswith('s') else 's'}" for name, count in names.items()
    )


def check_written(plan: Plan, written: Written) -> str:
    if written.failure:
        raise error_of(written.failure)
    refused = [f"The firewall refused the {_name(each.change.target)}: {each.message}" for each in written.refused]
    events = [*(each for one in plan.services for each in one.events), *(each.event for each in written.warnings)]
    if wrong := " ".join([*refused, _told([*plan.events, *events])]).strip():
        raise SetupError(wrong)
    figures = {
        "saves": written.saves,
        "applies": len(written.applies),
        "table edits": len(written.pf.edited),
        "searches for states": len(written.pf.cleared),
    }
    return ", ".join(f"{name}: {count}" for name, count in figures.items() if count)


def check_read_back(plan: Plan, firewall: Firewall, unloaded: Mapping[Resource, str]) -> str:
    """If the next plan has anything to do, each pass would write again."""
    wrong = [f"It would {each.action} the {_name(each.target)} again: {each.reason}." for each in plan.changes]
    wrong += [f"The {_name(each)} is saved, and not in force: {why}" for each, why in unloaded.items()]
    wrong += ["pf's live table does not hold the backends." for each in plan.pf.tables if each.needs_edit]
    wrong += ["pf has not loaded the port forward." for _ in firewall.pf.unloaded or ()]
    if wrong:
        raise SetupError(" ".join(wrong))
    return counted(firewall.ours) + ("" if firewall.pf.unloaded is None else "; pf has loaded the port forward")


def check_edited(edit: Plan, firewall: Firewall) -> None:
    if any(set(firewall.tables.get(each.name, ())) != set(each.backends) for each in edit.pf.tables):
        raise SetupError("The firewall took the edit, but pf's table does not show it.")


def check_gone(firewall: Firewall, is_address_up: bool) -> str:
    if firewall.ours:
        raise SetupError(f"Left on the firewall: {counted(firewall.ours)}. The next selftest removes that.")
    if is_address_up:
        raise SetupError("The address is still on the interface. Press Apply under Interfaces: Virtual IPs: Settings.")
    return ""


def _name(resource: Resource) -> str:
    return _IN_WORDS.get(resource.kind, resource.kind)


def _told(events: Iterable[Event]) -> str:
    return " ".join(dict.fromkeys(each.message for each in events if each.is_warning))
