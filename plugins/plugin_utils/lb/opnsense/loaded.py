"""Compare the forwards and guards that pf has loaded with the saved ones. A loaded rule has no mark, only its text."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ..kinds.endpoint import Row, is_set, number, text
from ..kinds.firewall import Firewall
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward
from ..model.addresses import InterfaceAddress, parse_address
from ..model.ownership import Owner
from ..model.pf import Counters, Leftover
from ..model.site import Site
from .foreign import NAMED_PORTS

_RULE = re.compile(
    r"(?:@\d+ )?(?:no )?rdr .*?\bon (?P<device>\S+) inet(?P<six>6?) proto (?P<protocol>\w+)"
    r" from (?P<sources>(?:! )?\S+) to (?P<address>\S+) port (?:= (?P<port>\S+)|(?P<first>\d+):(?P<last>\d+))"
    r"(?: .*?-> (?P<backends>\S+)(?: port (?P<node_port>\d+))?)?"
)


class Line(NamedTuple):
    """pf has one for each interface of a rule."""

    family: int
    protocol: str
    sources: str
    address: str  # "" for an interface's own
    backends: str  # "" for a guard
    device: str
    port: int  # 0: pf prints a name that is not known here, and the node port has to tell
    last: int
    node_port: int  # 0: the port is kept


class Comparison(NamedTuple):
    counters: dict[str, Counters | None]  # by each forward's uuid; None if pf lacks it on any of its interfaces
    unloaded: list[PortForward]  # with those whose guard pf lacks
    leftovers: tuple[Leftover, ...]


def compare_loaded(loaded: Row, saved: Sequence[Row], owner: Owner, firewall: Firewall) -> Comparison:
    """`saved` are all rows of the firewall's destination NAT, other people's too."""
    site, forwards, guards = firewall.site, firewall.of(PortForward), firewall.of(Guard)
    lines = _Lines(loaded, site)
    unguarded = [guard for guard in guards if not (guard.altered or lines.has(guard, lines.like(guard)))]
    counters, explained = {}, set[Line]()
    for forward in forwards:
        alike = lines.like(forward)
        # Reflection copies a forward onto other interfaces, where it has no twin.
        devices = {device for name in forward.interfaces for device in _devices(name, site)}
        own = [line for line in alike if forward.reflection != "disable" or line.device in devices]
        counters[forward.uuid] = (
            sum(map(lines.counters.__getitem__, own), Counters()) if lines.has(forward, own) else None
        )
        explained.update(() if forward.disabled else own)
    plain = [forward for forward in forwards if not (forward.disabled or forward.altered)]
    lacks_guard = {(guard.service, guard.family, guard.port) for guard in unguarded if guard.role != "sink"}
    lacks_sink = {(guard.service, guard.destination, guard.port) for guard in unguarded if guard.role == "sink"}
    unloaded = [
        forward
        for forward in plain
        if not counters[forward.uuid]
        or (forward.service, _family(forward), forward.port) in lacks_guard
        or (lacks_sink and (forward.service, forward.backends, forward.port_from(forward.node_port)) in lacks_sink)
    ]
    uuids = {forward.uuid for forward in plain}
    others = [row for row in saved if text(row, "uuid") not in uuids and not is_set(row, "disabled")]
    ours = tuple(f"lb_{each}_" for each in (owner.id, *owner.adopt))
    left = (line for line in lines.counters if line not in explained and line.backends.startswith(ours))
    return Comparison(counters, unloaded, tuple(sorted(set(_leftovers(left, others)))))


def _leftovers(lines: Iterable[Line], others: Sequence[Row]) -> Iterator[Leftover]:
    """Someone else's rule may name our alias, and so may one of ours that was edited."""
    for line in lines:
        ports = (text(row, "destination.port") for row in others if text(row, "target") == line.backends)
        if not any(not port.isdecimal() or line.port in (0, int(port)) for port in ports):
            yield Leftover(line.address, line.family, line.protocol, line.port, line.node_port, line.sources)


class _Lines:
    def __init__(self, loaded: Row, site: Site) -> None:
        self._site = site
        self.counters: dict[Line, Counters] = {}
        self._alike: dict[Hashable, list[Line]] = defaultdict(list)
        for printed, row in loaded.items():
            if line := _parsed(printed):
                if line not in self.counters:
                    self._alike[line[:5], line.port].append(line)
                counted = Counters(*(number(row, name) for name in ("packets", "bytes", "states")))
                self.counters[line] = self.counters.get(line, Counters()) + counted

    def like(self, rule: PortForward | Guard) -> list[Line]:
        """Those that say what the rule says, on any interface."""
        first, protocol = rule.port.number, rule.port.protocol
        if isinstance(rule, Guard):
            sources = "any" if rule.role == "others" else "!" * rule.is_negated + rule.listing
            is_named = rule.role in ("others", "sink") or parse_address(rule.destination)
            key, node_port = (rule.family, protocol, sources, rule.destination if is_named else "", rule.target), first
        else:
            address = "" if isinstance(rule.destination, InterfaceAddress) else str(rule.destination)
            key = _family(rule), protocol, rule.sources or "any", address, _name(rule.backends)
            node_port = rule.node_port or first
        found = (*self._alike.get((key, first), ()), *self._alike.get((key, 0), ()))
        last = rule.port.end
        return [line for line in found if (line.last or first, line.node_port or first) == (last, node_port)]

    def has(self, rule: PortForward | Guard, lines: Sequence[Line]) -> bool:
        """The firewall leaves out an interface that is disabled."""
        devices = {line.device for line in lines}
        enabled = (name for name in rule.interfaces if name in self._site.choices)
        return bool(lines) and all(devices.intersection(_devices(name, self._site)) for name in enabled)


def _devices(name: str, site: Site) -> tuple[str, ...]:
    """A group is printed by its name, and the IPv6 side of a 6rd or 6to4 interface has a device of its own."""
    return site[name].device or name, f"{name}_stf"


def _family(forward: PortForward) -> int:
    return forward.destination.version if forward.destination else 0


def _parsed(printed: str) -> Line | None:
    if not (match := _RULE.match(printed)):
        return None
    written = match["port"] or match["first"]
    port = int(written) if written.isdecimal() else NAMED_PORTS.get(written, 0)
    return Line(
        family=6 if match["six"] else 4,
        protocol=match["protocol"],
        sources=_name(match["sources"]),
        address="" if match["address"].startswith("(") else _name(match["address"]),
        backends=_name(match["backends"] or ""),
        device=match["device"],
        port=port,
        last=int(match["last"] or port),
        node_port=int(match["node_port"] or 0),
    )


def _name(printed: str) -> str:
    """A table is printed as <name> or <name:size>."""
    if printed.startswith("! "):
        return "!" + _name(printed[2:])
    return printed.strip("<>").partition(":")[0] if printed.startswith("<") else str(parse_address(printed) or printed)
