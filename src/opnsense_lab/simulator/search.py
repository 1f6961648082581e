"""The endpoints that read."""

from __future__ import annotations

import re
from collections.abc import Container, Iterable, Mapping
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from opnsense_lab.simulator import syntax
from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import ALIAS, RULE, VIP, Model, Row, Table
from opnsense_lab.simulator.firewall import Firewall
from opnsense_lab.simulator.network import family_of

_ALL = -1
_TABLE_ENTRIES = 1_000_000


def vips(call: Call) -> Answer:
    """A CARP address's password is in clear."""
    return _search(call, VIP, _of_kinds(call, "mode", call.firewall.saved.vips))


def unused_vhid(call: Call) -> Answer:
    used = {vip["vhid"] for vip in call.firewall.saved.vips.values()}
    free = next((vhid for vhid in range(1, 256) if str(vhid) not in used), None)
    return {"vhid": free, "status": "ok"} if free else {"status": "not_found"}


def aliases(call: Call) -> Answer:
    """Built-in aliases are sorted, paged and counted like the others."""
    answer = _search(
        call, ALIAS, _of_kinds(call, "type", built_in_aliases(call.firewall) | call.firewall.saved.aliases)
    )
    statistics = call.firewall.tables.statistics()
    for row in answer["rows"]:
        # The simulator keeps no members for the built-in aliases.
        without = {"current_items": "0" if row["uuid"] == row["name"] else "", "last_updated": ""}
        row.update(statistics.get(row["name"], without), categories_uuid=[])
    return answer


def table_sizes(call: Call) -> Answer:
    """`used` counts what the tables should hold. With unloadable aliases, the limit has room for just the others."""
    firewall = call.firewall
    statistics = firewall.tables.statistics()
    counts = {name: int(each["current_items"]) for name, each in statistics.items()}
    used, excess = sum(counts.values()), sum(counts.get(name, 0) for name in firewall.faults.unloadable_aliases)
    details = {
        name: {"count": counts[name], "updated": each["last_updated"] or None} for name, each in statistics.items()
    }
    return {"status": "ok", "size": used - excess if excess else _TABLE_ENTRIES, "used": used, "details": details}


def rules(call: Call) -> Answer:
    """The anti-lockout rules head every page, and neither `total` nor `rowCount` counts them."""
    firewall = call.firewall
    if firewall.release.pages_automatic_rules:
        return _rules_with_automatic(call)
    answer = _search(call, RULE, firewall.saved.rules)
    built_in = {"prio_group": "100000", "is_automatic": True} if firewall.release.groups_rules else {}
    lockout = [_lockout_rule(f"lockout_{n}", port) | built_in for n, port in enumerate(reversed(firewall.web_ports))]
    return answer | {"rows": lockout[::-1] + [_displayed(firewall, row) for row in answer["rows"]]}


def _rules_with_automatic(call: Call) -> Answer:
    """Here the anti-lockout rules are counted and paged like the others, and the query string is ignored."""
    rows = [_automatic_rule(number, port) for number, port in enumerate(call.firewall.web_ports, 1)]
    stored = [_displayed(call.firewall, {"uuid": uuid, **rule}) for uuid, rule in call.firewall.saved.rules.items()]
    rows += sorted(stored, key=lambda row: (row["prio_group"], int(row["sequence"])))
    return among_records(call, rows)


def _displayed(firewall: Firewall, rule: Row) -> Answer:
    """A real row also carries values for display, and not all of them are text."""
    row: Answer = {**rule, "%protocol": rule["protocol"].upper(), "category_colors": []}
    if firewall.release.groups_rules:
        is_invalid = rule["interface"] and firewall.network.labels().keys().isdisjoint(rule["interface"].split(","))
        row["prio_group"] = "600000" if is_invalid and firewall.release.groups_invalid_rules else "400000"
    return row


def interfaces(call: Call) -> Answer:
    """Unlike the other searches it has a default page size, and ignores the query string."""
    return _page(call.firewall.network.overview(), call.body, default_size=9999)


def gateways(call: Call) -> Answer:
    network, rows = call.firewall.network, []
    for identifier, interface in network.interfaces.items():
        for address in network.gateways(identifier):
            name, is_own = network.gateway_name(identifier, address), address in interface.gateways
            is_dynamic = is_own and interface.link_type != "static"
            rows.append(
                {
                    "uuid": name if is_dynamic else str(uuid5(NAMESPACE_OID, name)),
                    "disabled": False,
                    "name": name,
                    "descr": "",
                    "interface": identifier,
                    "interface_descr": interface.description,
                    "if": interface.device,
                    "ipprotocol": "inet6" if ":" in address else "inet",
                    "gateway": address,
                    "defaultgw": is_own and network.default_way(family_of(address)) == identifier,
                    "upstream": is_own,
                    "virtual": is_dynamic,
                    "priority": "254" if is_dynamic else "255",
                    "status": "Online" if interface.status == "up" else "Offline",
                }
                | ({"dynamic": True} if is_dynamic else {})
            )
    return among_records(call, rows)


def filter_rules(call: Call) -> Answer:
    """The administrator's, as legacy rules. Such a row has its interface's label, and not the identifier."""
    firewall, network = call.firewall, call.firewall.network
    asked, labels, rows = (call.query | call.body).get("interface"), network.labels(), []
    names = set(str(asked).split(","))
    names |= {"", *(group for group, members in network.groups.items() if not names.isdisjoint(members))}
    is_listed = firewall.release.lists_legacy_rules or (call.query | call.body).get("show_all")
    for number, rule in enumerate(firewall.filter_rules if is_listed else (), 1):
        if asked is None or rule.interface in names:
            rows.append(
                {
                    "uuid": uuid5(NAMESPACE_OID, f"{number} {rule}").hex,
                    "enabled": "1",
                    "action": rule.action,
                    "direction": "in",
                    "interface": labels.get(rule.interface, rule.interface),
                    "ipprotocol": "inet46",
                    "protocol": "",
                    "source_net": rule.source,
                    "source_not": "0",
                    "source_port": "",
                    "destination_net": rule.destination,
                    "destination_not": "0",
                    "destination_port": "",
                    "description": "",
                    "sort_order": f"{network.priority(rule.interface)}.1{number:06}",
                    "legacy": True,
                    "is_automatic": False,
                }
                | ({"gateway": rule.gateway} if rule.gateway else {})
            )
    return among_records(call, sorted(rows, key=lambda row: str(row["sort_order"])))


def tables_with(call: Call) -> Answer:
    """The tables in pf that match one address."""
    if not call.is_post or "ip" not in call.body:
        return {"status": "IP parameter not specified!"}
    address, tables = str(call.body["ip"]), call.firewall.tables
    if re.search(r"[^0-9a-f:./_]", address):
        return {"status": "Not an IP address!"}
    if not syntax.is_address(address):
        return {"status": "Invalid IP specified!"}
    return {"status": "ok", "matches": [name for name in sorted(tables.live) if tables.matches(name, address)]}


def table_members(call: Call) -> Answer:
    """What pf holds now. A table that does not exist looks empty."""
    members = sorted(call.firewall.tables.live.get(call.argument, ()), key=_natural)
    return among_records(call, [{"ip": each} for each in members])


def rule_form(call: Call) -> Answer:
    """Return a stored rule, or without a uuid a blank one, nested and with the interfaces to choose from."""
    rule = call.firewall.saved.rules.get(call.argument) if call.argument else RULE.blank
    if rule is None:
        return {}
    form: Answer = {}
    for name, value in rule.items():
        group, _, leaf = name.rpartition(".")
        (form.setdefault(group, {}) if group else form)[leaf] = value
    form["interface"] = choices(call.firewall.network.labels(), rule["interface"].split(","))
    return {"rule": form}


def network_choices(call: Call) -> Answer:
    """What a rule's form offers as source and destination."""
    firewall = call.firewall
    label = firewall.release.network_label
    networks = {"any": "any", "(self)": "This Firewall", "lo0": f"Loopback {label}"}
    for identifier, interface in firewall.network.interfaces.items():
        networks[identifier] = f"{interface.description} {label}"
        networks[f"{identifier}ip"] = f"{interface.description} address"
    labels = firewall.network.labels()
    networks |= {name: f"{labels[name]} {label}" for name in firewall.network.groups}
    stored = (built_in_aliases(firewall) | firewall.saved.aliases).values()
    names = [alias["name"] for alias in stored if alias["type"] not in ("internal", "port")]
    return {
        "single": {"label": "Single host or Network"},
        "aliases": {"label": "Aliases", "items": {name: name for name in names}},
        "networks": {"label": "Networks", "items": networks},
    }


def built_in_aliases(firewall: Firewall) -> Table:
    """Their names stand in for uuids."""
    types = dict.fromkeys(("bogons", "bogonsv6", "sshlockout", "virusprot"), "external")
    types |= {f"__{identifier}_network": "internal" for identifier in firewall.network.interfaces}
    return {name: ALIAS.blank | {"name": name, "type": kind} for name, kind in types.items()}


def _automatic_rule(number: int, port: str) -> Answer:
    row = _lockout_rule(f"automatic_pf_{number}", port)
    row |= dict.fromkeys(("source.network", "source.port", "target", "local-port", "natreflection"), "")
    return row | {"source.not": "0", "destination.not": "0", "prio_group": "100000", "is_automatic": True}


def _lockout_rule(uuid: str, port: str) -> Answer:
    """It lacks most of a stored rule's fields."""
    return {
        "uuid": uuid,
        "ipprotocol": "",
        "protocol": "tcp",
        "disabled": "0",
        "nordr": "1",
        "interface": "lan",
        "destination.network": "lanip",
        "destination.port": port,
        "descr": "Anti-Lockout Rule",
    }


def among(call: Call, rows: list[Answer]) -> Answer:
    """Search the rows of a model."""
    parameters = call.query | call.body
    return _page(_matching(rows, parameters), parameters, default_size=_ALL)


def among_records(call: Call, rows: list[Answer]) -> Answer:
    """Search rows that a controller put together. That has a default page size, and ignores the query string."""
    return _page(_matching(rows, call.body), call.body, default_size=9999)


def options(values: Iterable[str], chosen: str) -> Answer:
    """A field of a form that offers a choice."""
    return {value: {"value": value, "selected": int(value == chosen)} for value in values}


def choices(labels: Mapping[str, str], chosen: Container[str]) -> Answer:
    """A field of a form in which several can be chosen."""
    return {key: {"value": label, "selected": int(key in chosen)} for key, label in labels.items()}


def order(group: int, rule: Row) -> Row:
    return {"sort_order": f"{group}.{int(rule['sequence'] or 0):07}", "prio_group": str(group)}


def _of_kinds(call: Call, field: str, table: Table) -> Table:
    kinds = call.body.get(field)
    return {uuid: row for uuid, row in table.items() if row[field] in kinds} if kinds else table


def _search(call: Call, model: Model, table: Table) -> Answer:
    rows = [{"uuid": uuid, **row} for uuid, row in table.items()]
    return among(call, sorted(rows, key=lambda row: _natural(row[model.sorted_by])))


def _matching(rows: list[Answer], parameters: Mapping[str, Any]) -> list[Answer]:
    words = str(parameters.get("searchPhrase", "")).lower().split()
    return [
        row
        for row in rows
        if all(any(word in str(value).lower() for name, value in row.items() if name != "uuid") for word in words)
    ]


def _natural(text: str) -> list[str | int]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", text.lower()))]


def _page(rows: list[Any], parameters: Mapping[str, Any], default_size: int) -> Answer:
    size, current = integer(parameters.get("rowCount", default_size)), integer(parameters.get("current", 1))
    start = max(current - 1, 0) * size
    page = rows if size == _ALL else rows[start : start + size]
    return {"rows": page, "rowCount": len(page), "total": len(rows), "current": current}


def integer(value: object) -> int:
    return int(str(value)) if re.fullmatch(r"-1|[0-9]{1,9}", str(value)) else 0
