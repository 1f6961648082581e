"""Find our states in pf, and delete them one by one. `kill_states` is never used: its filter also hits strangers."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .._core.failures import OutageError
from .._core.model.addresses import parse_address
from .._core.model.pf import State, Sweep
from .._core.model.ports import Port
from .._core.pf.states import searches
from .client import Client
from .endpoints import DELETE_STATE, QUERY_STATES
from .live_tables import AT_ONCE
from .rows import Row, number, text

_ROWS_A_PAGE = 2000
_ID = re.compile(r"[0-9a-f]+/[0-9a-f]+")


class States:
    """Its progress outlasts an error."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.deleted: set[str] = set()
        self.cleared: set[str] = set()  # the keys of clearings

    def clear(self, sweeps: Sequence[Sweep], confirm: bool = True) -> None:
        """Without `confirm`, delete what one look finds, and count nothing as cleared."""
        phrases: dict[str, list[Sweep]] = {}
        for (address, port), found in searches(sweeps).items():
            phrases.setdefault(f"{address} {port or ''}".strip(), []).extend(found)
        searches_left = Counter(each.clearing.key for found in phrases.values() for each in found)
        for phrase, found in phrases.items():
            self._clear(phrase, {each.clearing.key: each for each in found}, confirm)
            searches_left.subtract(each.clearing.key for each in found)
            self.cleared |= {each.clearing.key for each in found if confirm and not searches_left[each.clearing.key]}

    def _clear(self, phrase: str, sweeps: dict[str, Sweep], confirm: bool) -> None:
        page = 1
        while True:
            rows, total = self._client.patiently(partial(self._search, phrase, page))
            # A UDP flow is stuck until its state goes. A TCP client connects anew, whatever becomes of its state.
            states = sorted(filter(None, map(_forwarded, rows)), key=lambda each: each.port.protocol != "udp")
            ending = [each.id for each in states if (sweep := sweeps.get(each.key)) and sweep.ends(each)]
            if not self.deleted.isdisjoint(ending):
                raise OutageError("The firewall says that it deleted a state, but still holds it. Check its log.")
            with ThreadPoolExecutor(AT_ONCE) as pool:
                list(pool.map(self._delete, ending))
            if not confirm or (not ending and page * _ROWS_A_PAGE >= total):
                return
            # After deletions, later rows have moved up to this page.
            page += not ending

    def _search(self, phrase: str, page: int) -> tuple[list[Row], int]:
        answer = self._client.call(QUERY_STATES, {"current": page, "rowCount": _ROWS_A_PAGE, "searchPhrase": phrase})
        rows = answer.get("rows")
        # When its own search fails, the firewall answers with an empty page 0.
        if (
            not isinstance(rows, list)
            or not all(isinstance(row, dict) for row in rows)
            or answer.get("current") != page
        ):
            raise OutageError(f"The firewall's answer to {QUERY_STATES} lists no states. Check its log.")
        return rows, number(answer, "total")

    def _delete(self, state_id: str) -> None:
        self._client.patiently(partial(self._client.call, f"{DELETE_STATE}/{state_id}", {}))
        self.deleted.add(state_id)


def _forwarded(row: Row) -> State | None:
    source, address, backend = (parse_address(text(row, f"{end}_addr")) for end in ("src", "nat", "dst"))
    if not (source and address and backend) or text(row, "direction") != "in" or not _ID.fullmatch(text(row, "id")):
        return None
    port = Port(number(row, "nat_port"), text(row, "proto"))
    return State(text(row, "id"), source, address, port, backend, number(row, "dst_port"))
