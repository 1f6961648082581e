"""Read what pf holds apart from the saved configuration: our live tables, and the loaded forwards with their counters.

What cannot be read here is a Warning, since the saved configuration works without it.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import partial

from ..kinds.alias import live_tables
from ..kinds.endpoint import Row, number, section, text
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import InterfaceAddress, parse_address
from ..model.errors import OutageError, PassError
from ..model.ownership import Owner
from ..model.pf import Counters, PfTable, PfView
from ..model.records import replace
from ..outside import outside
from ..settings.table import Settings
from .client import Client, NotGrantedError
from .endpoints import LIVE_TABLES, LOAD_ERROR_PRIVILEGES, LOADED_RULES, SYSTEM_STATUS
from .foreign import NAMED_PORTS

AT_ONCE = 4  # Each request starts a process on the firewall.
_FORWARD = re.compile(
    r"(?:@\d+ )?rdr .*?\binet(?P<six>6?) proto (?P<protocol>\w+) from (?P<sources>\S+) to (?P<address>\S+)"
    r" port = (?P<port>\S+) .*?-> (?P<backends>\S+)(?: port (?P<node_port>\d+))?"
)
_CLOCK_SKEW = 120


def read_table(client: Client, name: str) -> tuple[str, ...]:
    """A table that does not exist looks empty."""
    return tuple(sorted(text(row, "ip") for row in client.rows(f"{LIVE_TABLES}/list/{name}")))


def read_tables(client: Client, names: Sequence[str]) -> tuple[tuple[PfTable, ...], str]:
    """Return those that were read before the first that could not be, and why that was."""
    tables = []
    with outside.threads(AT_ONCE) as pool:
        failures: list[str] = []

        def read(name: str) -> None:
            try:
                if not failures:
                    tables.append(PfTable(name, client.with_retries(partial(read_table, client, name))))
            except PassError as error:
                failures.append(str(error))

        list(pool.map(read, names))
    return tuple(sorted(tables, key=lambda table: table.name)), min(failures, default="")


def read_loaded_rules(client: Client) -> Row:
    rules = client.with_retries(partial(client.call, LOADED_RULES)).get("rules")
    loaded = rules.get("nat rules") if isinstance(rules, dict) else None
    # PHP writes an empty mapping as a list.
    if loaded != [] and not isinstance(loaded, dict):
        raise OutageError(f"The firewall's answer to {LOADED_RULES} lists no rules. Check its log.")
    return {line: section(loaded, line) for line in loaded}


def counters_of(forwards: Iterable[PortForward], loaded: Row) -> dict[str, Counters | None]:
    """By each forward's uuid, or None if pf does not have it. A loaded rule has no mark, so its text is matched."""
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
            lines[key].append((port, int(match["node_port"] or 0), counters))
    return {forward.uuid: _summed(forward, lines.get(_key(forward), [])) for forward in forwards}


def unloaded_forwards(forwards: Sequence[PortForward], loaded: Row) -> list[PortForward]:
    return _lacking(forwards, counters_of(forwards, loaded))


def _lacking(forwards: Iterable[PortForward], counters: Mapping[str, Counters | None]) -> list[PortForward]:
    return [forward for forward in forwards if not (forward.disabled or forward.altered or counters[forward.uuid])]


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


def read_pf(client: Client, settings: Settings, owner: Owner, firewall: Firewall) -> PfView:
    names = [] if settings.teardown else [own.name for own in live_tables(firewall) if settings.serves(own.service)]
    if not (names or settings.live_tables or settings.clear_states or settings.verify):
        return PfView()
    view = PfView(is_old=not client.is_recent)
    with outside.threads(1) as pool:
        rules = pool.submit(read_loaded_rules, client) if settings.verify and not settings.teardown else None
        if names:
            tables, why = read_tables(client, names)
            view = replace(view, tables=tables, tables_error=why)
        elif settings.live_tables and not settings.teardown:
            # This only shows whether the key may read tables, before any alias is turned into a group.
            view = replace(view, tables_error=read_tables(client, [owner.alias_name("nodes", 4)])[1])
        if not rules:
            return view
        try:
            counters = counters_of(firewall.of(PortForward), rules.result())
        except PassError as error:
            return replace(view, rules_error=str(error))
    unloaded = _lacking(firewall.of(PortForward), counters)
    return replace(view, unloaded=tuple(sorted(forward.uuid for forward in unloaded)), counters=counters)
