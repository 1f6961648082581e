"""A host override for split DNS: the firewall's resolver answers one name with one of a Service's addresses."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from ..model.addresses import Address
from ..model.exposure import Exposure
from .firewall import Firewall
from .resource import Context, Resource


@dataclass(frozen=True, kw_only=True)
class HostOverride(Resource):
    carries_traffic = False
    setting = "dns_domains"
    served_by = "Unbound"
    names_a_service = (True,)
    refusal_reason = "HostnameRefused"

    service: str
    name: str
    address: Address | None
    description: str
    altered: bool = False
    has_aliases: bool = field(default=False, compare=False)  # the administrator's, which would be deleted with it
    uuid: str = field(default="", compare=False)
    kind: str = "host"

    def __str__(self) -> str:
        return f"{self.name} {self.address}"

    @classmethod
    def desire(cls, exposure: Exposure, context: Context) -> Iterator[HostOverride]:
        key = exposure.service.key
        for name, address in exposure.records:
            yield cls(service=key, name=name, address=address, description=context.owner.mark(key))

    @classmethod
    def concerns(cls, exposure: Exposure) -> bool:
        return bool(exposure.service.hostnames)

    @property
    def identity(self) -> str:
        return str(self)

    def likenesses(self) -> Sequence[Hashable]:
        return self, self.identity, (self.service, self.name, self.address and self.address.version)

    def pinned_by(self, firewall: Firewall) -> str:
        return "an alias of that host override" if self.has_aliases else ""
