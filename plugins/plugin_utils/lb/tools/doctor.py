"""Every Service that traffic from outside the cluster can reach, whoever serves it. Only the doctor asks.

The part of the doctor's round that reads what a pass never does: who else has addresses, and every Service.

The doctor's round. A check that fails stops only the checks that depend on it, and nothing is written.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache, partial
from typing import Any

from ..allocate.space import placed
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kinds.registry import switched_on
from ..kube.api import Api, Manifest
from ..kube.objects import has_class, parse_service, parse_state
from ..kube.publishing import is_taken_care_of, publisher_of
from ..kube.read import read_cluster, read_id, read_nodes, services
from ..kube.state import read_state
from ..kube.takeover import class_of
from ..model import parsing
from ..model.addresses import AddressSet
from ..model.annotations import PUBLISH, PUBLISH_PORTS
from ..model.cluster import Cluster, Node
from ..model.errors import ClusterError, PassError, SettingsError, listed
from ..model.records import replace
from ..opnsense import endpoints
from ..opnsense.client import Client, NotGrantedError, TooOldError
from ..opnsense.deadline import Deadline
from ..opnsense.read import Listing, read_interfaces, read_labels, split_by_owner, why_too_old, with_optional
from ..plan.plan import plan_pass
from ..plan.scope import readable
from ..plan.types import Snapshot
from ..settings.table import Settings
from ..steps.credentials import check_access, find_access
from ..steps.in_force import WOULD_BE_REFUSED, InForce, upgrade_refusal
from ..steps.variables import Variables, with_cluster
from .doctor_neighbours import answering, read_survey, review_neighbours, review_other_uses, review_survey
from .doctor_pools import review_pool, review_pool_order
from .doctor_privileges import (
    Rights,
    recommend_pf_settings,
    review_optional_kinds,
    review_pf_privileges,
    review_table_sizes,
)
from .doctor_rules import HandMadeReview, hand_made, passing_no_redirects, review_no_redirects
from .findings import (
    Finding,
    Reachable,
    UnservedService,
    recommend_health_checks,
    review_external_ips,
    review_nodes,
    review_ownership,
    review_services,
    review_settings,
    review_unserved,
    review_unwatched,
)


def read_reachable(api: Api, settings: Settings) -> list[Reachable]:
    return [
        _reachable(manifest, settings)
        for path in services(settings)
        for manifest in api.items(path, "Service")
        if manifest["spec"].get("type") in ("LoadBalancer", "NodePort")
    ]


def _reachable(manifest: Manifest, settings: Settings) -> Reachable:
    service, written = parse_service(manifest, settings), manifest["metadata"].get("annotations") or {}
    return Reachable(
        key=service.key,
        addresses=parse_state(manifest, settings).addresses,  # `service.current` lacks those of a published Service
        ports=service.ports,
        is_load_balancer=manifest["spec"]["type"] == "LoadBalancer",
        is_ours=service.current.has_class,
        limits_sources=bool(service.source_ranges),
        published_in=tuple(parsing.words(written.get(PUBLISH, ""))),
        published_ports=written.get(PUBLISH_PORTS, ""),
    )


def review_surroundings(
    settings: Settings,
    client: Client,
    listing: Listing,
    firewall: Firewall,
    nodes: Sequence[Node],
    read_services: Callable[[], list[Reachable]],
) -> Iterator[Finding]:
    """The Services are read only if there is something to compare them with."""
    services, pools = cache(read_services), [placed(pool, firewall) for pool in settings.pools]
    if families := [family for family in (4, 6) if settings.pooled.family(family)]:
        survey = read_survey(client, firewall, families)
        answers = answering(survey, firewall, nodes)
        yield from review_survey(survey)
        for pool in pools:
            yield from review_other_uses(pool, survey)
            if pool.addresses.meets(AddressSet.of(answers)):
                yield from review_neighbours(pool, answers, services())
    yield from review_no_redirects(passing_no_redirects(listing))
    if forwards := list(hand_made(listing)):
        yield from HandMadeReview(pools, firewall, nodes, services()).review(forwards)


class Doctor:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        settings, self._bad = variables.usable_settings()
        self._settings = with_cluster(settings, variables)
        self._cluster, self._has_services = Cluster(""), False
        self.findings = [Finding("error", "settings", error) for error in self._bad.values()]

    def run(self) -> list[Finding]:
        with ExitStack() as stack:
            api = None
            with self._checking("cluster"):
                api = stack.enter_context(Api(self._settings))
                self.findings.append(Finding("ok", "connection", f"Using {self._settings.cluster}."))
                self._examine_cluster(api)
            if not self._bad.keys() & {"url", "fingerprint", "validate_certs", "secret_name", "secret_namespace"}:
                with self._checking("firewall"):
                    check_access(self._settings, self._variables)
                    access = find_access(self._settings, self._variables, api)
                    self.findings += review_settings(self._settings, access.url)
                    client = stack.enter_context(closing(Client(access, Deadline(self._settings.lock_seconds))))
                    self._examine_firewall(client, access.url, api)
        if not any(finding.topic == "settings" and finding.level == "error" for finding in self.findings):
            self.findings.insert(0, Finding("ok", "settings", "They are understood."))
        return list(dict.fromkeys((*self.findings, *recommend_pf_settings(self._settings))))

    @contextmanager
    def _checking(self, topic: str) -> Iterator[None]:
        try:
            yield
        except PassError as error:
            self.findings.append(
                Finding("error", "settings" if isinstance(error, SettingsError) else topic, str(error))
            )

    def _examine_cluster(self, api: Api) -> None:
        # Bad settings have defaults in their place, so a comparison would mislead.
        if not self._bad:
            self._examine_record(api)
        rights = Rights(api, self._settings)
        self.findings += rights.review()
        settings = self._settings
        # A right that is missing has been named above.
        with suppress(ClusterError) if rights.lack_any() else self._checking("cluster"):
            self._cluster, self._has_services = read_cluster(api, settings), True
        if not self._has_services:
            self._read_without_services(api, rights)
        if pause := self._cluster.state.pause:
            self.findings.append(Finding("warning", "pause", str(pause)))
        if rights.allow("list", "nodes"):
            self.findings.append(review_nodes(self._cluster.nodes))
            if not rights.are_for_single_passes():
                self.findings += recommend_health_checks(settings, self._cluster.nodes)
        if self._has_services:
            self.findings += review_unserved(settings, read_unserved(api, readable(settings, self._cluster)))

    def _examine_record(self, api: Api) -> None:
        try:
            self._settings = InForce(api, self._settings).judged()
        except SettingsError as error:
            self._bad["pools"] = str(error)
            self.findings.append(Finding("error", "settings", str(error)))
        else:
            self.findings += review_comparison(self._settings)

    def _read_without_services(self, api: Api, rights: Rights) -> None:
        if rights.allow("get", "namespaces"):
            self._cluster = Cluster(read_id(api, self._settings))
        self._cluster = replace(self._cluster, state=read_state(api, self._settings))
        if rights.allow("list", "nodes"):
            self._cluster = replace(self._cluster, nodes=read_nodes(api, self._settings)[0])

    def _read_reachable(self, api: Api | None) -> list[Reachable]:
        with self._checking("cluster"):
            if api and self._has_services:
                return read_reachable(api, readable(self._settings, self._cluster))
        return []

    def _examine_firewall(self, client: Client, url: str, api: Api | None) -> None:
        before = len(self.findings)
        tables = reversed(endpoints.tables_in_order(()))
        found = {table.kind.kind: self._granted(partial(client.search, table)) for table in tables}
        rows = {kind: each for kind, each in found.items() if each is not None}
        if PortForward.kind in rows and (too_old := why_too_old(client)):
            self.findings.append(Finding("error", "firewall", too_old))
        interfaces = self._granted(partial(read_interfaces, client))
        if self._settings.ha_sync:
            self._granted(partial(client.call, endpoints.SYNC_BACKUP))  # By GET it does nothing.
        self.findings += review_pf_privileges(client, self._settings)
        optional = {*switched_on(self._settings), *self._cluster.state.kinds}
        listing = with_optional(Listing(rows, {}), client, self._settings, optional)
        with self._checking("firewall"):
            self.findings += review_optional_kinds(client, self._settings, listing)
        is_sound = all(each.level == "ok" for each in self.findings[before:])
        rest = f", runs OPNsense {endpoints.OLDEST_RELEASE} or later and grants every privilege" if is_sound else ""
        self.findings.append(Finding("ok", "firewall", f"{url} answers, accepts the key{rest}."))
        if endpoints.ALIASES.kind.kind in rows:
            self.findings += review_table_sizes(client)

        labels = read_labels(client) if PortForward.kind in rows else {}
        settings, cluster = self._settings, self._cluster
        owner = settings.owner(cluster.id)
        listing = replace(listing, labels=labels)
        # What cannot be read is named once, above, and not again for each Service.
        firewall = replace(split_by_owner(listing, owner), interfaces=interfaces, unreadable_kinds={})
        # Without the cluster's ID, our own objects would pass for someone else's.
        if cluster.id:
            self.findings += review_ownership(settings, cluster, firewall)
        for pool in settings.pools if labels else ():
            known = firewall if cluster.id else replace(firewall, interfaces=None)
            self.findings += review_pool(pool, known, cluster, settings.hairpin or settings.reflection == "enable")
        self.findings += review_pool_order(settings.pools)
        if interfaces:
            services = partial(self._read_reachable, api)
            self.findings += review_surroundings(settings, client, listing, firewall, cluster.nodes, services)
        if self._has_services and not self._bad and interfaces and len(rows) == len(found):
            plan = plan_pass(Snapshot(settings, cluster, firewall))
            if refusal := upgrade_refusal(settings, plan, None):
                self.findings.append(Finding("error", "settings", f"{WOULD_BE_REFUSED} {refusal}"))
            self.findings += review_services(plan)
            self.findings += review_external_ips(cluster)
            self.findings += review_unwatched(settings, cluster, firewall)

    def _granted(self, read: Callable[[], Any]) -> Any:
        try:
            return read()
        except (NotGrantedError, TooOldError) as error:
            self.findings.append(Finding("error", "firewall", str(error)))
            return None


def read_unserved(api: Api, settings: Settings) -> list[UnservedService]:
    return [
        UnservedService(
            parse_service(manifest, settings),
            manifest["spec"].get("loadBalancerClass", ""),
            any(name.startswith("opnsense.org/") for name in manifest["metadata"].get("annotations") or ()),
            class_of(manifest),
            publisher_of(manifest),
        )
        for path in services(settings)
        for manifest in api.items(path, "Service")
        if manifest["spec"].get("type") == "LoadBalancer" and not has_class(manifest, settings)
        if not is_taken_care_of(manifest, settings)
    ]


def review_comparison(settings: Settings) -> Iterator[Finding]:
    """For the doctor, which names a missing right among the others."""
    comparison = settings.comparison
    if not comparison:
        yield Finding("ok", "policy", "No pools are set, so the settings in force are used.")
    elif comparison.record == "forbidden":
        return
    elif comparison.refusal:
        yield Finding("error", "settings", f"{WOULD_BE_REFUSED} {comparison.refusal}")
    elif comparison.differences:
        changes = listed(comparison.differences, between="; ")
        yield Finding("ok", "policy", f"A pass would change the settings in force: {changes}.")
    elif comparison.record == "present":
        yield Finding("ok", "policy", "These are the settings in force.")
