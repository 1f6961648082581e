"""The difference between the objects that the firewall has and those that it should have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Literal

from ..ipam.address_space import AddressSpace
from ..messages import listed
from ..model.addresses import Address, Frontend
from ..model.events import Event
from ..resources.firewall import Alias, Firewall, Managed, PortForward, VirtualIP
from .desired import Wanted

Action = Literal["create", "update", "replace", "delete"]


@dataclass(frozen=True)
class Change:
    """`replace` deletes and creates again. That is the only way a virtual IP, with its rules, changes interface."""

    action: Action
    target: Managed
    reason: str
    services: tuple[str, ...] = ()


class Difference:
    def __init__(
        self, wanted: Wanted, firewall: Firewall, space: AddressSpace, in_scope: Callable[[str], bool]
    ) -> None:
        self._wanted, self._firewall, self._space, self._in_scope = wanted, firewall, space, in_scope
        self._moving: set[Frontend | None] = set()
        self._named_by: dict[Frontend | str | None, set[str]] = defaultdict(set)
        for rule in firewall.rules:
            for named in (rule.frontend, rule.sources, rule.backends):
                self._named_by[named].add(rule.service)
        self.events: dict[str, list[Event]] = defaultdict(list)  # by Service, or "" where there is none

    def changes(self, why_gone: Callable[[str], str]) -> tuple[Change, ...]:
        return tuple(
            change
            for changes in (self._vips(), self._aliases(), self._rules(why_gone))
            for change in sorted(changes, key=lambda change: (str(change.target), change.action, change.target.uuid))
        )

    def _vips(self) -> Iterator[Change]:
        stored: dict[Address | None, VirtualIP] = {}
        for vip in sorted(self._firewall.vips, key=lambda vip: vip.uuid):
            if vip.address in self._wanted.vips:
                # A second spelling of a wanted address stays: deleting it would take the address off the interface.
                stored.setdefault(vip.address, vip)
            else:
                yield from self._unused(vip, vip.address)
        for address, vip in self._wanted.vips.items():
            old = stored.get(address)
            if old and old.interface != vip.interface:
                self._moving.add(address)
            yield from _bring_about(vip, old, self._wanted.users[address], address in self._moving)

    def _aliases(self) -> Iterator[Change]:
        stored = {alias.name: alias for alias in self._firewall.aliases}
        for name, alias in stored.items():
            if name not in self._wanted.aliases and (not alias.service or self._in_scope(alias.service)):
                yield from self._unused(alias, name)
        for name, alias in self._wanted.aliases.items():
            yield from _bring_about(alias, stored.get(name), self._wanted.users[name])

    def _unused(self, stored: VirtualIP | Alias, name: Address | str | None) -> Iterator[Change]:
        users = sorted(self._named_by[name]) if name else []
        if not all(map(self._in_scope, users)):
            return
        pin = self._firewall.pins.get(str(name))
        if not pin and isinstance(stored, VirtualIP) and stored.address and self._space.is_primary(stored.address):
            pin = "the interface itself"
        if not pin:
            yield Change("delete", stored, "no Service needs it", tuple(users))
            return
        message = f"{name} is left on the firewall, because {pin} uses it. It goes once that no longer does."
        for user in users or [""]:
            self.events[user].append(Event("LeftOnFirewall", message))

    def _rules(self, why_gone: Callable[[str], str]) -> Iterator[Change]:
        wanted, stored = _by_service(self._wanted.rules), _by_service(self._firewall.rules)
        for service in sorted(filter(self._in_scope, {*wanted, *stored})):
            for new, old in _pairs(wanted[service], stored[service]):
                if new:
                    if old and old.disabled:
                        message = (
                            f"The rule for {new.port} on {new.frontend} is disabled on the firewall, and stays so."
                        )
                        self.events[service].append(Event("RuleDisabled", f"{message} Enable it there to serve it."))
                    yield from _bring_about(new, old, [service], bool(old and old.frontend in self._moving))
                elif old:
                    reason = "the Service does not need it" if wanted[service] else why_gone(service)
                    yield Change("delete", old, reason, (service,))


def _by_service(rules: Iterable[PortForward]) -> dict[str, list[PortForward]]:
    grouped = defaultdict(list)
    for rule in rules:
        grouped[rule.service].append(rule)
    return grouped


def _pairs(
    wanted: list[PortForward], stored: list[PortForward]
) -> Iterator[tuple[PortForward | None, PortForward | None]]:
    """Reuse a stored rule wherever there is one: that saves a revision, and keeps what the administrator set on it."""
    likenesses: list[Callable[[PortForward], object]] = [
        lambda rule: rule,
        lambda rule: (rule.frontend, rule.port),
        lambda rule: (rule.frontend and rule.frontend.version, rule.port),
        lambda rule: None,
    ]
    # Of two copies keep a disabled one, which is someone's emergency stop.
    spare = sorted(stored, key=lambda rule: (not rule.disabled, rule.altered, rule.uuid))
    for likeness in likenesses:
        candidates: dict[object, list[PortForward]] = defaultdict(list)
        for rule in spare:
            candidates[likeness(rule)].append(rule)
        unmatched = []
        for rule in wanted:
            if alike := candidates[likeness(rule)]:
                yield rule, alike.pop(0)
            else:
                unmatched.append(rule)
        wanted, spare = unmatched, [rule for alike in candidates.values() for rule in alike]
    yield from ((rule, None) for rule in wanted)
    yield from ((None, rule) for rule in spare)


def _bring_about(new: Managed, old: Managed | None, users: list[str], moving: bool = False) -> Iterator[Change]:
    if not old:
        reason = f"to node port {new.node_port}" if isinstance(new, PortForward) else f"for {listed(users, most=1)}"
        yield Change("create", new, reason, tuple(users))
    elif old != new or moving:
        reason = ", ".join(_differences(old, new)) or "its virtual IP changes interface"
        yield Change("replace" if moving else "update", replace(new, uuid=old.uuid), reason, tuple(users))


def _differences(old: Managed, new: Managed) -> Iterator[str]:
    for field in fields(old):
        was, now = getattr(old, field.name), getattr(new, field.name)
        if not field.compare or was == now:
            continue
        if field.name == "altered":
            yield "it was edited on the firewall"
        elif field.name == "members":
            steps = [f"+{each}" for each in now if each not in was] + [f"-{each}" for each in was if each not in now]
            yield listed(steps, between=" ")
        else:
            name = "address" if field.name == "frontend" else field.name.replace("_", " ")
            yield f"{name} {'none' if was == '' else was} -> {'none' if now == '' else now}"
