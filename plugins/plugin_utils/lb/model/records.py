"""The base of our immutable values, and their way to and from the plain data that a task returns."""

from __future__ import annotations

from abc import ABC
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import TYPE_CHECKING, Any, TypeVar, dataclass_transform

import msgspec

if TYPE_CHECKING:
    from dataclasses import replace as replace  # mypy checks the field names of this one.

    Address = IPv4Address | IPv6Address
else:
    from msgspec.structs import replace as replace

    class Address(ABC):  # noqa: B024
        """Either family. msgspec cannot decode a union of two classes that it does not know."""

    Address.register(IPv4Address)
    Address.register(IPv6Address)

T = TypeVar("T")


@dataclass_transform(frozen_default=True)
class Record(msgspec.Struct, frozen=True, dict=True):
    """Unlike a dataclass, it costs next to nothing to define, which every pass would pay for."""


def to_plain(value: object) -> Any:
    return msgspec.json.decode(to_text(value))


def to_text(value: object) -> str:
    """As JSON. Ansible passes one large string much faster than a large tree, each leaf of which it inspects."""
    return msgspec.json.encode(value, enc_hook=str).decode()


def from_plain(kind: type[T], data: Any) -> T:
    """Take plain data, or the same as text."""
    text = data if isinstance(data, str) else to_text(data)
    return msgspec.json.decode(str(text), type=kind, dec_hook=lambda _, address: ip_address(address))
