"""Read the firewall, and sort what it holds into ours and other people's."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from ipaddress import ip_interface
from typing import Any

from .._core.failures import OutageError
from .._core.model.addresses import parse_address
from .._core.model.ownership import Owner
from .._core.resources.firewall import Alias, Firewall, Interface, Managed, PortForward, VirtualIP
from . import foreign
from .client import Client, Row
from .endpoints import ALIASES, OVERVIEW, RULE_FORM, RULES, VIPS
from .rows import decode, mark_of, text


@dataclass(frozen=True)
class Listing:
    """The firewall's answers. They can be fetched while the cluster, which says what is ours, is still being read."""

    rules: list[Row]
    aliases: list[Row]
    vips: list[Row]
    labels: dict[str, str]


def fetch(client: Client) -> Listing:
    reads: list[Callable[[], Any]] = [partial(client.search, table) for table in (RULES, ALIASES, VIPS)]
    with ThreadPoolExecutor() as pool:
        return Listing(*pool.map(client.patiently, [*reads, partial(read_labels, client)]))


def read_labels(client: Client) -> dict[str, str]:
    try:
        return {name: str(option["value"]) for name, option in client.call(RULE_FORM)["rule"]["interface"].items()}
    except (KeyError, TypeError, AttributeError):
        raise OutageError(f"The firewall's answer to {RULE_FORM} lists no interfaces. Check its log.") from None


def sort_out(listing: Listing, owner: Owner) -> Firewall:
    ours: list[Managed] = []
    others: dict[str, list[Row]] = {"rule": [], "alias": [], "vip": []}
    for kind, rows in (("rule", listing.rules), ("alias", listing.aliases), ("vip", listing.vips)):
        for row in rows:
            if target := decode(kind, row, owner):
                ours.append(target)
            else:
                others[kind].append(row)
    vips = tuple(each for each in ours if isinstance(each, VirtualIP))
    aliases = tuple(each for each in ours if isinstance(each, Alias))
    marks = {mark.id: mark for kind, rows in others.items() for row in rows if (mark := mark_of(kind, row))}
    names = [str(vip.address) for vip in vips] + [alias.name for alias in aliases]
    rules = map(foreign.RuleReader(listing.aliases, listing.labels).read, others["rule"])
    return Firewall(
        vips=vips,
        aliases=aliases,
        rules=tuple(each for each in ours if isinstance(each, PortForward)),
        foreign_vips=tuple(map(foreign.foreign_vip, others["vip"])),
        foreign_rules=tuple(sorted(rules, key=lambda rule: (rule.position, rule.description))),
        foreign_alias_names=tuple(name for row in others["alias"] if (name := text(row, "name")).startswith("lb_")),
        other_clusters=tuple(marks[other] for other in sorted(marks)),
        pins=foreign.pins(others["rule"], others["alias"], names),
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
        gateways=tuple(filter(None, (parse_address(str(gateway)) for gateway in row.get("gateways") or ()))),
    )
