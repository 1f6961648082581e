"""The state, as the annotations of one Lease. `PARTS` says how each is read and written, and how much room it gets.

Kubernetes refuses an object whose annotations take more than 256 KiB. What is left out for lack of room depends only on
the state, so a pass that finds nothing new arrives at the same text and writes nothing. docs/formats.md has the forms.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Literal, NamedTuple, TypeVar

from .addresses import AddressSet, Network, Port, parse_address, parse_destination, parse_network
from .frontend import FrontendKey, is_published
from .pf import StaleFlows, UnsavedTable
from .records import Address, replace
from .site import Interface, Site
from .state import MOST_BYTES, MOST_REASON, Backup, Flapping, NodeHealth, Pause, Remembered, State

T = TypeVar("T")

ADDRESSES = "opnsense.org/remembered-addresses"
PAUSED = "opnsense.org/paused"
VERDICTS = "opnsense.org/node-health"
_TABLES = "opnsense.org/live-tables"

Writer = Literal["pass", "leader", "pause"]


class Part(NamedTuple):
    annotation: str
    writer: Writer
    most_bytes: int
    read: Callable[[State, str], State]  # passes over what it does not understand
    write: Callable[[State, int], str]  # within so many bytes


def from_annotations(annotations: Mapping[str, str]) -> State:
    state = State(room=_room_for_a_pass(annotations))
    for part in PARTS:
        if text := annotations.get(part.annotation):
            state = part.read(state, text)
    return state


def to_annotations(state: State, writer: Writer) -> dict[str, str]:
    """The parts that this writer keeps. One that is empty is to be removed."""
    room, annotations = state.room if writer == "pass" else MOST_BYTES, {}
    for part in PARTS:
        if part.writer == writer:
            text = annotations[part.annotation] = part.write(state, max(0, min(room, part.most_bytes)))
            room -= _size(text)
    return annotations


def updated(stored: Mapping[str, str], state: State, writer: Writer) -> dict[str, str]:
    """The Lease's annotations with this writer's parts replaced."""
    merged = {**stored, **to_annotations(replace(state, room=_room_for_a_pass(stored)), writer)}
    if sum(map(_size, (*merged, *merged.values()))) > MOST_BYTES:
        # An earlier release may have left no room for a pause or for verdicts.
        merged |= to_annotations(from_annotations(merged), "pass")
    return {name: text for name, text in merged.items() if text}


def has_room_for_tables(state: State) -> bool:
    return to_annotations(state, "pass")[_TABLES] == _write_tables(state, MOST_BYTES)


def known_digests(stored: Collection[str], present: Collection[str]) -> set[str]:
    """A list that was too long is stored as one digest of the whole, and counts for as long as nothing changes."""
    return set(present if _digest_of_all(present) in stored else stored)


def _room_for_a_pass(annotations: Mapping[str, str]) -> int:
    """Room is set aside for the other writers, even while they have written nothing."""
    sizes = {name: _size(text) for name, text in annotations.items()}
    for part in PARTS:
        sizes[part.annotation] = 0 if part.writer == "pass" else max(part.most_bytes, sizes.get(part.annotation, 0))
    return MOST_BYTES - sum(_size(name) + size for name, size in sizes.items())


def _size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def _joined(entries: Iterable[str], room: int, between: str = "\n") -> str:
    """Entries that do not fit are left off the end."""
    text = "".join(entry + between for entry in entries)
    return text.encode(errors="replace")[:room].decode(errors="ignore").rpartition(between)[0]


def _fair_share(sizes: Mapping[T, int], service_of: Callable[[T], str], room: int) -> set[T]:
    """Those that fit if the room always goes to the namespace that has had least. Within one, the earlier win."""
    asked: Counter[str] = Counter()
    turns = {}
    for entry, size in sizes.items():
        namespace = service_of(entry).partition("/")[0]
        asked[namespace] += size
        turns[entry] = asked[namespace], namespace
    kept = set()
    for entry in sorted(turns, key=turns.__getitem__):
        if sizes[entry] <= room:
            kept.add(entry)
            room -= sizes[entry]
    return kept


def _lines(pattern: str, text: str) -> list[tuple[str, ...]]:
    return re.findall(f"^{pattern}$", text, re.MULTILINE)


def _yes_or_no(fact: bool) -> str:
    return "yes" if fact else "no"


def _read_pause(state: State, text: str) -> State:
    """Any text is a pause, so that one written with kubectl counts too."""
    match = re.fullmatch(r"since=([-0-9]{10}T[:0-9]{8}Z)(?: reason=(.*))?", text, re.DOTALL)
    return replace(state, pause=Pause(match[1], match[2] or "") if match else Pause(reason=text[:MOST_REASON]))


def _write_pause(state: State, _room: int) -> str:
    if not (pause := state.pause):
        return ""
    return f"since={pause.since} reason={pause.reason}" if pause.reason else f"since={pause.since}"


def _read_health(state: State, text: str) -> State:
    until = re.match(r"until=(\d{1,12})$", text, re.MULTILINE)
    verdicts = dict(re.findall(r"^(\S+) (draining|dead)$", text, re.MULTILINE))
    return replace(state, health=NodeHealth(int(until[1]) if until else 0, verdicts))


def _write_health(state: State, room: int) -> str:
    lines = [f"{node} {verdict}" for node, verdict in sorted(state.health.verdicts.items())]
    return _joined([f"until={state.health.until}", *lines], room) if lines else ""


def _read_kinds(state: State, text: str) -> State:
    return replace(state, kinds=tuple(text.split()))


def _write_kinds(state: State, room: int) -> str:
    return _joined(state.kinds, room, " ")


def _read_unlogged(state: State, text: str) -> State:
    return replace(state, unlogged=frozenset(filter(None, map(parse_destination, text.split()))))


def _write_unlogged(state: State, room: int) -> str:
    return _joined(sorted(map(str, state.unlogged)), room, " ")


def _read_stopped(state: State, text: str) -> State:
    return replace(state, pf=replace(state.pf, stopped=tuple(text.split())))


def _write_stopped(state: State, room: int) -> str:
    return _digests(state.pf.stopped, room)


def _read_unloaded(state: State, text: str) -> State:
    digests, _, error = text.partition("\n")
    return replace(state, pf=replace(state.pf, unloaded=tuple(digests.split()), load_error=error))


def _write_unloaded(state: State, room: int) -> str:
    digests = _digests(state.pf.unloaded, room - _size(state.pf.load_error) - 2)
    return _joined([digests, state.pf.load_error], room).strip() if digests else ""


def _digests(digests: Sequence[str], room: int) -> str:
    text = " ".join(digests)
    return text if not text or _size(text) <= room else _joined([_digest_of_all(digests)], room)


def _digest_of_all(digests: Iterable[str]) -> str:
    return "all=" + sha256(" ".join(sorted(set(digests))).encode()).hexdigest()[:16]


def _read_site(state: State, text: str) -> State:
    """A damaged one counts as none, since a part of it would pass for a smaller network."""
    whole, _, check = text.rpartition("\n")
    if check != _check_of(whole):
        return state
    general, pools, *lines = whole.split("\n")
    facts, homes = _facts(general), {name: AddressSet.parse(entries) for name, entries in _facts(pools).items()}
    interfaces = {own.identifier: own for own in map(_read_interface, lines)}
    return replace(state, site=Site(interfaces, tuple(facts["choices"]), "".join(facts["outbound"]), homes))


def _read_interface(line: str) -> Interface:
    facts = _facts(line)

    def addresses(name: str) -> tuple[Address, ...]:
        return tuple(filter(None, map(parse_address, facts[name])))

    def networks(name: str) -> tuple[Network, ...]:
        return tuple(filter(None, map(parse_network, facts[name])))

    return Interface(
        identifier=line.partition(" ")[0],
        device="".join(facts["device"]),
        primary=addresses("primary"),
        others=addresses("others"),
        subnets=networks("subnets"),
        routes=AddressSet.parse(facts["routes"]),
        gateways=addresses("gateways"),
        lost_prefixes=networks("lost"),
        awaited=addresses("awaited"),
        groups=tuple(facts["groups"]),
        is_outside="outside" in facts["is"],
        enabled="disabled" not in facts["is"],
        has_link="down" not in facts["is"],
    )


def _facts(line: str) -> dict[str, list[str]]:
    return defaultdict(list, {name: values.split(",") for name, values in re.findall(r"(\w+)=(\S+)", line)})


def _write_site(state: State, room: int) -> str:
    """Whole or not at all. Without it, each pass reads the site."""
    site = state.site
    lines = [
        _line("site", {"choices": site.choices, "outbound": [site.outbound_mode]}),
        _line("pools", {name: addresses.entries() for name, addresses in sorted(site.homes.items())}),
    ]
    for name, own in site.interfaces.items():
        flags = {"outside": own.is_outside, "disabled": not own.enabled, "down": not own.has_link}
        facts: dict[str, Iterable[object]] = {
            "device": [own.device],
            "is": [flag for flag, holds in flags.items() if holds],
            "primary": own.primary,
            "others": own.others,
            "subnets": own.subnets,
            "routes": own.routes.entries(),
            "gateways": own.gateways,
            "lost": own.lost_prefixes,
            "awaited": own.awaited,
            "groups": own.groups,
        }
        lines.append(_line(name, facts))
    text = "\n".join([*lines, _check_of("\n".join(lines))])
    return text if site.interfaces and _size(text) <= room else ""


def _check_of(text: str) -> str:
    return "check=" + sha256(text.encode(errors="replace")).hexdigest()[:8]


def _line(subject: str, facts: Mapping[str, Iterable[object]]) -> str:
    written = ((name, ",".join(map(str, values))) for name, values in facts.items())
    return " ".join([subject, *(f"{name}={values}" for name, values in written if values)])


def _read_backup(state: State, text: str) -> State:
    facts = {name: values[0] for name, values in _facts(text).items()}
    is_synced, has_ours = facts.get("synced") == "yes", facts.get("used") == "yes"
    return replace(state, backup=Backup(is_synced, AddressSet.parse(text.split()), has_ours, facts.get("stops", "")))


def _write_backup(state: State, room: int) -> str:
    backup = state.backup
    facts = _line(
        f"synced={_yes_or_no(backup.is_synced)}", {"used": ["yes"] * backup.has_ours, "stops": [backup.stops]}
    )
    return _joined([facts, *backup.addresses.entries()], room, " ") if backup != Backup() else ""


_BYTES_FOR_STALE_FLOWS = 22_000
_MOST_NODES = 100_000  # A larger set is no list of nodes, and each of its addresses would be searched for.


def _read_stale_flows(state: State, text: str) -> State:
    lines = _lines(r"(\S+/\S+) (\S+) ([-\d]+)/(\w+) (\d{1,5}) lost=(\S*)( narrowed)?", text)
    flows = (
        StaleFlows(service, address, Port.parse(port, protocol), int(node_port), _nodes(lost), bool(narrowed))
        for service, written, port, protocol, node_port, lost, narrowed in lines
        if (address := parse_address(written))
    )
    after = re.search(r"^after=(\d{1,12})$", text, re.MULTILINE)
    return replace(state, pf=replace(state.pf, stale_flows=tuple(flows), clear_after=int(after[1]) if after else 0))


def _write_stale_flows(state: State, room: int) -> str:
    lines = list(_stale_flow_lines(state, room).values())
    return _joined([*lines, f"after={state.pf.clear_after}"] if state.pf.clear_after else lines, room)


def _stale_flow_lines(state: State, room: int) -> dict[StaleFlows, str]:
    """Those that fit. The narrowed come first, since the others can be found again from the remembered nodes."""
    lines = {
        flows: f"{flows.service} {flows.key} lost={','.join(flows.backends.entries())}{' narrowed' * flows.is_narrowed}"
        for flows in sorted(state.pf.stale_flows, key=lambda flows: not flows.is_narrowed)
    }
    sizes = {flows: _size(line) + 1 for flows, line in lines.items()}
    kept = _fair_share(sizes, lambda flows: flows.service, room - len("after=999999999999\n"))
    return {flows: line for flows, line in lines.items() if flows in kept}


def _read_nodes(state: State, text: str) -> State:
    return replace(state, pf=replace(state.pf, nodes=_nodes(text)))


def _write_nodes(state: State, room: int) -> str:
    """With the lost nodes of the stale flows that do not fit, so that a later pass finds those again."""
    kept = _stale_flow_lines(state, _BYTES_FOR_STALE_FLOWS)
    lost = (flows.backends for flows in state.pf.stale_flows if flows not in kept)
    return _joined(AddressSet.of([state.pf.nodes, *lost]).entries(), room, ",")


def _nodes(text: str) -> AddressSet:
    addresses = AddressSet.parse(text.split(","))
    return addresses if addresses.size <= _MOST_NODES else AddressSet()


_FEW_PORTS = 10


def _read_addresses(state: State, text: str) -> State:
    entries = []
    for key, since, written, uid, listed in _lines(
        r"(\S+/\S+) since=(\d{1,12}) addresses=(\S+)(?: uid=(\S+) ports=(\S*))?.*", text
    ):
        service, _, frontend_name = key.partition("@")
        destinations = tuple(filter(None, map(parse_destination, written.split(","))))
        ports = tuple(Port.parse(*port) for port in re.findall(r"([-\d]+)/(\w+)", listed))
        entries.append(Remembered(service, int(since), destinations, uid, ports, frontend_name))
    return replace(state, addresses=tuple(entries))


def _write_addresses(state: State, room: int) -> str:
    """The room is shared out twice: for the lines with a few ports each, and then for the rest of their ports."""
    brief = {entry: _address_line(entry, _FEW_PORTS) for entry in sorted(state.addresses, key=_worth)}
    sizes = {entry: _size(line) + 1 for entry, line in brief.items()}
    kept = _fair_share(sizes, lambda entry: entry.service, room)
    whole = {entry: _address_line(entry) for entry in brief if entry in kept and len(entry.ports) > _FEW_PORTS}
    further = {entry: len(line) - len(brief[entry]) for entry, line in whole.items()}
    detailed = _fair_share(further, lambda entry: entry.service, room - sum(sizes[entry] for entry in kept))
    return "\n".join((whole if entry in detailed else brief)[entry] for entry in state.addresses if entry in kept)


def _worth(entry: Remembered) -> tuple[bool, bool, int, FrontendKey]:
    """Services that still exist come first, and of those that have gone the latest.

    Each pass offers a published frontend's line anew. Its turn must therefore depend neither on the time, nor on
    another line that is left out for good.
    """
    if entry.uid:
        return False, not is_published(entry.frontend_name), 0, frontend_of(entry)
    return True, True, -entry.since, frontend_of(entry)


def frontend_of(entry: Remembered) -> FrontendKey:
    return FrontendKey(entry.service, entry.frontend_name)


def _address_line(entry: Remembered, most_ports: int | None = None) -> str:
    line = f"{frontend_of(entry)} since={entry.since} addresses={','.join(map(str, entry.destinations))}"
    return f"{line} uid={entry.uid} ports={','.join(map(str, entry.ports[:most_ports]))}" if entry.uid else line


def _read_flapping(state: State, text: str) -> State:
    lines = _lines(r"(\S+) departures=([1-9]\d{0,8}) ready=(yes|no) since=(\d{1,12})", text)
    flapping = (Flapping(node, int(departures), ready == "yes", int(since)) for node, departures, ready, since in lines)
    return replace(state, flapping=tuple(flapping))


def _write_flapping(state: State, room: int) -> str:
    lines = (
        f"{entry.node} departures={entry.departures} ready={_yes_or_no(entry.is_ready)} since={entry.since}"
        for entry in state.flapping
    )
    return _joined(lines, room)


def _read_tables(state: State, text: str) -> State:
    lines = _lines(r"(\w+) since=(\d{1,12}) changed=(\d{1,12}) backends=(\w*)", text)
    tables = (UnsavedTable(name, int(since), int(changed), digest) for name, since, changed, digest in lines)
    return replace(state, pf=replace(state.pf, differences=tuple(tables)))


def _write_tables(state: State, room: int) -> str:
    lines = (
        f"{unsaved.table} since={unsaved.since} changed={unsaved.changed} backends={unsaved.backends}"
        for unsaved in state.pf.differences
    )
    return _joined(lines, room)


# A pass's parts get what those above them leave, so the last gives way first. All down to the addresses fit together.
PARTS = (
    Part(PAUSED, "pause", 4 * MOST_REASON + 50, _read_pause, _write_pause),
    Part(VERDICTS, "leader", 25_000, _read_health, _write_health),
    Part("opnsense.org/kinds-in-use", "pass", 200, _read_kinds, _write_kinds),
    Part("opnsense.org/stopped-forwards", "pass", 4_000, _read_stopped, _write_stopped),
    Part("opnsense.org/forwards-not-loaded", "pass", 4_000, _read_unloaded, _write_unloaded),
    Part("opnsense.org/backup", "pass", 4_000, _read_backup, _write_backup),
    Part("opnsense.org/states-to-clear", "pass", _BYTES_FOR_STALE_FLOWS, _read_stale_flows, _write_stale_flows),
    Part(ADDRESSES, "pass", 200_000, _read_addresses, _write_addresses),
    Part("opnsense.org/site", "pass", 40_000, _read_site, _write_site),
    Part("opnsense.org/node-subnets", "pass", 0, lambda state, _: state, lambda *_: ""),  # The site has replaced it.
    Part("opnsense.org/logging-to-end", "pass", 4_000, _read_unlogged, _write_unlogged),
    Part("opnsense.org/flapping-nodes", "pass", 25_000, _read_flapping, _write_flapping),
    Part("opnsense.org/nodes-with-states", "pass", 50_000, _read_nodes, _write_nodes),
    Part(_TABLES, "pass", MOST_BYTES, _read_tables, _write_tables),
)
