"""A host override for split DNS, under Services: Unbound DNS: Overrides. It answers a name with a Service's address.

The functions here tell what else Unbound answers, and whether it is the firewall's resolver at all.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence

from ..model.addresses import parse_address
from ..model.frontend import ServicePlan
from ..model.ownership import Mark
from ..model.records import Address
from ..settings.domains import normalised
from .endpoint import Ask, Endpoint, Fields, Row, is_set, rows_in, section, text
from .firewall import Context, Firewall, ForeignName, Resource

STATUS = "unbound/service/status"
SETTINGS = "unbound/settings/get"
LOCAL_DATA = "unbound/diagnostics/listlocaldata"
NOT_THE_RESOLVER = (
    "Unbound is not the firewall's resolver, and Dnsmasq as the resolver is not supported. "
    "Enable Unbound on port 53 under Services: Unbound DNS: General, or set opnsense_lb_dns_domains to []."
)
_RECORD_TYPES = {4: "A", 6: "AAAA"}


def name_of(row: Row) -> str:
    return normalised(".".join(filter(None, (text(row, "hostname"), text(row, "domain")))))


def is_resolver(settings: Row) -> bool:
    general = section(settings, "unbound", "general")
    return is_set(general, "enabled") and text(general, "port") in ("", "53")


def overridden_names(foreign: Iterable[Row]) -> Iterator[ForeignName]:
    for row in foreign:
        if is_set(row, "enabled"):
            yield ForeignName(name_of(row), "someone else's host override", is_address=_is_address(row))


def _is_address(row: Row) -> bool:
    return text(row, "rr") not in ("MX", "TXT")


def system_domain(local_data: Row) -> str:
    """Unbound answers for localhost in it."""
    names = (normalised(text(record, "name")) for record in rows_in(local_data, "data"))
    return next((name.removeprefix("localhost.") for name in names if name.startswith("localhost.")), "")


def alias_names(rows: Sequence[Row]) -> Iterator[ForeignName]:
    """The aliases of anyone's overrides, where the release lists those."""
    for row in rows:
        for alias in rows_in(row, "_children"):
            if is_set(row, "enabled") and is_set(alias, "enabled"):
                inherited = {field: text(alias, field) or text(row, field) for field in ("hostname", "domain")}
                yield ForeignName(name_of(inherited), "an alias of a host override", is_address=_is_address(row))


def running_names(local_data: Row, rows: Sequence[Row]) -> Iterator[ForeignName]:
    """What the running Unbound answers that no saved override explains. Only this shows the firewall's own name."""
    saved = {(name_of(row).removeprefix("*."), parse_address(text(row, "server"))) for row in rows}
    for record in rows_in(local_data, "data"):
        name, address = normalised(text(record, "name")), parse_address(text(record, "value"))
        if address and (name, address) not in saved:
            yield ForeignName(name, "a name that the firewall answers itself", address)


class HostOverride(Resource, kw_only=True):
    kind = "host"
    title = "host override"
    phase = "extras"
    setting = "dns_domains"
    step = "host names"
    refusal_reason = "HostnameRefused"
    unmanaged = ("has_aliases",)
    api = Endpoint(
        privilege="Services: Unbound",
        controller="unbound/settings",
        noun="host_override",
        apply="unbound/service/reconfigure",
        root=("unbound", "hosts", "host"),
        single_root="host",
        lists_are_safe=True,
        restarts="Unbound",
    )

    name: str
    address: Address | None
    has_aliases: bool = False  # the administrator's, which would be deleted with it

    def __str__(self) -> str:
        return f"{self.name} {self.address}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[HostOverride]:
        key = planned.service.key
        for name, address in planned.host_records:
            yield cls(service=key, name=name, address=address, description=context.owner.mark(key))

    @classmethod
    def concerns(cls, planned: ServicePlan) -> bool:
        return bool(planned.service.hostnames)

    @property
    def identity(self) -> str:
        return str(self)

    def match_keys(self) -> Sequence[Hashable]:
        return self, self.identity, (self.service, self.name, self.address and self.address.version)

    def pinned_by(self, firewall: Firewall) -> str:
        return "an alias of that host override" if self.has_aliases else ""

    def encode(self) -> Fields:
        hostname, _, domain = self.name.partition(".") if "." in self.name else ("", "", self.name)
        return {
            "enabled": "1",
            "hostname": hostname,
            "domain": domain,
            "rr": _RECORD_TYPES[self.address.version if self.address else 4],
            "server": str(self.address),
            "description": self.description,
        }

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> HostOverride:
        address = parse_address(text(row, "server"))
        return cls(
            name=name_of(row),
            address=address,
            altered=not (address and text(row, "rr") == _RECORD_TYPES[address.version] and is_set(row, "enabled")),
            # Only releases before 26.1.6 have `aliascount`. A teardown there must spare such an override too.
            has_aliases=is_set(row, "aliascount") or is_set(row, "_children"),
        )

    @classmethod
    def why_down(cls, ask: Ask) -> str:
        status = text(ask(STATUS), "status")
        if status == "disabled":
            return NOT_THE_RESOLVER
        return "" if status == "running" else "Unbound is not running. Check its log, and start it on the firewall."
