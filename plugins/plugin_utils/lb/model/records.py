"""The base of our immutable values, and their way to and from the plain data that a task returns."""

from __future__ import annotations

import json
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
    return json.loads(to_text(value))


def to_text(value: object) -> str:
    """As JSON. Ansible passes one large string much faster than a large tree, each leaf of which it inspects."""
    # msgspec's own JSON refuses a path that is not UTF-8.
    return json.dumps(msgspec.to_builtins(value, enc_hook=str, str_keys=True))


def from_plain(kind: type[T], data: Any) -> T:
    """Take plain data, or the same as text."""
    plain = json.loads(data) if isinstance(data, str) else to_plain(data)
    return msgspec.convert(plain, kind, dec_hook=lambda _, address: ip_address(address), str_keys=True)
