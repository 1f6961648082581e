"""Host overrides, under Services: Unbound DNS: Overrides."""

from __future__ import annotations

from ..._core.model.addresses import parse_address
from ..._core.model.ownership import Mark
from ..._core.resources.host_override import HostOverride
from ..rows import Fields, Row, description, is_set, text
from ..unbound import NOT_THE_RESOLVER, STATUS, name_of
from .table import Ask, Table

_RECORD_TYPES = {4: "A", 6: "AAAA"}


class HostOverrides(Table[HostOverride]):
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
