"""Which addresses still work after a write that did not all succeed. A status changes only for those that do not."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from ..model.addresses import Address
from ..model.events import Event
from ..model.exposure import PRIMARY
from ..resources.port_forward import PortForward
from ..resources.resource import Reference, Resource
from .diff import Change

State = Literal["closed", "unmoved", "unconfirmed"]
"""It has no forward; it has forwards on its former address only; something that its forwards need may not be live."""

_Key = tuple[str, int, str]


@dataclass(frozen=True)
class Setback:
    """One family of a Service's frontend is not served as planned."""

    service: str
    family: int
    state: State
    frontend_name: str = PRIMARY


@dataclass(frozen=True)
class WriteWarning:
    event: Event
    services: tuple[str, ...] = ()


def find_setbacks(
    changes: Sequence[Change],
    made: Sequence[Change],
    closings: Sequence[Change],
    stored: Collection[Resource],
    unloaded: Collection[Resource],
    unchecked_kinds: Collection[str],
) -> tuple[Setback, ...]:
    """`made` are those of `changes` that went ahead, and `stored` the forwards that were read after them."""
    if len(made) == len(changes) and not (unloaded or unchecked_kinds):
        return ()
    failed, doubtful = set(changes).difference(made), {each.reference for each in unloaded}

    def is_confirmed(forward: PortForward) -> bool:
        return not any(each in doubtful or each[0] in unchecked_kinds for each in forward.references)

    going = {each.target.uuid for each in (*failed, *closings) if each.action in ("delete", "replace")}
    planned = _by_family(change.target for change in changes if change.action != "delete")
    present = _by_family(each for each in stored if each.uuid not in going)
    setbacks = []
    for key in sorted({*planned, *present, *_by_family(change.target for change in closings)}):
        forwards = present.get(key, [])
        in_place = [each for each in forwards if key not in planned or each.frontend == planned[key][0].frontend]
        if not any(map(is_confirmed, in_place)):
            state: State = "unconfirmed" if in_place else "unmoved" if forwards else "closed"
            setbacks.append(Setback(*key[:2], state, key[2]))
    return tuple(setbacks)


def still_served(
    planned: Sequence[Address], shown: Sequence[Address], setbacks: Iterable[Setback]
) -> tuple[Address, ...]:
    """The addresses for a status that now has `shown`. It keeps what is still forwarded, and gains only what works."""
    states = {each.family: each.state for each in setbacks}
    served: list[Address] = []
    for address in planned:
        state = states.get(address.version)
        if not state or (state == "unconfirmed" and address in shown):
            served.append(address)
        elif state == "unmoved":
            served += [each for each in shown if each.version == address.version][:1]
    return tuple(served)


def unloaded_warnings(
    changes: Sequence[Change], stored: Collection[Resource], unloaded: Mapping[Resource, str]
) -> list[WriteWarning]:
    """One for each object that is saved and not in force, addressed to the Services that need it."""
    users: dict[Reference, set[str]] = defaultdict(set)
    for each in (*stored, *(change.target for change in changes if change.action != "delete")) if unloaded else ():
        for reference in each.references:
            users[reference].add(each.service)
    return [
        WriteWarning(
            Event(each.refusal_reason, f"The {each.kind} {each} is saved, and not in force: {why}"),
            tuple(sorted((users[each.reference] | {each.service}) - {""})),
        )
        for each, why in unloaded.items()
    ]


def _by_family(resources: Iterable[Resource]) -> dict[_Key, list[PortForward]]:
    forwards = defaultdict(list)
    for each in resources:
        if isinstance(each, PortForward) and each.frontend:
            forwards[each.service, each.frontend.version, each.frontend_name].append(each)
    return forwards
