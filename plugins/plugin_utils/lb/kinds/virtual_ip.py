"""A virtual IP: the firewall answers for one address on one interface.

Virtual IPs, under Interfaces: Virtual IPs: Settings.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..model.addresses import InterfaceAddress, parse_address
from ..model.frontend import ServicePlan
from ..model.ownership import Mark
from ..model.records import Address, replace
from .endpoint import Endpoint, Fields, Row, description, is_set, number, text
from .firewall import Context, Firewall, Resource


class VirtualIP(Resource, kw_only=True):
    kind = "vip"
    carries_traffic = False
    names_a_service = (False,)
    refusal_reason = "EnsureVIPFailed"

    address: Address | None
    interface: str

    def __str__(self) -> str:
        return f"{self.address} on {self.interface}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[VirtualIP]:
        for each in planned.frontends:
            if isinstance(each.destination, InterfaceAddress):
                continue
            if each.needs_virtual_ip:
                yield cls(address=each.destination, interface=each.interface, description=context.owner.mark())
            elif stored := context.firewall.find(cls, each.destination):
                # Not ours to make. But taking away one that we made would take the Service down.
                yield replace(stored, description=context.owner.mark(), altered=False)

    @property
    def identity(self) -> Address | None:
        return self.address

    def why_replace(self, stored: VirtualIP) -> str:
        # Edited in place, it would stay live where it was.
        return "its virtual IP changes interface" if stored.interface != self.interface else ""

    def pinned_by(self, firewall: Firewall) -> str:
        # Deleting a virtual IP that repeats an interface's own address takes that address off the interface.
        pin = super().pinned_by(firewall)
        return pin or ("the interface itself" if self.address and firewall.is_primary(self.address) else "")


class VirtualIPs(Endpoint[VirtualIP]):
    kind = VirtualIP
    privilege = "Interfaces: Virtual IPs: Settings"
    controller = "interfaces/vip_settings"
    root = ("vip", "vip")
    notes_deletions = True
    live_state = "interfaces/overview/interfaces_info"
    reapply_pauses = (0,)  # A deletion that nobody applied takes down its successor too, until the next apply.

    def encode(self, resource: VirtualIP) -> Fields:
        return {
            "interface": resource.interface,
            "mode": "ipalias",
            "subnet": str(resource.address),
            "subnet_bits": str(resource.address.max_prefixlen if resource.address else ""),
            "vhid": "",
            # Keeps off only those of the firewall's services that bind to chosen interfaces, not to all addresses.
            "nobind": "1",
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

    def unloaded(
        self, ours: Sequence[VirtualIP], live_state: Sequence[Row], earlier: Mapping[str, Row]
    ) -> dict[VirtualIP, str]:
        live = live_addresses(live_state)
        # No apply helps on a disabled interface. Enabling it brings its addresses up.
        enabled = {text(row, "identifier") for row in live_state if row.get("enabled")}
        why = "the address is not on the interface. The next pass applies it again."
        return {each: why for each in ours if each.interface in enabled and each.address not in live}


def live_addresses(overview: Sequence[Row]) -> set[Address | None]:
    entries = (entry for row in overview for family in ("ipv4", "ipv6") for entry in row.get(family) or ())
    return {parse_address(text(entry, "ipaddr").partition("/")[0]) for entry in entries}
