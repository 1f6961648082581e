"""The firewall namespace's tracked connections, in the place of pf's states."""

from __future__ import annotations

import re
from collections.abc import Callable

from opnsense_lab.packets.namespace import Namespace
from opnsense_lab.simulator.states import Run, State, StateTable

_TUPLE = r"src=(\S+) dst=(\S+) sport=(\d+) dport=(\d+)"
_ENTRY = re.compile(rf"^(tcp|udp) .*?{_TUPLE} .*?{_TUPLE} .*id=(\d+)", re.MULTILINE)


class Conntrack(StateTable):
    """pf has two states for a connection, and Linux one entry. It is shown as the state that comes in."""

    def __init__(self, firewall: Namespace, on_delete: Callable[[State], object]) -> None:
        super().__init__()
        self._firewall, self._on_delete = firewall, on_delete
        self._listed: dict[int, State] = {}

    def runs(self) -> list[Run]:
        listing = "".join(self._firewall.conntrack("--dump", "-f", family, "-o", "id") for family in ("ipv4", "ipv6"))
        self._listed = listed = {int(entry[10]): _state(entry) for entry in _ENTRY.finditer(listing)}
        return [Run(state, range(number, number + 1)) for number, state in listed.items()]

    def delete(self, number: int) -> bool:
        if not (state := self._listed.pop(number, None)):
            return False
        ends = ("-s", state.src_addr, "-d", state.nat_addr or state.dst_addr)
        ports = ("--sport", str(state.src_port), "--dport", str(state.nat_port or state.dst_port))
        deleted = self._firewall.conntrack("--delete", "-p", state.proto, *ends, *ports)
        self._on_delete(state)
        return bool(deleted)

    def clear(self) -> None:
        self._firewall.conntrack("--flush")


def _state(entry: re.Match[str]) -> State:
    proto, client, called, client_port, called_port, answering, _, answering_port = entry.groups()[:8]
    is_forwarded = (called, called_port) != (answering, answering_port)
    nat_addr, nat_port = (called, int(called_port)) if is_forwarded else (None, None)
    progress = "" if "[UNREPLIED]" not in entry[0] else "NO_TRAFFIC:SINGLE" if proto == "udp" else "CLOSED:SYN_SENT"
    return State(client, int(client_port), answering, int(answering_port), nat_addr, nat_port, proto, state=progress)
