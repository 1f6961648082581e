"""One line for each setting that takes `auto`: on, off or not called for, and what going without it costs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall
from ..kinds.registry import AUTO_PRIVILEGES
from ..kinds.source_nat import SourceNat
from ..model.cluster import Cluster, Node
from ..model.errors import listed
from ..opnsense.client import Client
from ..opnsense.endpoints import HA_SETTINGS, privilege_for
from ..opnsense.surroundings import SYNC_ITEMS, read_unticked
from ..settings.table import PREFIX, Settings
from .observation import homes_of
from .output import Finding

# What it gives, what its lack costs, and the reason of the Warning that says the same.
_IN_PF = {
    "live_tables": (
        "Backends change with no save and no reload.",
        "Taking a dead node out costs a save and a reload, on top of about 2 s.",
        "LiveTablesUnavailable",
    ),
    "clear_states": (
        "UDP flows and sticky clients leave a dead node with the rest.",
        "A steady UDP flow stays on a dead node for as long as it sends.",
        "",
    ),
    "verify": (
        "Each forward is looked up in pf.",
        "A forward that pf has not loaded goes unnoticed.",
        "VerifyUnavailable",
    ),
}


def review_health_checks(settings: Settings, nodes: Sequence[Node], may_loop: bool) -> Finding:
    cost = "A dead node keeps its share of the traffic for about 46 s, and not 2 s."
    if sum(node.eligible and bool(node.addresses) for node in nodes) < 2:
        message = "Not called for: traffic has no other node to go to."
    elif not settings.health_checks:
        message = f"Off, by the settings. {cost}"
    elif not may_loop:
        message = f"Off: only `opnsense-lb run` checks, and this user has the rights for single passes. {cost}"
    else:
        message = "On, under `opnsense-lb run`. A dead node loses its traffic in about 2 s."
    return Finding("ok", f"{PREFIX}health_checks", message)


def review_features(client: Client, settings: Settings, cluster: Cluster, firewall: Firewall) -> Iterator[Finding]:
    yield _hairpin(settings, cluster, firewall)
    for name, (gain, cost, reason) in _IN_PF.items():
        yield _off(name, settings, firewall, cost, reason) or Finding("ok", PREFIX + name, f"On. {gain}")
    yield _ha_sync(client, settings, firewall)


def _off(
    name: str, settings: Settings, firewall: Firewall, cost: str, reason: str = "", harms: bool = False, why: str = ""
) -> Finding | None:
    """`why` is a cause other than the setting and the privilege, with its fix."""
    value = getattr(settings, name)
    if not value:
        message = f"Off, by the settings. {cost} Remove that setting to turn it on."
    elif name in firewall.denied:
        fix = "Grant it, or write auto." if value is True else "Grant it to turn this on."
        message = f'Off: the key lacks the privilege "{AUTO_PRIVILEGES[name]}". {cost} {fix}'
    elif why:
        message = f"Off. {cost} {why}"
    else:
        return None
    if value is True:
        return Finding("error", PREFIX + name, message, reason)
    return Finding("warning", PREFIX + name, message, reason) if harms else Finding("ok", PREFIX + name, message)


def _hairpin(settings: Settings, cluster: Cluster, firewall: Firewall) -> Finding:
    topic, homes = f"{PREFIX}hairpin", homes_of(cluster.nodes, firewall.site)
    pools = AddressSpace(settings.pools, firewall, cluster).pools.values()
    near = [f'"{pool.name}"' for pool in pools if pool.interface in homes]
    clients = f"Clients and pods on {listed(homes) or 'the subnet of the nodes'}"
    cost = f"{clients} get no answer from {f'the pool {listed(near)}' if near else 'our addresses'}."
    reason = "HairpinFailed" if settings.hairpin is True else "HairpinOff"
    why = firewall.unreadable_kinds.get(SourceNat.kind, "")
    off = _off("hairpin", settings, firewall, cost, reason, harms=bool(near), why=why)
    if off and off.level != "ok":
        return off
    if not near and not any(firewall.site[name].is_inside for name in homes):
        return Finding("ok", topic, "Not called for: no node is on an inside subnet of the firewall.")
    return off or Finding("ok", topic, f"On. {clients} reach our addresses too.")


def _ha_sync(client: Client, settings: Settings, firewall: Firewall) -> Finding:
    topic, page = f"{PREFIX}ha_sync", "System: High Availability: Settings"
    if not firewall.carp and settings.ha_sync is not True:
        return Finding("ok", topic, "Not called for: the firewall has no CARP address.")
    items = [item for item in SYNC_ITEMS if item != "dnsresolver" or settings.dns_domains]
    needs = (
        f"It needs the backup named under {page}, with these ticked: {', '.join(map(SYNC_ITEMS.__getitem__, items))}."
    )
    cost = f"The backup gets no change, so a failover cuts Services off. {needs}"
    if off := _off("ha_sync", settings, firewall, cost, harms=bool(settings.ha_sync)):
        return off
    if (found := read_unticked(client, items)) is None:
        return Finding("ok", topic, f'On. {needs} With the privilege "{privilege_for(HA_SETTINGS)}", that is checked.')
    has_peer, unticked = found
    fixes = ["name the backup"] * (not has_peer) + [f"tick {', '.join(unticked)}"] * bool(unticked)
    if fixes:
        return Finding("warning", topic, f"On, but a failover cuts Services off. Under {page}, {' and '.join(fixes)}.")
    return Finding("ok", topic, "On. The backup is named, and all that it needs is ticked.")
