"""Read the cluster and the firewall side by side, and plan from that. Every pass and command reads this way."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack, closing, suppress

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kinds.registry import AUTO_PRIVILEGES
from ..kinds.source_nat import SourceNat
from ..kinds.virtual_ip import VirtualIP
from ..kube.api import Api
from ..kube.read import read_cluster
from ..model.addresses import AddressSet
from ..model.cluster import Cluster
from ..model.errors import OutageError, PassError, SetupError, SiteNeededError, SurveyNeededError
from ..model.records import Address, replace
from ..model.site import Refresh, Site
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..opnsense.endpoints import QUERY_STATES, SYNC_BACKUP
from ..opnsense.pf import read_pf
from ..opnsense.read import Listing, are_tables_full, fetch, split_by_owner, with_kinds_in_use, with_outbound_mode
from ..opnsense.site import read_site
from ..opnsense.survey import read_survey
from ..outside import outside
from ..plan.plan import plan_pass
from ..plan.types import Plan, Snapshot
from ..settings.table import Settings
from .credentials import find_access
from .variables import Variables


def read_and_plan(
    settings: Settings, variables: Variables, made_up: Cluster | None = None, afresh: bool = False
) -> tuple[Snapshot, Plan]:
    """The site is slow to read, so that happens `afresh`, once in each interval, or if the plan needs it.

    A cluster that is `made_up` stands in for the real one.
    """
    cluster: Cluster | None = None
    try:
        with ExitStack() as stack:
            api = stack.enter_context(Api(settings)) if settings.has_cluster else None
            reading = stack.enter_context(outside.threads(1)).submit(lambda: made_up or _read_cluster(api, settings))
            if not settings.has_firewall:
                return plan_from(settings, replace(reading.result(), unapplied="no"), Firewall(is_site_fresh=True))
            try:
                client = stack.enter_context(connect(settings, variables, api))
                listing = fetch(client, settings)
                seconds_left = client.deadline.seconds_left
            finally:
                cluster = reading.result()
            # Time spent waiting for the cluster says nothing about the firewall.
            client.deadline = Deadline(seconds_left)
            return FirewallReader(client, settings, cluster, listing, afresh).plan()
    except PassError as error:
        snapshot = Snapshot(settings, cluster, None, error.failure)
        return snapshot, plan_pass(snapshot)


class FirewallReader:
    """Completes a listing with what depends on the cluster: the optional kinds, our part of pf, and the site.

    A privilege that the key lacked at its last refresh is not asked for again until the next.
    """

    def __init__(
        self,
        client: Client,
        settings: Settings,
        cluster: Cluster,
        listing: Listing,
        afresh: bool,
        read_site: Callable[..., Site] = read_site,
    ) -> None:
        self._client, self._settings, self._cluster, self._read_site = client, settings, cluster, read_site
        self._owner = settings.owner(cluster.id)
        last = next((refresh for refresh in cluster.refreshes if refresh.key == client.key_digest), None)
        self._last = None if afresh or not last or _is_due(last, settings, cluster, listing) else last
        client.denied.update(self._last.denied if self._last else ())
        with outside.threads(2) as pool:
            reading = pool.submit(read_pf, client.beside(1 / 3), settings, self._owner, listing)
            if not self._last and settings.clear_states:
                pool.submit(_try_privilege, client.beside(1 / 8), QUERY_STATES)
            self._listing = with_kinds_in_use(listing, client, settings, cluster)
            denies = any(pool.deny_from for pool in settings.pools) or any(own.deny_from for own in cluster.services)
            self._are_tables_full = denies and not settings.teardown and are_tables_full(client.beside(1 / 8))
            self.firewall = self._sorted(cluster.state.site, is_fresh=False) if self._last else self._refreshed()
            if not self._last and (settings.ha_sync is True or (settings.ha_sync and self.firewall.carp)):
                _try_privilege(client.beside(1 / 8), f"{SYNC_BACKUP}/pf")
        self._pf_on = reading.result()
        pf = self._pf_on(self.firewall)
        denied = (name for name, privilege in AUTO_PRIVILEGES.items() if privilege in client.denied)
        self.firewall = replace(self.firewall, pf=pf, denied=frozenset(denied))

    def plan(self) -> tuple[Snapshot, Plan]:
        while True:
            try:
                snapshot, plan = plan_from(self._settings, self._cluster, self.firewall)
                return replace(snapshot, refreshes=self._refreshes()), plan
            except SiteNeededError as need:
                if not self.firewall.is_site_fresh:
                    fresh = self._refreshed()
                    self.firewall = replace(fresh, pf=self._pf_on(fresh), denied=self.firewall.denied)
                if isinstance(need, SurveyNeededError):
                    families = [family for family in (4, 6) if self._settings.pooled.family(family)]
                    with self._client.for_a_share(1 / 2):
                        survey = read_survey(self._client, self.firewall.site, families)
                    self.firewall = replace(self.firewall, survey=survey)

    def _refreshed(self) -> Firewall:
        vips = (VirtualIP.from_row(row, self._owner) for row in self._listing.rows[VirtualIP.kind])
        stored, labels = self._cluster.state.site, self._listing.labels
        site = self._read_site(self._client, labels, {vip.address for vip in vips if vip})
        site = site.after(stored, AddressSet.of(pool.addresses for pool in self._settings.pools))
        return self._sorted(replace(site, outbound_mode=stored.outbound_mode), is_fresh=True)

    def _sorted(self, site: Site, is_fresh: bool) -> Firewall:
        listing, mode = self._listing, site.outbound_mode
        if SourceNat.kind in listing.rows:
            listing, mode = with_outbound_mode(listing, self._client, None if is_fresh else mode)
            is_wanted = self._settings.hairpin and not self._settings.teardown
            if not is_wanted and SourceNat.kind not in self._cluster.state.kinds:  # No rule of ours is hidden there.
                listing = replace(listing, unreadable=self._listing.unreadable)
        site = replace(site, outbound_mode=mode if self._settings.hairpin else "")
        firewall = split_by_owner(listing, self._owner)
        return replace(firewall, site=site, is_site_fresh=is_fresh, are_tables_full=self._are_tables_full)

    def _refreshes(self) -> tuple[Refresh, ...]:
        """This key's first."""
        key, at = self._client.key_digest, self._last.at if self._last else self._cluster.now
        others = (refresh for refresh in self._cluster.refreshes if refresh.key != key)
        return with_denied(Refresh(key, at), self._client), *others


def _try_privilege(client: Client, path: str) -> None:
    """One that no read shows. By GET, these requests do nothing."""
    with suppress(OutageError, SetupError):
        client.call(path)


def with_denied(refresh: Refresh, client: Client) -> Refresh:
    return replace(refresh, denied=tuple(sorted(client.denied.union(refresh.denied))))


def _is_due(last: Refresh, settings: Settings, cluster: Cluster, listing: Listing) -> bool:
    """A privilege that the settings insist on is asked for at each pass, so that granting it helps at once."""
    return (
        not 0 <= cluster.now - last.at < settings.interval
        or cluster.state.site.choices != tuple(sorted(listing.labels))
        or any(getattr(settings, name) is True and needed in last.denied for name, needed in AUTO_PRIVILEGES.items())
    )


def plan_from(settings: Settings, cluster: Cluster, firewall: Firewall) -> tuple[Snapshot, Plan]:
    # No forward of ours can be on any other address than these.
    destinations = (forward.destination for forward in firewall.of(PortForward))
    forwarded = (destination for destination in destinations if isinstance(destination, Address))
    own = (address for interface in firewall.site.interfaces.values() for address in interface.primary)
    snapshot = Snapshot(settings, cluster, firewall.trimmed_to(AddressSet.of([settings.pooled, *forwarded, *own])))
    return snapshot, plan_pass(snapshot)


def connect(settings: Settings, variables: Variables, api: Api | None) -> closing[Client]:
    """A client for reading. It gets half the lock, so that there is time to tell the Services if the firewall hangs."""
    return closing(Client(find_access(settings, variables, api), Deadline(settings.lock_seconds / 2)))


def _read_cluster(api: Api | None, settings: Settings) -> Cluster:
    if api:
        return read_cluster(api, settings)
    # The lock's flag went with the cluster, so an earlier attempt may have left something to apply.
    return Cluster(settings.teardown.id if settings.teardown else "", unapplied="yes")
