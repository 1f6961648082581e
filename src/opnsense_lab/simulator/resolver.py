"""Unbound as it runs: whether it starts with the records that it is given, and what it then answers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from opnsense_lab.simulator.configuration import Configuration

_ADDRESS_TYPES = ("A", "AAAA")


class _Record(NamedTuple):
    name: str
    type: str
    value: str


@dataclass
class Resolver:
    """The settings that say whether Unbound or Dnsmasq answers DNS, and on which port."""

    enabled: bool
    port: int


class Unbound:
    def __init__(self) -> None:
        self.settings = Resolver(enabled=True, port=53)
        self.is_running = True
        self._records: list[_Record] = []
        # Each zone, and whether a wildcard has made it one that redirects every name in it.
        self._zones: dict[str, bool] = {}

    def start(self, configuration: Configuration, own_name: str, own_addresses: list[str]) -> None:
        """It stays down if an address is not of its record's family, or a record lies below a wildcard."""
        domain = own_name.lower().partition(".")[2]
        self._zones = {domain: False}
        self._records = [_Record(f"localhost.{domain}", "A", "127.0.0.1")]
        self._records += [_Record(own_name.lower(), _type_of(each), each) for each in own_addresses]
        for record in _overrides(configuration):
            name = record.name.removeprefix("*.") if record.type in _ADDRESS_TYPES else record.name
            if name != record.name:
                self._zones[name] = True
            self._records.append(record._replace(name=name))
        self.is_running = self.settings.enabled and all(map(self._accepts, self._records))

    def resolve(self, name: str) -> set[str]:
        """Return the addresses that it answers with from its own records: none while it is down."""
        owner = self._owner(name.lower().removesuffix("."))
        found = {each.value for each in self._records if each.name == owner and each.type in _ADDRESS_TYPES}
        return found if self.is_running else set()

    def local_data(self) -> list[dict[str, str]]:
        """A wildcard's records are listed under its domain."""
        return [
            {"name": f"{e.name}.", "ttl": "3600", "type": "IN", "rrtype": e.type, "value": e.value}
            for e in self._records
        ]

    def _accepts(self, record: _Record) -> bool:
        fits = record.type not in _ADDRESS_TYPES or record.type == _type_of(record.value)
        return fits and self._owner(record.name) == record.name

    def _owner(self, name: str) -> str:
        """Whose records answer for a name: those of its nearest zone if that redirects, and else its own."""
        zone = name
        while zone and zone not in self._zones:
            zone = zone.partition(".")[2]
        return zone if self._zones.get(zone) else name


def _overrides(configuration: Configuration) -> Iterator[_Record]:
    """An alias is another name for its host, and takes from it the half of the name that it leaves out."""
    hosts = {uuid: host for uuid, host in configuration.host_overrides.items() if host["enabled"] == "1"}
    aliases = [each for each in configuration.host_aliases.values() if each["enabled"] == "1" and each["host"] in hosts]
    for row, host in [*((each, each) for each in hosts.values()), *((each, hosts[each["host"]]) for each in aliases)]:
        name = ".".join(filter(None, (row[part] or host[part] for part in ("hostname", "domain"))))
        values = {"MX": f"{host['mxprio']} {host['mx']}.", "TXT": f'"{host["txtdata"]}"'}
        yield _Record(name.lower(), host["rr"], values.get(host["rr"], host["server"]))


def _type_of(address: str) -> str:
    return "AAAA" if ":" in address else "A"
