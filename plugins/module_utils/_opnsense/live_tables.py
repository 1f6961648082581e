"""Read and edit the tables of pf that our groups have. No request here saves anything or reloads the filter."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from .._core.failures import OutageError, PassError
from .._core.model.pf import PfTable, TableGoal
from .client import Client, RefusedError
from .endpoints import LIVE_TABLES
from .rows import text

AT_ONCE = 4  # Each request starts a process on the firewall.
_ROUNDS = 2


def read_table(client: Client, name: str) -> tuple[str, ...]:
    """One that does not exist looks empty."""
    try:
        return tuple(sorted(text(row, "ip") for row in client.rows(f"{LIVE_TABLES}/list/{name}")))
    except RefusedError as error:
        raise OutageError(f'The firewall answered {LIVE_TABLES}/list with "{error}". Check its log.') from None


def read_tables(client: Client, names: Sequence[str]) -> tuple[tuple[PfTable, ...], str]:
    """Return those that were read before the first that could not be, and why that was."""
    tables = []
    with ThreadPoolExecutor(AT_ONCE) as pool:
        failures: list[str] = []

        def read(name: str) -> None:
            try:
                if not failures:
                    tables.append(PfTable(name, client.patiently(partial(read_table, client, name))))
            except PassError as error:
                failures.append(str(error))

        list(pool.map(read, names))
    return tuple(sorted(tables, key=lambda each: each.name)), min(failures, default="")


def edit_table(client: Client, goal: TableGoal, seen: Sequence[str] | None, may_add: bool) -> bool:
    """Bring it to the goal, and see that it is there. Return whether anything had to change."""
    wanted, held = set(goal.backends), set(read_table(client, goal.name) if seen is None else seen)
    if not may_add:
        wanted = wanted & held or held
    if held == wanted:
        return False
    for _ in range(_ROUNDS):
        for address in sorted(wanted - held):
            _request(client, "add", goal.name, address)
        # Deletions could empty it if no addition took, or if it has been reset to its saved list meanwhile.
        is_safe = not held - wanted or bool(wanted & held & set(goal.saved))
        if not is_safe:
            held = set(read_table(client, goal.name))
        for address in sorted(held - wanted) if held & wanted else ():
            _request(client, "delete", goal.name, address)
        if (held := set(read_table(client, goal.name))) == wanted:
            return True
    raise OutageError(
        f"The firewall says that it edited the table {goal.name}, which holds something else. Check its log."
    )


def _request(client: Client, action: str, name: str, address: str) -> None:
    try:
        client.call(f"{LIVE_TABLES}/{action}/{name}", {"address": address})
    except RefusedError as error:
        raise OutageError(f'The firewall answered {LIVE_TABLES}/{action} with "{error}". Check its log.') from None
