"""The state Lease, whose annotations hold a pass's memory. docs/formats.md has their form.

It cannot be the lock, where each write restarts a waiter's count, nor the leader's Lease, which a CronJob may not read.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._core.config.settings import Settings
from .._core.model.addresses import parse_frontend
from .._core.model.memory import MOST_REASON, Memory, Pause, Remembered
from .._core.model.ports import Port
from .api import Api, ApiError
from .lease import Annotations, lease_path
from .lock import NAMESPACE

ADDRESSES = "opnsense.org/remembered-addresses"
KINDS = "opnsense.org/kinds-in-use"
PAUSED = "opnsense.org/paused"
MOST_BYTES = 200_000  # All annotations of an object may take 256 KiB.
_LINE = re.compile(r"^(\S+/\S+) since=(\d{1,12}) addresses=(\S+)(?: uid=(\S+) ports=(\S*))?", re.MULTILINE)


def read_memory(api: Api, settings: Settings) -> Memory:
    try:
        lease = api.get(lease_path(NAMESPACE, settings.state_name))
    except ApiError as error:
        if error.status == 403:
            return Memory(forbidden=True)
        raise
    annotations = (lease["metadata"].get("annotations") or {}) if lease else {}
    return Memory(
        addresses=tuple(_remembered(annotations.get(ADDRESSES, ""))),
        kinds=tuple(annotations.get(KINDS, "").split()),
        pause=parse_pause(annotations.get(PAUSED, "")),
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
    """What does not fit is left off the end."""
    lines = "".join(f"{_line(entry)}\n" for entry in memory.addresses)[:MOST_BYTES].rpartition("\n")[0]
    annotate(api, settings, {ADDRESSES: lines, KINDS: " ".join(memory.kinds)})


def annotate(api: Api, settings: Settings, annotations: Annotations) -> None:
    """Set these annotations and keep the others. Hold the lock while you do."""
    path = lease_path(NAMESPACE, settings.state_name)
    # A conflict may be our own write, whose answer was lost.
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
    for service, since, frontends, uid, ports in _LINE.findall(text):
        yield Remembered(
            service,
            int(since),
            tuple(filter(None, map(parse_frontend, frontends.split(",")))),
            uid,
            tuple(Port(int(number), protocol) for number, protocol in re.findall(r"(\d{1,5})/(\w+)", ports)),
        )


def _line(entry: Remembered) -> str:
    line = f"{entry.service} since={entry.since} addresses={','.join(map(str, entry.frontends))}"
    return f"{line} uid={entry.uid} ports={','.join(map(str, entry.ports))}" if entry.uid else line
