"""Virtual IPs, under Interfaces: Virtual IPs: Settings."""

from __future__ import annotations

from ..._core.model.addresses import parse_address
from ..._core.model.ownership import Mark
from ..._core.resources.virtual_ip import VirtualIP
from ..rows import Fields, Row, description, is_set, number, text
from .table import Table


class VirtualIPs(Table[VirtualIP]):
    kind = VirtualIP
    privilege = "Interfaces: Virtual IPs: Settings"
    controller = "interfaces/vip_settings"
    root = ("vip", "vip")
    notes_deletions = True

    def encode(self, resource: VirtualIP) -> Fields:
        return {
            "interface": resource.interface,
            "mode": "ipalias",
            "subnet": str(resource.address),
            "subnet_bits": str(resource.address.max_prefixlen if resource.address else ""),
            "vhid": "",
            "nobind": "1",  # or the firewall's own services would listen there
            "descr": resource.description,
        }

    def decode(self, row: Row, mark: Mark) -> VirtualIP:
        address = parse_address(text(row, "subnet"))
        is_plain = text(row, "mode") == "ipalias" and is_set(row, "nobind") and not is_set(row, "vhid")
        return VirtualIP(
            address=address,
            interface=text(row, "interface"),
            description=description(row),
            altered=not (is_plain and address and number(row, "subnet_bits") == address.max_prefixlen),
            uuid=row["uuid"],
        )
