"""The endpoints that find and delete states. They follow scripts/filter/lib/states.py of opnsense/core."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.search import integer
from opnsense_lab.simulator.states import Run, state_id, state_number

_Found = list[tuple[Run, Sequence[int]]]


def query(call: Call) -> Answer:
    if not call.is_post:
        return {"rows": [], "rowCount": 0, "total": 0, "current": 0}
    found = _find(call, str(call.body.get("searchPhrase", "")))
    size, current = integer(call.body.get("rowCount", 9999)), integer(call.body.get("current", 1))
    start = max((current - 1) * size, 0)
    page = islice(_each(found), start, None if size < 0 else start + size)
    rows = [_row(run, number) | {"interface": "all"} for run, number in page]
    return {"rows": rows, "rowCount": len(rows), "total": sum(len(each) for _, each in found), "current": current}


def delete(call: Call) -> Answer:
    if not call.is_post:
        return {"result": ""}
    call.firewall.wait(call.firewall.faults.state_delete_seconds)
    with call.firewall.lock:
        return {"result": f"killed {int(call.firewall.states.delete(state_number(call.argument)))} states\n"}


def kill(call: Call) -> Answer:
    """Colons and slashes are stripped from the filter, so that 192.0.2.1/32 stands for 192.0.2.132."""
    phrase = _stripped(str(call.body.get("filter", "")))
    if not call.is_post or not (phrase or call.body.get("ruleid")):
        return {"result": "failed"}
    numbers = [number for _, number in _each(_find(call, phrase))]
    with call.firewall.lock:
        for number in numbers:
            call.firewall.states.delete(number)
    return {"result": "ok", "dropped_states": len(numbers)}


@dataclass(frozen=True)
class _Place:
    """A word of the search that is an address or a network, maybe with a port."""

    network: ipaddress.IPv4Network | ipaddress.IPv6Network
    port: str | None

    def narrow(self, run: Run, numbers: range) -> range:
        """Keep the states that have it at any of their ends."""
        state = run.first
        for address, port in ((state.dst_addr, state.dst_port), (state.nat_addr, state.nat_port)):
            if address and self.port in (None, str(port)) and ipaddress.ip_address(address) in self.network:
                return numbers
        source = ipaddress.ip_address(state.src_addr)
        if source.version != self.network.version or self.port not in (None, str(state.src_port)):
            return range(0)
        start = run.numbers.start + int(self.network.network_address) - int(source)
        return range(max(numbers.start, start), min(numbers.stop, start + self.network.num_addresses)) or range(0)


def _find(call: Call, phrase: str) -> _Found:
    firewall, label = call.firewall, str(call.body.get("ruleid", ""))
    firewall.wait(firewall.faults.state_query_seconds)
    parsed = {word: _place(word) for word in phrase.split()}
    places, words = list(filter(None, parsed.values())), [word for word, place in parsed.items() if not place]
    found: _Found = []
    with firewall.lock:
        for run in firewall.states.runs():
            numbers = run.numbers if label in run.first.label else range(0)
            for place in places:
                numbers = place.narrow(run, numbers)
            present = [number for number in numbers if number not in run.deleted] if run.deleted else numbers
            found.append((run, _mentioning(run, present, words)))
    return found


def _mentioning(run: Run, numbers: Sequence[int], words: list[str]) -> Sequence[int]:
    """Any other word is looked for in the text of the whole row."""
    if not words or not numbers:
        return numbers
    shared = _text(_row(run, numbers[0]) | {"src_addr": "", "id": ""})
    rest = [word for word in words if word not in shared]
    if not rest:
        return numbers
    return [each for each in numbers if all(word in f"{run.state(each).src_addr} {state_id(each)}" for word in rest)]


def _place(word: str) -> _Place | None:
    address, port = word.split(":") if word.count(":") == 1 else (word, None)
    try:
        return _Place(ipaddress.ip_network(address), port)
    except ValueError:
        return None


def _stripped(phrase: str) -> str:
    return re.sub(r"[^0-9a-zA-Z, *_.#-]", "", phrase)


def _each(found: _Found) -> Iterator[tuple[Run, int]]:
    return ((run, number) for run, numbers in found for number in numbers)


def _text(row: Answer) -> str:
    return " ".join(str(value) for value in row.values() if value)


def _row(run: Run, number: int) -> Answer:
    state = run.state(number)
    return vars(state) | {
        "descr": None if state.label else "",
        "nat_port": str(state.nat_port) if state.nat_port else None,
        "src_port": str(state.src_port),
        "dst_port": str(state.dst_port),
        "gateway": None,
        "iface": "all",
        "ipproto": "ipv6" if ":" in state.src_addr else "ipv4",
        "flags": [],
        "state": state.state or ("ESTABLISHED:ESTABLISHED" if state.proto == "tcp" else "MULTIPLE:MULTIPLE"),
        "age": "00:00:10",
        "expires": "23:59:50",
        "pkts": [10, 8],
        "bytes": [1200, 3400],
        "rule": "85",
        "id": state_id(number),
    }
