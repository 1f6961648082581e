"""A virtual IP, under Interfaces: Virtual IPs: Settings. The firewall answers for one address on one interface."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..model.addresses import InterfaceAddress, parse_address
from ..model.frontend import ServicePlan
from ..model.ownership import Mark
from ..model.records import Address, replace
from .endpoint import Endpoint, Fields, Row, is_set, number, rows_in, text
from .firewall import Context, Firewall, Resource


class VirtualIP(Resource, kw_only=True):
    kind = "vip"
    title = "virtual IP"
    phase = "support"
    scopes = ("cluster",)
    step = "virtual IP"
    refusal_reason = "EnsureVIPFailed"
    api = Endpoint(
        privilege="Interfaces: Virtual IPs: Settings",
        controller="interfaces/vip_settings",
        noun="item",
        apply="interfaces/vip_settings/reconfigure",
        root=("vip", "vip"),
        notes_deletions=True,
        live_state="interfaces/overview/interfaces_info",
        reapply_pauses=(0,),  # A deletion that nobody applied takes down its successor too, until the next apply.
    )

    address: Address | None
    interface: str
    by_proxy_arp: bool = False
    vhid: int = 0
    bits: int = 0  # its prefix length, if it is not a network of one

    def __str__(self) -> str:
        return f"{self.address} on {self.interface}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[VirtualIP]:
        for frontend in planned.frontends:
            if isinstance(frontend.destination, InterfaceAddress):
                continue
            if form := frontend.virtual_ip:
                yield cls(
                    address=frontend.destination,
                    interface=frontend.interface,
                    by_proxy_arp=form.by_proxy_arp,
                    vhid=form.vhid,
                    bits=form.bits,
                    description=context.owner.mark(),
                )
            elif stored := context.firewall.find(cls, frontend.destination):
                # The pool asks for none now, but deleting the one that we made would take the Service down.
                yield replace(stored, description=context.owner.mark(), altered=False)

    @property
    def identity(self) -> Address | None:
        return self.address

    def why_replace(self, stored: VirtualIP) -> str:
        if self.address and self.address.version == 6 and stored.bits != self.bits:
            return "the prefix length of its virtual IP changes"  # FreeBSD refuses that for a live IPv6 address.
        if stored.by_proxy_arp and not self.by_proxy_arp:
            return "its virtual IP stops using proxy ARP"  # After an edit in place, that would go on answering.
        # An address that is edited in place would stay live on its former interface.
        return "its virtual IP changes interface" if stored.interface != self.interface else ""

    def stands_in_for(self, planned: VirtualIP) -> bool:
        return True  # The firewall answers for the address, however the rest has been edited.

    def pinned_by(self, firewall: Firewall) -> str:
        # Deleting a virtual IP that repeats an interface's own address takes that address off the interface.
        pin = super().pinned_by(firewall)
        return pin or ("the interface itself" if self.address and firewall.is_primary(self.address) else "")

    def encode(self) -> Fields:
        return {
            "interface": self.interface,
            "mode": "proxyarp" if self.by_proxy_arp else "ipalias",
            "subnet": str(self.address),
            "subnet_bits": str(self.bits or (self.address.max_prefixlen if self.address else "")),
            "vhid": str(self.vhid or ""),
            # This keeps off only those of the firewall's services that bind to chosen interfaces.
            "nobind": "1",
            "descr": self.description,
        }

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> VirtualIP:
        address = parse_address(text(row, "subnet"))
        bits = number(row, "subnet_bits")
        return cls(
            address=address,
            interface=text(row, "interface"),
            by_proxy_arp=text(row, "mode") == "proxyarp",
            vhid=number(row, "vhid"),
            bits=0 if address and bits == address.max_prefixlen else bits,
            altered=not (address and text(row, "mode") in ("ipalias", "proxyarp") and is_set(row, "nobind")),
        )

    @classmethod
    def unloaded(
        cls, ours: Sequence[VirtualIP], live_state: Sequence[Row], earlier: Mapping[str, Row], or_doubtful: bool
    ) -> dict[VirtualIP, str]:
        live = live_addresses(live_state)
        # No apply helps on a disabled interface. Enabling it brings its addresses up.
        enabled = {text(row, "identifier") for row in live_state if row.get("enabled")}
        why = "the address is not on the interface. The next pass applies it again."
        shown = (vip for vip in ours if not vip.by_proxy_arp)  # Nothing shows whether proxy ARP answers.
        return {vip: why for vip in shown if vip.interface in enabled and vip.address not in live}


def live_addresses(overview: Sequence[Row]) -> set[Address | None]:
    entries = (entry for row in overview for family in ("ipv4", "ipv6") for entry in rows_in(row, family))
    return {parse_address(text(entry, "ipaddr").partition("/")[0]) for entry in entries}
