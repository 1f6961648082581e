"""Read the firewall, and sort what it holds into ours and other people's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_interface
from typing import Any

from .._core.config.settings import Settings
from .._core.failures import OutageError
from .._core.model.addresses import parse_address
from .._core.model.ownership import Owner
from .._core.resources.alias import Alias
from .._core.resources.firewall import Firewall
from .._core.resources.foreign import Interface
from .._core.resources.kinds import KINDS, is_on, switched_on
from .._core.resources.port_forward import PortForward
from .._core.resources.resource import Resource
from .._core.resources.virtual_ip import VirtualIP
from . import foreign
from .client import Client, NotGrantedError
from .endpoints import OVERVIEW, RULE_FORM, TABLES, tables_in_order
from .resources.table import Table
from .rows import Row, text


@dataclass(frozen=True)
class Listing:
    """The firewall's answers. They can be fetched while the cluster, which says what is ours, is still being read."""

    rows: dict[str, list[Row]]  # by kind, for those that were read
    labels: dict[str, str]


def fetch(client: Client, settings: Settings, in_use: Collection[str] = ()) -> Listing:
    """An optional kind costs no request unless it is on or `in_use`. A teardown tries all, as far as its key may."""

    def rows_of(table: Table[Any]) -> list[Row] | None:
        try:
            return client.patiently(partial(client.search, table))
        except NotGrantedError:
            if is_on(table.kind, settings) or table.kind.kind in in_use:
                raise
            return None

    tables = tables_in_order(KINDS if settings.teardown else {*switched_on(settings), *in_use})[::-1]
    with ThreadPoolExecutor() as pool:
        found, labels = pool.map(rows_of, tables), pool.submit(client.patiently, partial(read_labels, client))
        rows = {table.kind.kind: each for table, each in zip(tables, found, strict=True) if each is not None}
        return Listing(rows, labels.result())


def read_labels(client: Client) -> dict[str, str]:
    try:
        return {name: str(option["value"]) for name, option in client.call(RULE_FORM)["rule"]["interface"].items()}
    except (KeyError, TypeError, AttributeError):
        raise OutageError(f"The firewall's answer to {RULE_FORM} lists no interfaces. Check its log.") from None


def sort_out(listing: Listing, owner: Owner) -> Firewall:
    ours: list[Resource] = []
    others: dict[str, list[Row]] = defaultdict(list)
    for kind, rows in listing.rows.items():
        for row in rows:
            if resource := TABLES[kind].ours(row, owner):
                ours.append(resource)
            else:
                others[kind].append(row)
    found = [mark for kind, rows in others.items() for row in rows if (mark := TABLES[kind].mark_of(row))]
    marks = {mark.id: mark for mark in found}
    namesakes = {mark.service for mark in found if mark.name == owner.name and not mark.frontend_name}
    names = [str(each.identity) for each in ours if not each.carries_traffic]
    vips, aliases, rules = others[VirtualIP.kind], others[Alias.kind], others[PortForward.kind]
    read_rule = foreign.RuleReader(listing.rows.get(Alias.kind, ()), listing.labels).read
    return Firewall(
        ours=tuple(ours),
        optional_kinds=tuple(sorted(kind for kind in listing.rows if KINDS[kind].setting)),
        foreign_vips=tuple(map(foreign.foreign_vip, vips)),
        foreign_rules=tuple(sorted(map(read_rule, rules), key=lambda rule: (rule.position, rule.description))),
        foreign_alias_names=tuple(name for row in aliases if (name := text(row, "name")).startswith("lb_")),
        other_clusters=tuple(marks[other] for other in sorted(marks)),
        namesakes_services=tuple(sorted(namesakes - {""})),
        pins=foreign.pins(rules, aliases, names),
        labels=listing.labels,
    )


def read_interfaces(client: Client) -> tuple[Interface, ...]:
    rows = client.patiently(lambda: client.rows(OVERVIEW))
    if not (assigned := [row for row in rows if row.get("identifier")]):
        raise OutageError(f"The firewall's answer to {OVERVIEW} lists no interfaces. Check its log.")
    return tuple(map(_interface, assigned))


def _interface(row: Row) -> Interface:
    def parsed(cidrs: list[str]) -> list[Any]:
        return [ip_interface(cidr) for cidr in cidrs if parse_address(cidr.partition("/")[0])]

    primary = parsed([text(row, "addr4"), text(row, "addr6")])
    live = parsed([text(entry, "ipaddr") for family in ("ipv4", "ipv6") for entry in row.get(family) or ()])
    # A single address is a virtual IP, perhaps one of ours that is live and no longer saved. Those have their own list.
    live = [each for each in live if each.network.num_addresses > 1 and not each.ip.is_link_local]
    return Interface(
        identifier=row["identifier"],
        primary=tuple(each.ip for each in primary if not each.ip.is_link_local),
        others=tuple(each.ip for each in live),
        subnets=tuple(dict.fromkeys(each.network for each in primary + live)),
        enabled=bool(row.get("enabled", True)),
        gateways=tuple(filter(None, (parse_address(str(gateway)) for gateway in row.get("gateways") or ()))),
    )
