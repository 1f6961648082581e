"""Why a Service answers, or does not: each step of its path, and the first one that is broken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import get_args

from ..kube.api import Api
from ..model.errors import ClusterError, PassError
from ..model.notices import Notice, Step
from ..model.records import replace
from ..opnsense.client import Client
from ..opnsense.read import read_unloaded
from ..settings.table import Settings
from ..steps.read import connect
from ..steps.variables import Variables
from .explain_cluster import cluster_checks, why_not_ours
from .explain_firewall import firewall_checks
from .explain_subject import Subject, check_of, read_subject
from .observation import Observation, observe
from .output import Check, Explanation

_OPTIONAL_STEPS = ("host names",)


def explain(settings: Settings, variables: Variables, name: str) -> Explanation:
    with Api(settings) as api:
        subject = read_subject(api, settings, name)
        try:
            seen = observe(settings, variables)
            with connect(settings, variables, api) as client:
                checks = _path(seen, subject, client)
        except ClusterError:
            raise
        except PassError as error:
            checks = _without_a_plan(settings, subject, str(error))
    return Explanation(subject.key, tuple(checks), next((check for check in checks if check.mark == "broken"), None))


def _without_a_plan(settings: Settings, subject: Subject, why: str) -> list[Check]:
    if not subject.found:
        return [why_not_ours(settings, subject, has_rules=False)]
    paused = [Check("pass", "warning", str(subject.pause))] if subject.pause else []
    return [check_of(Notice("FirewallUnavailable", why), is_stuck=True), *paused]


def _path(seen: Observation, subject: Subject, client: Client) -> list[Check]:
    if not (service := seen.services.get(subject.key)):
        return [why_not_ours(seen.settings, subject, has_rules=bool(seen.forwards_of(subject.key)))]
    unloaded = read_unloaded(client, seen.firewall)
    # The cluster's checks name causes, so within a step they come before the firewall's, which show the effects.
    checks = [
        Check("firewall", "ok", "It answers, and accepts the key."),
        *cluster_checks(seen, subject, service, unloaded),
        *firewall_checks(seen, subject, service, unloaded, client),
    ]
    # A notice that names no Service may concern any, but a check of this Service with that reason says it better.
    named = {check.reason for check in checks}
    checks += (replace(check_of(notice), mark="warning") for notice in seen.plan.notices if notice.reason not in named)
    return list(dict.fromkeys(_in_order(checks)))


def _in_order(checks: Sequence[Check]) -> Iterator[Check]:
    for step in get_args(Step):
        own = [check for check in checks if check.step == step]
        is_broken = any(check.mark == "broken" for check in own)
        yield from (check for check in own if not (is_broken and check.mark == "ok"))
        if not own and step not in _OPTIONAL_STEPS:
            yield Check(step, "skipped")
