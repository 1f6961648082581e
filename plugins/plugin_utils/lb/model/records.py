"""Dataclasses to and from plain data, which is all that Ansible carries from one task to the next."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin, get_type_hints

from ..kinds.firewall import Resource
from ..kinds.registry import kind_named
from .addresses import AddressSet, Frontend, Network, parse_frontend, parse_network

T = TypeVar("T")
_Convert = Callable[[Any], Any]


def to_plain(value: Any) -> Any:
    return _writer(value.__class__)(value)


def to_text(value: Any) -> str:
    """As JSON. Ansible passes one large string much faster than a large tree, each leaf of which it inspects."""
    return json.dumps(to_plain(value), separators=(",", ":"))


def from_plain(kind: type[T], data: Any) -> T:
    """Take plain data, or the same as text."""
    return cast(T, _reader(cast(Any, kind))(json.loads(data) if isinstance(data, str) else data))


def _same(value: Any) -> Any:
    return value


@cache
def _writer(kind: Any) -> _Convert:
    if kind is AddressSet:
        return AddressSet.entries
    if kind in get_args(Frontend) or kind in get_args(Network):
        return str
    if is_dataclass(kind):
        return _dataclass_writer(kind)
    if issubclass(kind, tuple | list):
        return lambda values: [to_plain(value) for value in values]
    if issubclass(kind, dict):
        return lambda values: {key: to_plain(value) for key, value in values.items()}
    return _same


def _dataclass_writer(kind: Any) -> _Convert:
    names = [each.name for each in fields(kind)]
    return lambda value: {name: to_plain(getattr(value, name)) for name in names}


@cache
def _reader(kind: Any) -> _Convert:
    origin, members = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        read = _union_reader(frozenset(members) - {NoneType})
        return lambda data: None if data is None else read(data)
    if origin is tuple:
        read = _reader(members[0])
        return lambda data: tuple(map(read, data))
    if origin is dict:
        read = _reader(members[1])
        return lambda data: {key: read(value) for key, value in data.items()}
    if kind is AddressSet:
        return AddressSet.parse
    if kind is Resource:
        return lambda data: from_plain(kind_named(data["kind"]), data)
    if isinstance(kind, type) and is_dataclass(kind):
        return _dataclass_reader(kind)
    return _same


def _dataclass_reader(kind: Any) -> _Convert:
    hints = get_type_hints(kind)
    readers = {each.name: _reader(hints[each.name]) for each in fields(kind)}
    return lambda data: kind(**{name: readers[name](value) for name, value in data.items()})


def _union_reader(members: frozenset[Any]) -> _Convert:
    if len(members) == 1:
        return _reader(*members)
    if members <= set(get_args(Frontend)):
        return parse_frontend
    if members <= set(get_args(Network)):
        return parse_network
    raise TypeError(f"there is no telling {members} apart in plain data")
