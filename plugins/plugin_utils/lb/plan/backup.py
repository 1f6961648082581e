"""CARP pairs: which addresses fail over with which group, and what the backup firewall has of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from hashlib import sha256

from ..kinds.firewall import Context, Firewall
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, InterfaceAddress
from ..model.frontend import Frontend, ServicePlan
from ..model.notices import Notice
from ..model.records import Address, replace
from ..model.state import Backup
from ..settings.pools import Pool
from ..settings.table import Settings
from .types import SYNC, Outcome, Plan


def syncs(settings: Settings, firewall: Firewall) -> bool:
    """Whether this pass syncs the backup after a change."""
    is_called_for = settings.ha_sync is True or bool(settings.ha_sync and firewall.carp)
    return is_called_for and not firewall.does_without("ha_sync", settings)


def known_backup(stored: Backup, firewall: Firewall) -> Backup:
    """No pass saves the administrator's emergency stop, and a teardown keeps no state, so these are looked for."""
    is_behind = stored.stops != _stops(firewall) or (stored.has_ours and not firewall.ours)
    return replace(stored, is_synced=False) if is_behind else stored


def _stops(firewall: Firewall) -> str:
    digests = sorted(forward.digest for forward in firewall.of(PortForward) if forward.disabled)
    return sha256(" ".join(digests).encode()).hexdigest()[:8] if digests else ""


def once_synced(planned: Firewall, services: Iterable[ServicePlan]) -> Backup:
    """What the backup has after a sync of the firewall as it is planned."""
    frontends = (frontend for service in services for frontend in service.frontends)
    addresses = AddressSet.of(frontend.address for frontend in frontends if frontend.fails_over and frontend.address)
    return Backup(True, addresses, bool(planned.ours), _stops(planned))


def with_failover(frontend: Frontend, pool: Pool | None, context: Context, backup: Backup) -> Frontend:
    """A virtual IP that is in service joins its group only once a sync has worked."""
    firewall, address, form = context.firewall, frontend.destination, frontend.virtual_ip
    groups = firewall.carp.get(frontend.interface) if context.settings.ha_sync else None
    if not groups or isinstance(address, InterfaceAddress):
        return frontend
    stored = firewall.find(VirtualIP, address)
    if not form:
        theirs = (vip.fails_over for vip in firewall.foreign_vips if address in vip.addresses)
        return replace(frontend, fails_over=bool(stored.vhid) if stored else all(theirs))
    if stored and not stored.vhid and not backup.is_synced:
        return frontend
    subnets = AddressSet.of(subnet for subnet in firewall.site[frontend.interface].subnets if address in subnet)
    nearest = min(groups, key=lambda vip: (not stored or vip.vhid != stored.vhid, not vip.addresses.meets(subnets)))
    return replace(frontend, virtual_ip=replace(form, vhid=(pool and pool.vhid) or nearest.vhid), fails_over=True)


def without_failover(services: Iterable[ServicePlan], context: Context, backup: Backup) -> Iterator[Notice]:
    """For as long as the backup is behind. A sync that works in this pass voids these."""
    firewall = context.firewall
    fix = (
        "Name the backup under System: High Availability: Settings, and tick Virtual IPs, Aliases and NAT."
        if syncs(context.settings, firewall)
        else 'Grant the API user "Status: HA backup".'
    )
    if context.settings.teardown and backup.has_ours and not syncs(context.settings, firewall):
        yield Notice("SyncFailed", f"The backup firewall still has our rules. {fix} Or turn opnsense_lb_ha_sync off.")
    for planned in services:
        on_carp = (frontend for frontend in planned.frontends if frontend.interface in firewall.carp)
        if any(isinstance(frontend.destination, Address) for frontend in on_carp):
            message = f"The backup firewall is not synced, so a failover may cut it off. {fix}"
            yield Notice("NoFailover", message, planned.key)


def backup_after(plan: Plan, outcome: Outcome) -> Backup:
    backup, synced = plan.state.backup, plan.synced_backup
    if not plan.applies.has_backup:
        return backup
    if outcome.has_synced:
        return replace(synced, has_ours=synced.has_ours or bool(outcome.refused))
    is_behind = outcome.saves or SYNC in plan.applies.pending
    return replace(backup, is_synced=backup.is_synced and not is_behind, addresses=backup.addresses & synced.addresses)
