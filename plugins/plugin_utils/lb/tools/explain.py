"""Why a Service answers, or does not: each step of its path, and the first one that is broken."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import get_args

from ..kube.api import Api
from ..model.errors import ClusterError, PassError
from ..model.notices import Notice, Step
from ..model.records import replace
from ..settings.table import Settings
from ..steps.read import connect
from ..steps.variables import Variables
from .explain_cluster import (
    check_class,
    check_endpoints,
    check_nodes,
    check_notices,
    check_pass,
    check_request,
    check_status,
    why_not_ours,
)
from .explain_firewall import (
    check_changes,
    check_filter,
    check_firewall,
    check_forwards,
    check_host_names,
    check_tables,
    check_virtual_ips,
    check_way_back,
)
from .explain_subject import Subject, check_of, read_subject, with_running_firewall
from .observation import Observation, homes_of, observe
from .output import Check, Explanation

# Within a step, what names a cause comes before what only shows its effect.
_CHECKS = (
    check_class,
    check_firewall,
    check_request,
    check_notices,
    check_pass,
    check_changes,
    check_virtual_ips,
    check_forwards,
    check_filter,
    check_tables,
    check_nodes,
    check_endpoints,
    check_status,
    check_host_names,
    check_way_back,
)
_OPTIONAL_STEPS = ("host names",)


def explain(settings: Settings, variables: Variables, name: str) -> Explanation:
    with Api(settings) as api:
        subject = read_subject(api, settings, name)
        try:
            seen = observe(settings, variables)
            with connect(settings, variables, api) as client:
                subject = with_running_firewall(
                    subject, client, seen.firewall, homes_of(seen.cluster.nodes, seen.firewall.site)
                )
        except ClusterError:
            raise
        except PassError as error:
            checks = _without_a_plan(settings, subject, str(error))
        else:
            checks = _path(seen, subject)
    return Explanation(subject.key, tuple(checks), next((check for check in checks if check.mark == "broken"), None))


def _without_a_plan(settings: Settings, subject: Subject, why: str) -> list[Check]:
    if not subject.found:
        return [why_not_ours(settings, subject, has_rules=False)]
    paused = [Check("pass", "warning", str(subject.pause))] if subject.pause else []
    return [check_of(Notice("FirewallUnavailable", why), is_stuck=True), *paused]


def _path(seen: Observation, subject: Subject) -> list[Check]:
    if not (service := seen.services.get(subject.key)):
        return [why_not_ours(seen.settings, subject, bool(seen.forwards[subject.key]))]
    checks = list(dict.fromkeys(check for find in _CHECKS for check in find(seen, subject, service)))
    # A notice that names no Service may concern any, but a check of this Service with that reason says it better.
    named = {check.reason for check in checks}
    checks += (replace(check_of(notice), mark="warning") for notice in seen.plan.notices if notice.reason not in named)
    return list(_in_order(checks))


def _in_order(checks: Sequence[Check]) -> Iterator[Check]:
    for step in get_args(Step):
        own = [check for check in checks if check.step == step]
        is_broken = any(check.mark == "broken" for check in own)
        yield from (check for check in own if not (is_broken and check.mark == "ok"))
        if not own and step not in _OPTIONAL_STEPS:
            yield Check(step, "skipped")
