"""CARP pairs: which addresses fail over with which group, and what the backup firewall has of them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..kinds.firewall import Context, Firewall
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


def with_failover(frontend: Frontend, pool: Pool | None, context: Context, backup: Backup) -> Frontend:
    """A virtual IP that is in service joins its group only once a sync has worked."""
    firewall, address, form = context.firewall, frontend.destination, frontend.virtual_ip
    groups = firewall.carp.get(frontend.interface) if context.settings.ha_sync else None
    if not groups or isinstance(address, InterfaceAddress):
        return frontend
    stored = firewall.find(VirtualIP, address)
    if not form:
        return replace(frontend, fails_over=not stored or bool(stored.vhid))
    if stored and not stored.vhid and not backup.is_synced:
        return frontend
    subnets = AddressSet.of(subnet for subnet in firewall.site[frontend.interface].subnets if address in subnet)
    nearest = min(groups, key=lambda vip: (not stored or vip.vhid != stored.vhid, not vip.addresses.meets(subnets)))
    return replace(frontend, virtual_ip=replace(form, vhid=(pool and pool.vhid) or nearest.vhid), fails_over=True)


def without_failover(services: Iterable[ServicePlan], context: Context) -> Iterator[Notice]:
    """For as long as the backup is behind. A sync that works in this pass voids these."""
    firewall = context.firewall
    fix = (
        "Name the backup under System: High Availability: Settings, and tick Virtual IPs, Aliases and NAT."
        if syncs(context.settings, firewall)
        else 'Grant the API user "Status: HA backup".'
    )
    for planned in services:
        on_carp = (frontend for frontend in planned.frontends if frontend.interface in firewall.carp)
        if any(isinstance(frontend.destination, Address) for frontend in on_carp):
            message = f"The backup firewall is not synced, so a failover may cut it off. {fix}"
            yield Notice("NoFailover", message, planned.key)


def backup_after(plan: Plan, outcome: Outcome) -> Backup:
    backup = plan.state.backup
    if not plan.applies.has_backup:
        return backup
    frontends = (frontend for planned in plan.services for frontend in planned.frontends)
    addresses = AddressSet.of(frontend.address for frontend in frontends if frontend.fails_over and frontend.address)
    if outcome.has_synced:
        return Backup(True, addresses)
    is_behind = outcome.saves or SYNC in plan.applies.pending
    return Backup(backup.is_synced and not is_behind, backup.addresses & addresses)
