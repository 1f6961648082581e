"""The doctor's round. A check that fails stops only the checks that depend on it, and nothing is written."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from ..allocate.space import AddressSpace
from ..kinds.registry import kinds_in_order
from ..kube.api import Api
from ..kube.read import read_cluster, read_id, read_nodes
from ..kube.state import read_state
from ..model.cluster import Cluster, Node, on_site
from ..model.errors import ClusterError, PassError, SettingsError, listed
from ..model.records import replace
from ..model.site import Site
from ..opnsense import endpoints
from ..opnsense.client import Client, NotGrantedError, TooOldError
from ..opnsense.deadline import Deadline
from ..opnsense.read import Listing, fetch, read_labels, why_too_old
from ..opnsense.site import read_site
from ..plan.scope import readable
from ..plan.types import Plan, Snapshot
from ..settings.table import Settings
from ..steps.credentials import check_access, find_access
from ..steps.in_force import WOULD_BE_REFUSED, InForce, upgrade_refusal
from ..steps.read import FirewallReader
from ..steps.variables import Variables, with_cluster
from .any_service import AnyService, read_reachable
from .doctor_features import review_features, review_health_checks, review_optional_kinds
from .doctor_firewall import private_clients_blocked, review_gateway_rules, review_ownership, review_table_sizes
from .doctor_forwards import review_forwards
from .doctor_pools import review_pool_order, review_pools, review_surroundings
from .doctor_rights import Rights
from .doctor_services import review_announcements, review_services, review_unserved
from .doctor_settings import review_settings
from .observation import homes_of, observation_of
from .output import Finding

T = TypeVar("T")

_FOR_THE_FIREWALL = {"url", "fingerprint", "validate_certs", "secret_name", "secret_namespace"}


class Doctor:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        settings, self._bad = variables.usable_settings()
        self._settings = with_cluster(settings, variables)
        self._cluster, self._is_cluster_whole = Cluster(""), False
        self._services: list[AnyService] = []
        self._site, self._has_nodes, self._may_loop = Site(), False, True
        self.findings = [Finding("error", "settings", error) for error in self._bad.values()]

    def run(self) -> list[Finding]:
        with ExitStack() as stack:
            api = None
            with self._checking("cluster"):
                api = stack.enter_context(Api(self._settings))
                self.findings.append(Finding("ok", "connection", f"Using {self._settings.cluster}."))
                self._examine_cluster(api)
            end_of_cluster = len(self.findings)
            if not self._bad.keys() & _FOR_THE_FIREWALL:
                with self._checking("firewall"):
                    check_access(self._settings, self._variables)
                    access = find_access(self._settings, self._variables, api)
                    self.findings += review_settings(self._settings, access.url)
                    client = stack.enter_context(closing(Client(access, Deadline(self._settings.lock_seconds))))
                    self._examine_firewall(client, access.url)
        if self._has_nodes:  # Only the firewall could tell which of them it reaches.
            nodes = on_site(self._cluster.nodes, self._site)
            self.findings[end_of_cluster:end_of_cluster] = _review_nodes(self._settings, nodes, self._may_loop)
        if not any(finding.topic == "settings" and finding.level == "error" for finding in self.findings):
            self.findings.insert(0, Finding("ok", "settings", "They are understood."))
        return list(dict.fromkeys(self.findings))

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
            self._cluster, self._is_cluster_whole = read_cluster(api, settings), True
        if not self._is_cluster_whole:
            self._read_part_of_cluster(api, rights)
        if pause := self._cluster.state.pause:
            self.findings.append(Finding("warning", "pause", str(pause)))
        self._has_nodes, self._may_loop = rights.allow("list", "nodes"), not rights.are_for_single_passes()
        if self._is_cluster_whole:
            self._services = read_reachable(api, readable(settings, self._cluster))
            self.findings += review_unserved(settings, self._services)
            self.findings += review_announcements(api, self._services)

    def _examine_record(self, api: Api) -> None:
        try:
            self._settings = InForce(api, self._settings).judged()
        except SettingsError as error:
            self._bad["pools"] = str(error)
            self.findings.append(Finding("error", "settings", str(error)))
        else:
            self.findings += _review_comparison(self._settings)

    def _read_part_of_cluster(self, api: Api, rights: Rights) -> None:
        if rights.allow("get", "namespaces"):
            self._cluster = Cluster(read_id(api, self._settings))
        self._cluster = replace(self._cluster, state=read_state(api, self._settings))
        if rights.allow("list", "nodes"):
            self._cluster = replace(self._cluster, nodes=read_nodes(api, self._settings)[0])

    def _examine_firewall(self, client: Client, url: str) -> None:
        settings, cluster, before = self._settings, self._cluster, len(self.findings)
        whole = self._granted(partial(fetch, client, settings))
        listing = whole or self._read_part_of_firewall(client)

        def site_if_granted(*arguments: Any) -> Site:
            """One round names every missing privilege."""
            return self._granted(partial(read_site, *arguments)) or Site()

        reader = FirewallReader(client, settings, cluster, listing, afresh=True, read_site=site_if_granted)
        firewall = reader.firewall
        site = self._site = firewall.site
        nodes, space = on_site(cluster.nodes, site), AddressSpace(settings.pools, firewall, cluster)
        pools = list(space.pools.values())
        if firewall.too_old:
            self.findings.append(Finding("error", "firewall", firewall.too_old))
        self.findings += review_features(client, settings, firewall, pools, nodes)
        with self._checking("firewall"):
            self.findings += review_optional_kinds(client, settings, firewall)
        self.findings.append(_review_access(url, self.findings[before:]))
        with self._checking("firewall"):
            self.findings += review_table_sizes(client)
        if cluster.id:
            self.findings += review_ownership(settings, cluster, firewall)
        if firewall.labels:
            self.findings += review_pools(settings, space, firewall, cluster)
        self.findings += review_pool_order(settings.pools)
        if not site.interfaces:
            return
        used = {name for pool in pools for name in (pool.interface, *pool.reachable_from)}
        self.findings += (Finding("ok", "filter", line) for line in private_clients_blocked(site, used))
        self.findings += review_gateway_rules(client, site, homes_of(nodes, site))
        self.findings += review_surroundings(client, pools, firewall, nodes, self._services)
        self.findings += review_forwards(listing, pools, firewall, nodes, self._services)
        if whole and self._is_cluster_whole and not self._bad:
            self._examine_plan(*reader.plan())

    def _read_part_of_firewall(self, client: Client) -> Listing:
        """What the key may not read is named, and is empty here. So no plan may be made from this."""
        kinds = kinds_in_order(())
        rows = {kind.kind: self._granted(partial(client.search, kind)) or [] for kind in kinds}
        labels = self._granted(partial(read_labels, client)) or {}
        return Listing(rows, labels, too_old=why_too_old(client) if labels else "")

    def _examine_plan(self, snapshot: Snapshot, plan: Plan) -> None:
        if refusal := upgrade_refusal(self._settings, plan, None):
            self.findings.append(Finding("error", "settings", f"{WOULD_BE_REFUSED} {refusal}"))
        # A plan fails only beside another owner, which `review_ownership` reports in the same words.
        with self._checking("ownership"):
            named = {finding.reason for finding in self.findings}
            named |= {"HairpinOff"} if "HairpinFailed" in named else set()
            self.findings += review_services(observation_of(snapshot, plan), named)

    def _granted(self, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except (NotGrantedError, TooOldError) as error:
            self.findings.append(Finding("error", "firewall", str(error)))
            return None


def _review_nodes(settings: Settings, nodes: Sequence[Node], may_loop: bool) -> Iterator[Finding]:
    if fit := sum(node.eligible and bool(node.addresses) for node in nodes):
        yield Finding("ok", "nodes", f"{fit} of {len(nodes)} can take traffic.")
    else:
        fix = "Check that they are Ready, have an InternalIP and match opnsense_lb_node_selector."
        yield Finding("warning", "nodes", f"None can take traffic. {fix}")
    yield review_health_checks(settings, fit, may_loop)


def _review_access(url: str, so_far: Sequence[Finding]) -> Finding:
    if any(finding.level != "ok" for finding in so_far):
        return Finding("ok", "firewall", f"{url} answers, and accepts the key.")
    rest = f"runs OPNsense {endpoints.OLDEST_RELEASE} or later and grants the privileges that it needs"
    return Finding("ok", "firewall", f"{url} answers, accepts the key, {rest}.")


def _review_comparison(settings: Settings) -> Iterator[Finding]:
    """A record that may not be read is named among the missing rights."""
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
