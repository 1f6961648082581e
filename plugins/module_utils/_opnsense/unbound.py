"""What Unbound answers besides our host overrides, and whether it is the firewall's resolver at all."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from .._core.model.addresses import parse_address
from .._core.model.hostnames import normalised
from .._core.resources.foreign import ForeignName
from .rows import Row, is_set, text

STATUS = "unbound/service/status"
SETTINGS = "unbound/settings/get"
LOCAL_DATA = "unbound/diagnostics/listlocaldata"
NOT_THE_RESOLVER = (
    "Unbound is not the firewall's resolver, and Dnsmasq as the resolver is not supported. "
    "Enable Unbound on port 53 under Services: Unbound DNS: General, or set opnsense_lb_dns_domains to []."
)


def name_of(row: Row) -> str:
    return normalised(".".join(filter(None, (text(row, "hostname"), text(row, "domain")))))


def is_resolver(settings: Row) -> bool:
    general = dict(settings.get("unbound") or {}).get("general") or {}
    return is_set(general, "enabled") and text(general, "port") in ("", "53")


def overridden_names(rows: Sequence[Row], foreign: Iterable[Row]) -> Iterator[ForeignName]:
    """Other people's enabled overrides, and the aliases of anyone's, where the release lists those."""
    for row in foreign:
        if is_set(row, "enabled"):
            yield ForeignName(name_of(row), "someone else's host override")
    for row in rows:
        for alias in row.get("_children") or ():
            if is_set(row, "enabled") and is_set(alias, "enabled"):
                inherited = {field: text(alias, field) or text(row, field) for field in ("hostname", "domain")}
                yield ForeignName(name_of(inherited), "an alias of a host override")


def running_names(local_data: Row, rows: Sequence[Row]) -> Iterator[ForeignName]:
    """What the running Unbound answers that no saved override explains. Only this shows the firewall's own name."""
    saved = {(name_of(row).removeprefix("*."), parse_address(text(row, "server"))) for row in rows}
    for record in local_data.get("data") or ():
        name, address = normalised(text(record, "name")), parse_address(text(record, "value"))
        if address and (name, address) not in saved:
            yield ForeignName(name, "a name that the firewall answers itself", address)
