"""One line for each optional feature: on, off or not called for, and what going without it costs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from ..kinds.firewall import Firewall
from ..kinds.host_override import NOT_THE_RESOLVER, SETTINGS, HostOverride, is_resolver
from ..kinds.registry import AUTO_PRIVILEGES, KINDS, is_managed
from ..kinds.source_nat import SourceNat
from ..model.cluster import Node
from ..model.errors import listed
from ..opnsense.client import Client
from ..opnsense.endpoints import HA_SETTINGS, as_shown, privilege_for
from ..opnsense.surroundings import SYNC_ITEMS, read_unticked
from ..settings.pools import Pool
from ..settings.table import PREFIX, Settings
from .observation import homes_of
from .output import Finding


def review_health_checks(settings: Settings, fit_nodes: int, may_loop: bool) -> Finding:
    cost = "A dead node keeps its share of the traffic for about 46 s, and not 2 s."
    if fit_nodes < 2:
        message = "Not called for: traffic has no other node to go to."
    elif not settings.health_checks:
        message = f"Off, by the settings. {cost}"
    elif not may_loop:
        message = f"Off: only `opnsense-lb run` checks, and this user has the rights for single passes. {cost}"
    else:
        message = "On, under `opnsense-lb run`. A dead node loses its traffic in about 2 s."
    return Finding("ok", f"{PREFIX}health_checks", message)


def review_features(
    client: Client, settings: Settings, firewall: Firewall, pools: Iterable[Pool], nodes: Sequence[Node]
) -> Iterator[Finding]:
    """The settings that take `auto`. `pools` are as they lie on the site."""

    def in_pf(name: str, gain: str, cost: str, reason: str = "", error: str = "") -> Finding:
        is_failing = bool(error and getattr(settings, name)) and name not in firewall.denied
        off = _off(name, settings, firewall, cost, reason, harms=is_failing, why=error)
        return off or Finding("ok", PREFIX + name, f"On. {gain}")

    yield _hairpin(settings, firewall, pools, nodes)
    yield in_pf(
        "live_tables",
        gain="Backends change at once, and are then saved, since the backup firewall gets only what is saved."
        if settings.ha_sync is True or (settings.ha_sync and firewall.carp)
        else "Backends change with no save and no reload.",
        cost="Taking a dead node out costs a save and a reload, on top of about 2 s.",
        reason="LiveTablesUnavailable",
        error=firewall.pf.tables_error,
    )
    yield in_pf(
        "clear_states",
        gain="UDP flows and sticky clients leave a dead node with the rest.",
        cost="A steady UDP flow stays on a dead node for as long as it sends. A newly denied client stays connected.",
    )
    yield in_pf(
        "verify",
        gain="Each forward is looked up in pf.",
        cost="A forward that pf has not loaded goes unnoticed.",
        reason="VerifyUnavailable",
        error=firewall.pf.rules_error,
    )
    yield _ha_sync(client, settings, firewall)


def review_optional_kinds(client: Client, settings: Settings, firewall: Firewall) -> Iterator[Finding]:
    """Hairpin's kind is left out, since it has its line among the settings that take `auto`."""
    for kind in (kind for kind in KINDS.values() if kind.setting and kind is not SourceNat):
        topic = PREFIX + kind.setting
        if why := firewall.unreadable_kinds.get(kind.kind):
            yield Finding("error", topic, why, kind.refusal_reason)
        elif not is_managed(kind, settings, firewall):
            continue
        elif kind is HostOverride and not is_resolver(client.call(SETTINGS)):
            yield Finding("error", topic, NOT_THE_RESOLVER)
        elif why := kind.why_down(client.call):
            yield Finding("error", topic, why)
        else:
            yield Finding("ok", topic, f"The key has its privilege, {as_shown(kind.api.privilege)}.")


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


def _hairpin(settings: Settings, firewall: Firewall, pools: Iterable[Pool], nodes: Sequence[Node]) -> Finding:
    topic, homes = f"{PREFIX}hairpin", homes_of(nodes, firewall.site)
    near = [f'"{pool.name}"' for pool in pools if pool.interface in homes]
    clients = f"Clients and pods on {listed(homes) or 'the subnet of the nodes'}"
    cost = f"{clients} get no answer from {f'the pool {listed(near)}' if near else 'our addresses'}."
    reason = "HairpinFailed" if settings.hairpin is True else "HairpinOff"
    why = firewall.unreadable_kinds.get(SourceNat.kind, "")
    off = _off("hairpin", settings, firewall, cost, reason, harms=bool(near), why=why)
    if off and off.level != "ok":
        return off
    is_known = nodes and firewall.site.interfaces  # Either may have been unreadable.
    if is_known and not near and not any(firewall.site[name].is_inside for name in homes):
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
