"""A virtual IP: the firewall answers for one address on one interface."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..model.addresses import Address, InterfaceAddress
from ..model.exposure import Exposure
from .firewall import Firewall
from .resource import Context, Resource


@dataclass(frozen=True, kw_only=True)
class VirtualIP(Resource):
    carries_traffic = False
    names_a_service = (False,)
    refusal_reason = "EnsureVIPFailed"

    address: Address | None
    interface: str
    description: str
    altered: bool = False
    uuid: str = field(default="", compare=False)
    kind: str = "vip"

    def __str__(self) -> str:
        return f"{self.address} on {self.interface}"

    @classmethod
    def desire(cls, exposure: Exposure, context: Context) -> Iterator[VirtualIP]:
        for each in exposure.frontends:
            if isinstance(each.frontend, InterfaceAddress):
                continue
            if each.needs_virtual_ip:
                yield cls(address=each.frontend, interface=each.interface, description=context.owner.mark())
            elif stored := context.firewall.find(cls, each.frontend):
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
