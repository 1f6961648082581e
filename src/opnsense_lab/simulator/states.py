"""pf's states: one for each connection and direction. They outlive the rules and the table entries that made them."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

_CREATOR = "1a2b3c4d"


@dataclass(frozen=True)
class State:
    """Named as OPNsense names them. For a forwarded connection `nat_addr` is what the client called, `dst_addr` a node.

    Going out through source NAT, `src_addr` is the firewall's address and `nat_addr` the host's own.
    """

    src_addr: str
    src_port: int
    dst_addr: str
    dst_port: int
    nat_addr: str | None = None
    nat_port: int | None = None
    proto: str = "tcp"
    direction: str = "in"
    label: str = ""
    state: str = ""  # how far each end has come, unless both have sent


@dataclass(frozen=True)
class Run:
    """States that differ only in their consecutive source addresses and numbers, so that a million cost nothing."""

    first: State
    numbers: range
    deleted: set[int] = field(default_factory=set)

    def __len__(self) -> int:
        return len(self.numbers) - len(self.deleted)

    def state(self, number: int) -> State:
        source = ipaddress.ip_address(self.first.src_addr) + (number - self.numbers.start)
        return replace(self.first, src_addr=str(source))


class StateTable:
    def __init__(self) -> None:
        self._runs: list[Run] = []
        self._next_number = 1
        self._of_earlier_rules: set[range] = set()

    def add(self, state: State, count: int = 1) -> str:
        """Add `count` states, from consecutive source addresses, and return the first one's id."""
        numbers = range(self._next_number, self._next_number + count)
        self._next_number = numbers.stop
        self._runs.append(Run(state, numbers))
        return state_id(numbers.start)

    def connect(
        self, client: str, address: str, port: int, node: str, node_port: int, proto: str = "tcp", count: int = 1
    ) -> str:
        """Add the two states of a forwarded connection, and return the id of the one that names `address`."""
        inside = State(client, 50000, node, node_port, proto=proto, direction="out")
        arriving = self.add(replace(inside, nat_addr=address, nat_port=port, direction="in"), count)
        self.add(inside, count)
        return arriving

    def runs(self) -> list[Run]:
        return list(self._runs)

    def delete(self, number: int) -> bool:
        for run in self._runs:
            if number in run.numbers and number not in run.deleted:
                run.deleted.add(number)
                return True
        return False

    def clear(self) -> None:
        self._runs.clear()

    def forget_rules(self) -> None:
        """A reload makes new rules, and the states of the old ones no longer count for them."""
        self._of_earlier_rules = {run.numbers for run in self.runs()}

    def since_reload(self) -> list[Run]:
        return [run for run in self.runs() if run.numbers not in self._of_earlier_rules]

    def __len__(self) -> int:
        return sum(map(len, self.runs()))

    def __iter__(self) -> Iterator[State]:
        return (run.state(number) for run in self.runs() for number in run.numbers if number not in run.deleted)

    def __contains__(self, identifier: str) -> bool:
        number = state_number(identifier)
        return any(number in run.numbers and number not in run.deleted for run in self.runs())


def state_id(number: int) -> str:
    return f"{number:016x}/{_CREATOR}"


def state_number(identifier: str) -> int:
    """Zero, which no state has, for an id that is not this firewall's."""
    digits, _, creator = identifier.partition("/")
    try:
        return int(digits, 16) if creator == _CREATOR else 0
    except ValueError:
        return 0
