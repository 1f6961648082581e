"""Why a Service answers, or does not: each step of its path, and the first one that is broken."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..config.settings import Settings
from ..failures import Failure
from ..model.events import Event
from . import client_steps, cluster_steps, node_steps, packet_steps
from .marks import STEPS, Check, check_of
from .observation import Observation
from .subject import Subject

# Within a step, what names a cause comes before what only shows its effect.
_CHECKS = (
    cluster_steps.check_class,
    cluster_steps.check_firewall,
    cluster_steps.check_request,
    cluster_steps.check_events,
    cluster_steps.check_pass,
    packet_steps.check_changes,
    packet_steps.check_virtual_ips,
    packet_steps.check_forwards,
    packet_steps.check_filter,
    node_steps.check_tables,
    node_steps.check_nodes,
    node_steps.check_endpoints,
    cluster_steps.check_status,
    client_steps.check_host_names,
    client_steps.check_way_back,
)
_OPTIONAL_STEPS = ("host names",)


@dataclass(frozen=True)
class Explanation:
    service: str = ""
    checks: tuple[Check, ...] = ()
    broken: Check | None = None  # the first


def explain(seen: Observation, subject: Subject) -> Explanation:
    if not (service := seen.services.get(subject.key)):
        check = cluster_steps.why_not_ours(seen.settings, subject, bool(seen.forwards[subject.key]))
        return Explanation(subject.key, (check,), check)
    checks = dict.fromkeys(check for each in _CHECKS for check in each(seen, subject, service))
    path = tuple(_in_order(checks))
    return Explanation(subject.key, path, next((each for each in path if each.mark == "broken"), None))


def explain_failure(settings: Settings, subject: Subject, failure: Failure) -> Explanation:
    """The cluster could be read, and no plan could be made."""
    if not subject.service:
        check = cluster_steps.why_not_ours(settings, subject, has_rules=False)
        return Explanation(subject.key, (check,), check)
    check = check_of(Event("FirewallUnavailable", failure.message), is_stuck=True)
    paused = [Check("pass", "warning", str(subject.pause))] if subject.pause else []
    return Explanation(subject.key, (check, *paused), check)


def _in_order(checks: Iterable[Check]) -> Iterator[Check]:
    for step in STEPS:
        own = [each for each in checks if each.step == step]
        is_broken = any(each.mark == "broken" for each in own)
        yield from (each for each in own if not (is_broken and each.mark == "ok"))
        if not own and step not in _OPTIONAL_STEPS:
            yield Check(step, "skipped")
