"""The forwards that pf has loaded, and its counters for them. They carry no mark there, so their text is matched."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from functools import partial

from .._core.failures import OutageError, PassError
from .._core.model.addresses import InterfaceAddress, parse_address
from .._core.model.pf import Counters
from .._core.resources.port_forward import PortForward
from .client import Client, NotGrantedError
from .endpoints import LOAD_ERROR_PRIVILEGES, LOADED_RULES, SYSTEM_STATUS
from .foreign import NAMED_PORTS
from .rows import Row, number, text

_FORWARD = re.compile(
    r"(?:@\d+ )?rdr .*?\binet(?P<six>6?) proto (?P<protocol>\w+) from (?P<sources>\S+) to (?P<address>\S+)"
    r" port = (?P<port>\S+) .*?-> (?P<backends>\S+)(?: port (?P<node_port>\d+))?"
)
_CLOCK_SKEW = 120


def read_loaded_rules(client: Client) -> Row:
    rules = client.patiently(partial(client.call, LOADED_RULES)).get("rules")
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
    frontend = forward.frontend
    address = None if isinstance(frontend, InterfaceAddress) else str(frontend)
    return (
        frontend and frontend.version,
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
