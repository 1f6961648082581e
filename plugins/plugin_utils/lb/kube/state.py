"""What a pass remembers of pf, as annotations of the state Lease. docs/formats.md has their form.

The state Lease, whose annotations hold a pass's memory. docs/formats.md has their form.

It cannot be the lock, where each write restarts a waiter's count, nor the leader's Lease, which a CronJob may not read.

The leader's health verdicts, in an annotation of the state Lease. docs/formats.md has its form.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from ..model.addresses import AddressSet, Port, parse_address, parse_destination, parse_network
from ..model.cluster import Verdict
from ..model.frontend import FrontendKey
from ..model.pf import PfState, StaleFlows, UnsavedTable
from ..model.state import MOST_REASON, Flapping, NodeSubnet, Pause, Remembered, State
from ..settings.table import Settings
from .api import Api, ApiError, Manifest
from .lock import NAMESPACE, Annotations, annotations_of, lease_path

TABLES = "opnsense.org/live-tables"
NODES = "opnsense.org/nodes-with-states"
CLEARINGS = "opnsense.org/states-to-clear"
UNLOADED = "opnsense.org/forwards-not-loaded"
STOPPED = "opnsense.org/stopped-forwards"
_MOST_ADDRESSES = 100_000  # More is no list of nodes, and each would be searched for.
_TABLE = re.compile(r"^(\w+) since=(\d{1,12}) changed=(\d{1,12}) backends=(\w*)$", re.MULTILINE)
_CLEARING = re.compile(r"^(\S+/\S+) (\S+) (\d{1,5})/(\w+) (\d{1,5}) lost=(\S*)( narrowed)?$", re.MULTILINE)


def parse_pf_memory(annotations: Mapping[str, str]) -> PfState:
    stale_flows, tables = annotations.get(CLEARINGS, ""), _TABLE.findall(annotations.get(TABLES, ""))
    after = re.search(r"^after=(\d{1,12})$", stale_flows, re.MULTILINE)
    unloaded, _, load_error = annotations.get(UNLOADED, "").partition("\n")
    return PfState(
        differences=tuple(
            UnsavedTable(name, int(since), int(changed), digest) for name, since, changed, digest in tables
        ),
        nodes=_addresses(annotations.get(NODES, "")),
        stale_flows=tuple(_parse_stale_flows(stale_flows)),
        clear_after=int(after[1]) if after else 0,
        unloaded=tuple(unloaded.split()),
        load_error=load_error,
        stopped=tuple(annotations.get(STOPPED, "").split()),
    )


def pf_annotations(memory: PfState) -> Annotations:
    tables = (f"{d.table} since={d.since} changed={d.changed} backends={d.backends}" for d in memory.differences)
    stale_flows = [
        f"{each.service} {each.key} lost={','.join(each.backends.entries())}{' narrowed' * each.is_narrowed}"
        for each in memory.stale_flows
    ]
    return {
        TABLES: "\n".join(tables),
        NODES: ",".join(memory.nodes.entries()),
        CLEARINGS: "\n".join(stale_flows + [f"after={memory.clear_after}"] * bool(memory.clear_after)),
        STOPPED: " ".join(memory.stopped),
        UNLOADED: f"{' '.join(memory.unloaded)}\n{memory.load_error}".strip(),
    }


def _parse_stale_flows(text: str) -> Iterator[StaleFlows]:
    for service, written, port, protocol, node_port, lost, narrowed in _CLEARING.findall(text):
        if address := parse_address(written):
            yield StaleFlows(
                service, address, Port(int(port), protocol), int(node_port), _addresses(lost), bool(narrowed)
            )


def _addresses(text: str) -> AddressSet:
    addresses = AddressSet.parse(text.split(","))
    return addresses if addresses.size <= _MOST_ADDRESSES else AddressSet()


ADDRESSES = "opnsense.org/remembered-addresses"
_KINDS = "opnsense.org/kinds-in-use"
NODE_SUBNETS = "opnsense.org/node-subnets"
PAUSED = "opnsense.org/paused"
FLAPPING = "opnsense.org/flapping-nodes"
# All annotations of an object may take 256 KiB. The second limit is for each of the two that list nodes.
MOST_BYTES, MOST_BYTES_ON_NODES = 200_000, 25_000
_FLAPPING = re.compile(r"^(\S+) departures=([1-9]\d{0,8}) ready=(yes|no) since=(\d{1,12})$", re.MULTILINE)
_SUBNET = re.compile(r"^(\S+) subnet=(\S+) address=(\S*) gateway=(yes|no)$", re.MULTILINE)
_LINE = re.compile(r"^(\S+/\S+) since=(\d{1,12}) addresses=(\S+)(?: uid=(\S+) ports=(\S*))?", re.MULTILINE)


def read_state(api: Api, settings: Settings) -> Manifest | None:
    """Empty if there is none yet, and None if this runner may not read it."""
    try:
        return api.get(lease_path(NAMESPACE, settings.state_name)) or {}
    except ApiError as error:
        if error.status == 403:
            return None
        raise


def read_memory(api: Api, settings: Settings) -> State:
    return parse_state_lease(read_state(api, settings))


def parse_state_lease(lease: Manifest | None) -> State:
    if lease is None:
        return State(forbidden=True)
    annotations = annotations_of(lease)
    return State(
        addresses=tuple(_remembered(annotations.get(ADDRESSES, ""))),
        kinds=tuple(annotations.get(_KINDS, "").split()),
        node_subnets=tuple(
            NodeSubnet(interface, network, gateway == "yes", parse_address(address))
            for interface, text, address, gateway in _SUBNET.findall(annotations.get(NODE_SUBNETS, ""))
            if (network := parse_network(text))
        ),
        pause=parse_pause(annotations.get(PAUSED, "")),
        flapping=tuple(
            Flapping(node, int(departures), ready == "yes", int(since))
            for node, departures, ready, since in _FLAPPING.findall(annotations.get(FLAPPING, ""))
        ),
        pf=parse_pf_memory(annotations),
    )


def parse_pause(text: str) -> Pause | None:
    """Any text is a pause, so that one written with kubectl counts too."""
    if match := re.fullmatch(r"since=([-0-9]{10}T[:0-9]{8}Z)(?: reason=(.*))?", text, re.DOTALL):
        return Pause(match[1], match[2] or "")
    return Pause(reason=text[:MOST_REASON]) if text else None


def write_pause(api: Api, settings: Settings, pause: Pause | None) -> None:
    text = f"since={pause.since}" + (f" reason={pause.reason}" if pause.reason else "") if pause else None
    annotate(api, settings, {PAUSED: text})


def write_state(api: Api, settings: Settings, memory: State) -> None:
    flapping = (
        f"{each.node} departures={each.departures} ready={'yes' if each.is_ready else 'no'} since={each.since}"
        for each in memory.flapping
    )
    annotations = {
        ADDRESSES: whole_lines(map(_line, memory.addresses), MOST_BYTES),
        _KINDS: " ".join(memory.kinds),
        NODE_SUBNETS: "\n".join(map(_subnet_line, memory.node_subnets)),
        FLAPPING: whole_lines(flapping, MOST_BYTES_ON_NODES),
    }
    annotate(api, settings, {**annotations, **pf_annotations(memory.pf)})


def whole_lines(lines: Iterable[str], most_bytes: int) -> str:
    """What does not fit is left off the end."""
    return "".join(f"{line}\n" for line in lines)[:most_bytes].rpartition("\n")[0]


def annotate(api: Api, settings: Settings, annotations: Annotations) -> None:
    """Set these annotations and keep the others, whoever writes those meanwhile."""
    path = lease_path(NAMESPACE, settings.state_name)
    # A conflict may be the loop's verdicts, or our own write, whose answer was lost.
    for tries_left in reversed(range(3)):
        metadata = (api.get(path) or {}).get("metadata", {"name": settings.state_name})
        stored = metadata.get("annotations") or {}
        merged = {name: value for name, value in {**stored, **annotations}.items() if value}
        if merged == stored:
            return
        lease = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {**metadata, "annotations": merged},
        }
        try:
            api.request("PUT", path, lease)
            return
        except ApiError as error:
            if error.status not in (409, 422) or not tries_left:
                raise


def _remembered(text: str) -> Iterator[Remembered]:
    for key, since, destinations, uid, ports in _LINE.findall(text):
        service, _, frontend_name = key.partition("@")
        yield Remembered(
            service,
            int(since),
            tuple(filter(None, map(parse_destination, destinations.split(",")))),
            uid,
            tuple(Port(int(number), protocol) for number, protocol in re.findall(r"(\d{1,5})/(\w+)", ports)),
            frontend_name,
        )


def _subnet_line(subnet: NodeSubnet) -> str:
    gateway = "yes" if subnet.has_gateway else "no"
    return f"{subnet.interface} subnet={subnet.network} address={subnet.own_address or ''} gateway={gateway}"


def _line(entry: Remembered) -> str:
    key = FrontendKey(entry.service, entry.frontend_name)
    line = f"{key} since={entry.since} addresses={','.join(map(str, entry.destinations))}"
    return f"{line} uid={entry.uid} ports={','.join(map(str, entry.ports))}" if entry.uid else line


VERDICTS = "opnsense.org/node-health"
LAPSE_SECONDS = 60
_SECONDS_TO_WARN = 3600  # If the loop is gone for good, nobody removes its last verdicts.


def current_verdicts(lease: Manifest | None, now: int) -> dict[str, Verdict]:
    """None of them once they have lapsed, or if they claim to last longer than any leader asks."""
    until, verdicts = _parse(lease)
    return verdicts if 0 < until - now <= 2 * LAPSE_SECONDS else {}


def lapsed_verdicts(lease: Manifest | None, now: int) -> tuple[str, ...]:
    """The nodes that were out until lately, when the leader stopped renewing its verdicts."""
    until, verdicts = _parse(lease)
    return tuple(verdicts) if 0 <= now - until < _SECONDS_TO_WARN else ()


def _parse(lease: Manifest | None) -> tuple[int, dict[str, Verdict]]:
    text = annotations_of(lease).get(VERDICTS, "")
    until = re.match(r"until=(\d{1,12})$", text, re.MULTILINE)
    return (int(until[1]), dict(re.findall(r"^(\S+) (draining|dead)$", text, re.MULTILINE))) if until else (0, {})


def read_verdicts(api: Api, settings: Settings) -> dict[str, Verdict]:
    return current_verdicts(read_state(api, settings), api.server_time)


def write_verdicts(api: Api, settings: Settings, verdicts: Mapping[str, Verdict]) -> None:
    """They last from the API server's latest answer. This needs no lock, since no pass writes this annotation."""
    lines = [f"until={api.server_time + LAPSE_SECONDS}", *(f"{node} {verdicts[node]}" for node in sorted(verdicts))]
    annotate(api, settings, {VERDICTS: whole_lines(lines, MOST_BYTES_ON_NODES) if verdicts else None})
