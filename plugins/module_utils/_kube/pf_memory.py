"""What a pass remembers of pf, as annotations of the state Lease. docs/formats.md has their form."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from .._core.model.addresses import AddressSet, parse_address
from .._core.model.pf import Clearing, Difference, PfMemory
from .._core.model.ports import Port
from .lease import Annotations

TABLES = "opnsense.org/live-tables"
NODES = "opnsense.org/nodes-with-states"
CLEARINGS = "opnsense.org/states-to-clear"
UNLOADED = "opnsense.org/forwards-not-loaded"
STOPPED = "opnsense.org/stopped-forwards"
_MOST_ADDRESSES = 100_000  # More is no list of nodes, and each would be searched for.
_TABLE = re.compile(r"^(\w+) since=(\d{1,12}) changed=(\d{1,12}) backends=(\w*)$", re.MULTILINE)
_CLEARING = re.compile(r"^(\S+/\S+) (\S+) (\d{1,5})/(\w+) (\d{1,5}) lost=(\S*)( narrowed)?$", re.MULTILINE)


def parse_pf_memory(annotations: Mapping[str, str]) -> PfMemory:
    clearings, tables = annotations.get(CLEARINGS, ""), _TABLE.findall(annotations.get(TABLES, ""))
    after = re.search(r"^after=(\d{1,12})$", clearings, re.MULTILINE)
    unloaded, _, load_error = annotations.get(UNLOADED, "").partition("\n")
    return PfMemory(
        differences=tuple(
            Difference(name, int(since), int(changed), digest) for name, since, changed, digest in tables
        ),
        nodes=_addresses(annotations.get(NODES, "")),
        clearings=tuple(_clearings(clearings)),
        clear_after=int(after[1]) if after else 0,
        unloaded=tuple(unloaded.split()),
        load_error=load_error,
        stopped=tuple(annotations.get(STOPPED, "").split()),
    )


def pf_annotations(memory: PfMemory) -> Annotations:
    tables = (f"{d.table} since={d.since} changed={d.changed} backends={d.backends}" for d in memory.differences)
    clearings = [
        f"{each.service} {each.key} lost={','.join(each.backends.entries())}{' narrowed' * each.is_narrowed}"
        for each in memory.clearings
    ]
    return {
        TABLES: "\n".join(tables),
        NODES: ",".join(memory.nodes.entries()),
        CLEARINGS: "\n".join(clearings + [f"after={memory.clear_after}"] * bool(memory.clear_after)),
        STOPPED: " ".join(memory.stopped),
        UNLOADED: f"{' '.join(memory.unloaded)}\n{memory.load_error}".strip(),
    }


def _clearings(text: str) -> Iterator[Clearing]:
    for service, written, port, protocol, node_port, lost, narrowed in _CLEARING.findall(text):
        if address := parse_address(written):
            yield Clearing(
                service, address, Port(int(port), protocol), int(node_port), _addresses(lost), bool(narrowed)
            )


def _addresses(text: str) -> AddressSet:
    addresses = AddressSet.parse(text.split(","))
    return addresses if addresses.size <= _MOST_ADDRESSES else AddressSet()
