"""What Unbound answers besides our host overrides, and whether it is the firewall's resolver at all.

A host override for split DNS: the firewall's resolver answers one name with one of a Service's addresses.

Host overrides, under Services: Unbound DNS: Overrides.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Sequence

from ..model.addresses import parse_address
from ..model.frontend import ServicePlan
from ..model.ownership import Mark
from ..model.records import Address
from ..settings.domains import normalised
from .endpoint import Ask, Endpoint, Fields, Row, description, is_set, text
from .firewall import Context, Firewall, ForeignName, Resource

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


class HostOverride(Resource, kw_only=True):
    kind = "host"
    unmanaged = ("has_aliases",)
    carries_traffic = False
    setting = "dns_domains"
    served_by = "Unbound"
    names_a_service = (True,)
    refusal_reason = "HostnameRefused"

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


_RECORD_TYPES = {4: "A", 6: "AAAA"}


class HostOverrides(Endpoint[HostOverride]):
    kind = HostOverride
    privilege = "Services: Unbound"
    controller = "unbound/settings"
    service_controller = "unbound/service"
    search = "search_host_override"
    delete = "del_host_override"
    root = ("unbound", "hosts", "host")
    lists_are_safe = True
    single_save = ("host_override", "host")
    start_pauses = (0.5, 1, 2, 4, 8)

    def encode(self, resource: HostOverride) -> Fields:
        hostname, _, domain = resource.name.partition(".") if "." in resource.name else ("", "", resource.name)
        return {
            "enabled": "1",
            "hostname": hostname,
            "domain": domain,
            "rr": _RECORD_TYPES[resource.address.version if resource.address else 4],
            "server": str(resource.address),
            "description": resource.description,
        }

    def decode(self, row: Row, mark: Mark) -> HostOverride:
        address = parse_address(text(row, "server"))
        return HostOverride(
            service=mark.service,
            name=name_of(row),
            address=address,
            description=description(row),
            altered=not (address and text(row, "rr") == _RECORD_TYPES[address.version] and is_set(row, "enabled")),
            # Only releases before 26.1.6 have `aliascount`. A teardown there must spare such an override too.
            has_aliases=is_set(row, "aliascount") or is_set(row, "_children"),
            uuid=row["uuid"],
        )

    def effect(self, resource: HostOverride) -> str:
        return f"{resource} {resource.altered}"

    def why_down(self, ask: Ask) -> str:
        status = text(ask(STATUS), "status")
        if status == "disabled":
            return NOT_THE_RESOLVER
        return "" if status == "running" else "Unbound is not running. Check its log, and start it on the firewall."
