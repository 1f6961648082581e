"""Read and edit the tables of pf that our groups have. No request here saves anything or reloads the filter.

The forwards that pf has loaded, and its counters for them. They carry no mark there, so their text is matched.

Find our states in pf, and delete them one by one. `kill_states` is never used: its filter also hits strangers.

Read what a plan needs of pf. What cannot be read is a Warning, since the saved configuration works without it.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ..kinds.alias import live_tables
from ..kinds.endpoint import Row, number, text
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import InterfaceAddress, Port, parse_address
from ..model.errors import OutageError, PassError
from ..model.ownership import Owner
from ..model.pf import Counters, Flow, FlowFilter, PfTable, PfView, TableGoal
from ..model.records import replace
from ..plan.pf_states import searches
from ..settings.table import Settings
from .client import Client, NotGrantedError, RefusedError
from .endpoints import DELETE_STATE, LIVE_TABLES, LOAD_ERROR_PRIVILEGES, LOADED_RULES, QUERY_STATES, SYSTEM_STATUS
from .foreign import NAMED_PORTS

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
                    tables.append(PfTable(name, client.with_retries(partial(read_table, client, name))))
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


_FORWARD = re.compile(
    r"(?:@\d+ )?rdr .*?\binet(?P<six>6?) proto (?P<protocol>\w+) from (?P<sources>\S+) to (?P<address>\S+)"
    r" port = (?P<port>\S+) .*?-> (?P<backends>\S+)(?: port (?P<node_port>\d+))?"
)
_CLOCK_SKEW = 120


def read_loaded_rules(client: Client) -> Row:
    rules = client.with_retries(partial(client.call, LOADED_RULES)).get("rules")
    loaded = rules.get("nat rules") if isinstance(rules, dict) else None
    # PHP writes an empty mapping as a list.
    if loaded != [] and not isinstance(loaded, dict):
        raise OutageError(f"The firewall's answer to {LOADED_RULES} lists no rules. Check its log.")
    return dict(loaded)


def counters_of(forwards: Iterable[PortForward], loaded: Row) -> dict[str, Counters | None]:
    """By each forward's uuid. None: pf does not have it, which is as it should be for a disabled one."""
    lines: dict[Hashable, list[tuple[int | None, int, Row]]] = defaultdict(list)
    for line, counters in loaded.items():
        if match := _FORWARD.match(line):
            address = None if match["address"].startswith("(") else _name(match["address"])
            key = (
                6 if match["six"] else 4,
                match["protocol"],
                _name(match["sources"]),
                address,
                _name(match["backends"]),
            )
            port = int(match["port"]) if match["port"].isdecimal() else NAMED_PORTS.get(match["port"])
            lines[key].append((port, int(match["node_port"] or 0), dict(counters or {})))
    return {each.uuid: _summed(each, lines.get(_key(each), [])) for each in forwards}


def unloaded_forwards(forwards: Iterable[PortForward], loaded: Row) -> list[PortForward]:
    expected = [each for each in forwards if not each.disabled and not each.altered]
    counters = counters_of(expected, loaded)
    return [each for each in expected if not counters[each.uuid]]


def read_load_error(client: Client, since: int) -> str:
    """As a sentence, or "". The firewall shows an error until someone dismisses it, so an older one is left out."""
    try:
        subsystems = client.call(SYSTEM_STATUS).get("subsystems")
    except NotGrantedError:
        return f"The firewall's own error is shown here if the API user has {LOAD_ERROR_PRIVILEGES}."
    except PassError:
        return ""
    status = subsystems.get("firewall") if isinstance(subsystems, dict) else None
    if not isinstance(status, dict) or number(status, "timestamp") < since - _CLOCK_SKEW:
        return ""
    return f'The firewall says "{" ".join(text(status, "message").split())[:300]}".'


def _key(forward: PortForward) -> Hashable:
    destination = forward.destination
    address = None if isinstance(destination, InterfaceAddress) else str(destination)
    return (
        destination and destination.version,
        forward.port.protocol,
        forward.sources or "any",
        address,
        _name(forward.backends),
    )


def _summed(forward: PortForward, lines: list[tuple[int | None, int, Row]]) -> Counters | None:
    """pf has a line for each interface. It prints a port's name if it knows one, and then the node port has to tell."""
    wanted = forward.port.number
    own = [row for port, to, row in lines if port in (None, wanted) and (to or wanted) == forward.node_port]
    return (
        Counters(*(sum(number(row, name) for row in own) for name in ("packets", "bytes", "states"))) if own else None
    )


def _name(printed: str) -> str:
    """A table is printed as <name> or <name:size>."""
    return printed.strip("<>").partition(":")[0] if printed.startswith("<") else str(parse_address(printed) or printed)


_ROWS_A_PAGE = 2000
_ID = re.compile(r"[0-9a-f]+/[0-9a-f]+")


class States:
    """Its progress outlasts an error."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.deleted: set[str] = set()
        self.cleared: set[str] = set()  # the keys of clearings

    def clear(self, flow_filters: Sequence[FlowFilter], confirm: bool = True) -> None:
        """Without `confirm`, delete what one look finds, and count nothing as cleared."""
        phrases: dict[str, list[FlowFilter]] = {}
        for (address, port), found in searches(flow_filters).items():
            phrases.setdefault(f"{address} {port or ''}".strip(), []).extend(found)
        searches_left = Counter(each.stale.key for found in phrases.values() for each in found)
        for phrase, found in phrases.items():
            self._clear(phrase, {each.stale.key: each for each in found}, confirm)
            searches_left.subtract(each.stale.key for each in found)
            self.cleared |= {each.stale.key for each in found if confirm and not searches_left[each.stale.key]}

    def _clear(self, phrase: str, flow_filters: dict[str, FlowFilter], confirm: bool) -> None:
        page = 1
        while True:
            rows, total = self._client.with_retries(partial(self._search, phrase, page))
            # A UDP flow is stuck until its state goes. A TCP client connects anew, whatever becomes of its state.
            states = sorted(filter(None, map(_forwarded, rows)), key=lambda each: each.port.protocol != "udp")
            ending = [
                each.id for each in states if (flow_filter := flow_filters.get(each.key)) and flow_filter.ends(each)
            ]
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
        self._client.with_retries(partial(self._client.call, f"{DELETE_STATE}/{state_id}", {}))
        self.deleted.add(state_id)


def _forwarded(row: Row) -> Flow | None:
    source, address, backend = (parse_address(text(row, f"{end}_addr")) for end in ("src", "nat", "dst"))
    if not (source and address and backend) or text(row, "direction") != "in" or not _ID.fullmatch(text(row, "id")):
        return None
    port = Port(number(row, "nat_port"), text(row, "proto"))
    return Flow(text(row, "id"), source, address, port, backend, number(row, "dst_port"))


def read_pf(client: Client, settings: Settings, owner: Owner, firewall: Firewall) -> PfView:
    names = [] if settings.teardown else [each.name for each in live_tables(firewall) if settings.serves(each.service)]
    if not (names or settings.live_tables or settings.clear_states or settings.verify):
        return PfView()
    view = PfView(is_old=not client.is_recent)
    with ThreadPoolExecutor(1) as pool:
        rules = pool.submit(read_loaded_rules, client) if settings.verify and not settings.teardown else None
        if names:
            tables, why = read_tables(client, names)
            view = replace(view, tables=tables, tables_error=why)
        elif settings.live_tables and not settings.teardown:
            # Only to learn whether the key may, before any alias is turned into a group.
            view = replace(view, tables_error=read_tables(client, [owner.alias_name("nodes", 4)])[1])
        if not rules:
            return view
        try:
            unloaded = unloaded_forwards(firewall.of(PortForward), rules.result())
        except PassError as error:
            return replace(view, rules_error=str(error))
    return replace(view, unloaded=tuple(sorted(each.uuid for each in unloaded)))
