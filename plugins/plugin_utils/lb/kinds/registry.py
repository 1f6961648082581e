"""Every kind of object that we make on the firewall."""

from __future__ import annotations

from collections.abc import Collection

from ..settings.table import Policy, Settings
from .alias import Alias
from .firewall import Firewall, Kind
from .guard import Guard
from .host_override import HostOverride
from .port_forward import PortForward
from .source_nat import SourceNat
from .virtual_ip import VirtualIP

# A plan lists its changes in this order, so each kind comes after those that it names.
KINDS: dict[str, Kind] = {kind.kind: kind for kind in (VirtualIP, Alias, SourceNat, HostOverride, Guard, PortForward)}


def is_on(kind: Kind, settings: Policy) -> bool:
    return not kind.setting or bool(getattr(settings, kind.setting))


def is_managed(kind: Kind, settings: Settings, firewall: Firewall) -> bool:
    """Whether this pass makes and repairs objects of this kind."""
    return is_on(kind, settings) and (not kind.setting or kind.kind in firewall.optional_kinds)


def switched_on(settings: Policy) -> tuple[str, ...]:
    """The optional kinds that these settings turn on."""
    return tuple(name for name, kind in KINDS.items() if kind.setting and is_on(kind, settings))


def kinds_in_order(optional: Collection[str]) -> list[Kind]:
    """The kinds that are always on, and these optional ones."""
    return [kind for name, kind in KINDS.items() if not kind.setting or name in optional]


AUTO_PRIVILEGES = {
    "hairpin": SourceNat.api.privilege,
    "live_tables": "Diagnostics: PF Table IP addresses",
    "clear_states": "Diagnostics: Show States",
    "verify": "Diagnostics: Firewall statistics",
    "ha_sync": "Status: HA backup",
}
"""By the settings that take `auto`."""
