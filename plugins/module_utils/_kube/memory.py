"""The state Lease, whose annotations hold a pass's memory. docs/formats.md has their form.

It cannot be the lock, where each write restarts a waiter's count, nor the leader's Lease, which a CronJob may not read.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator

from .._core.config.settings import Settings
from .._core.model.addresses import parse_address, parse_frontend, parse_network
from .._core.model.exposure import FrontendKey
from .._core.model.memory import MOST_REASON, Flapping, Memory, NodeSubnet, Pause, Remembered
from .._core.model.pf import PfMemory
from .._core.model.ports import Port
from .api import Api, ApiError, Manifest
from .lease import Annotations, annotations_of, lease_path
from .lock import NAMESPACE
from .pf_memory import parse_pf_memory, pf_annotations

ADDRESSES = "opnsense.org/remembered-addresses"
KINDS = "opnsense.org/kinds-in-use"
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


def read_memory(api: Api, settings: Settings) -> Memory:
    return parse_memory(read_state(api, settings))


def parse_memory(lease: Manifest | None) -> Memory:
    if lease is None:
        return Memory(forbidden=True)
    annotations = annotations_of(lease)
    return Memory(
        addresses=tuple(_remembered(annotations.get(ADDRESSES, ""))),
        kinds=tuple(annotations.get(KINDS, "").split()),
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


def write_memory(api: Api, settings: Settings, memory: Memory) -> None:
    flapping = (
        f"{each.node} departures={each.departures} ready={'yes' if each.is_ready else 'no'} since={each.since}"
        for each in memory.flapping
    )
    annotations = {
        ADDRESSES: whole_lines(map(_line, memory.addresses), MOST_BYTES),
        KINDS: " ".join(memory.kinds),
        NODE_SUBNETS: "\n".join(map(_subnet_line, memory.node_subnets)),
        FLAPPING: whole_lines(flapping, MOST_BYTES_ON_NODES),
    }
    annotate(api, settings, annotations)


def forget_kinds(api: Api, settings: Settings, kinds: Collection[str]) -> None:
    annotate(api, settings, {KINDS: " ".join(each for each in read_memory(api, settings).kinds if each not in kinds)})


def whole_lines(lines: Iterable[str], most_bytes: int) -> str:
    """What does not fit is left off the end."""
    return "".join(f"{line}\n" for line in lines)[:most_bytes].rpartition("\n")[0]


def write_pf_memory(api: Api, settings: Settings, memory: PfMemory) -> None:
    annotate(api, settings, pf_annotations(memory))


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
    for key, since, frontends, uid, ports in _LINE.findall(text):
        service, _, frontend_name = key.partition("@")
        yield Remembered(
            service,
            int(since),
            tuple(filter(None, map(parse_frontend, frontends.split(",")))),
            uid,
            tuple(Port(int(number), protocol) for number, protocol in re.findall(r"(\d{1,5})/(\w+)", ports)),
            frontend_name,
        )


def _subnet_line(subnet: NodeSubnet) -> str:
    gateway = "yes" if subnet.has_gateway else "no"
    return f"{subnet.interface} subnet={subnet.network} address={subnet.own_address or ''} gateway={gateway}"


def _line(entry: Remembered) -> str:
    key = FrontendKey(entry.service, entry.frontend_name)
    line = f"{key} since={entry.since} addresses={','.join(map(str, entry.frontends))}"
    return f"{line} uid={entry.uid} ports={','.join(map(str, entry.ports))}" if entry.uid else line
