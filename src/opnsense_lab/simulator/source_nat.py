"""The endpoints of source NAT, which the outbound NAT mode hides on later releases."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from uuid import uuid4

from opnsense_lab.simulator import editing, search
from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import OUTBOUND_MODES, SOURCE_NAT, Row, Table
from opnsense_lab.simulator.firewall import Firewall

_RANDOM_UUID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")


def search_rules(call: Call) -> Answer:
    """It lists the rules that a reload would load, so none of those that the mode hides."""
    firewall = call.firewall
    rows = [{"uuid": uuid} | _shown(firewall, rule) for uuid, rule in firewall.source_nat_to_load().items()]
    rows.sort(key=lambda row: int(row["sequence"]))
    if not firewall.release.outbound_mode_counts:
        return search.among(call, rows)
    automatic = list(_automatic_rules(firewall)) if firewall.outbound_mode in ("automatic", "hybrid") else []
    return search.among_records(call, [*rows, *automatic])


def rule_form(call: Call) -> Answer:
    """It finds a rule in every mode."""
    rule = call.firewall.saved.source_nat.get(call.argument) if call.argument else SOURCE_NAT.blank
    return {"rule": _form(call.firewall, rule)} if rule else {}


def settings(call: Call) -> Answer:
    firewall = call.firewall
    sections: Answer = {}
    if firewall.release.outbound_mode_counts:
        sections["general"] = {"snat_mode": search.options(OUTBOUND_MODES, firewall.outbound_mode)}
    if firewall.release.sets_source_nat:
        rules = {uuid: _form(firewall, rule) for uuid, rule in firewall.saved.source_nat.items()}
        # PHP writes an empty mapping as a list.
        sections |= {name: {"rule": []} for name in ("rules", "npt", "onetoone")} | {"snatrules": {"rule": rules or []}}
    return {"filter": sections}


def set_settings(call: Call) -> Answer:
    """What the release does not take here, be it the mode or the rules, it ignores, and still saves a revision."""
    firewall = call.firewall
    if not call.is_post:
        return {"result": "failed"}
    sent = editing.section(call.body, "filter", "general") if firewall.release.outbound_mode_counts else {}
    mode = str(sent.get("snat_mode", firewall.outbound_mode))
    if mode not in OUTBOUND_MODES:
        return {"result": "failed", "validations": {"filter.general.snat_mode": f"{mode!r} is not one of the options."}}
    if not firewall.release.sets_source_nat:
        firewall.begin_save(call.user)
    elif "validations" in (answer := editing.set_many(SOURCE_NAT, call)):
        return answer
    firewall.outbound_mode = mode
    return {"result": "saved"}


def download_rules(call: Call) -> bytes:
    """It has the saved rules in every mode."""
    return _as_csv([{"@uuid": uuid} | rule for uuid, rule in call.firewall.saved.source_nat.items()])


def download_legacy_rules(call: Call) -> bytes:
    return _as_csv(call.firewall.legacy_outbound)


def _as_csv(rows: list[Row]) -> bytes:
    """With no row, there is no heading either."""
    text = io.StringIO()
    lines = [list(row) for row in rows[:1]] + [list(row.values()) for row in rows]
    csv.writer(text, delimiter=";", lineterminator="\n").writerows(lines)
    return text.getvalue().encode()


def upload_rules(call: Call) -> Answer:
    """It saves the valid lines. `inserted` and `updated` count the invalid ones too."""
    if not call.is_post or "payload" not in call.body:
        return {"status": "failed"}
    payload, stored = str(call.body["payload"]), call.firewall.saved.source_nat
    separator = re.search("[,;]", payload)
    lines = csv.DictReader(io.StringIO(payload), delimiter=separator[0] if separator else ";", restkey="")
    blanks = editing.blank_rows(SOURCE_NAT, call)
    rows: Table = {}
    numbers, refused = {}, []
    for number, line in enumerate(lines):
        uuid = line.get("@uuid") or str(uuid4())
        if _RANDOM_UUID.fullmatch(uuid):
            rows[uuid], numbers[uuid] = SOURCE_NAT.merged(stored.get(uuid) or next(blanks), line), number
        else:
            refused.append({"sequence": number, "field": "@uuid", "message": f"{uuid} is no UUID of version 4."})
    counts = {"inserted": len(rows.keys() - stored.keys()), "updated": len(rows.keys() & stored.keys())}
    for uuid, field, message in editing.problems(SOURCE_NAT, call, rows):
        refused.append({"sequence": numbers[uuid], "message": message, "field": field})
        rows.pop(uuid, None)
    if rows:
        call.firewall.begin_save(call.user)
        stored.update(rows)
    return {"validations": refused, **counts, "uuids": numbers or [], "fieldnames": lines.fieldnames or []}


def _shown(firewall: Firewall, rule: Row) -> Answer:
    row: Answer = {name: value for name, value in rule.items() if name not in firewall.release.source_nat_lacks}
    return row | (search.order(400_000, rule) if firewall.release.outbound_mode_counts else {})


def _form(firewall: Firewall, rule: Row) -> Answer:
    choices = {
        "interface": firewall.network.labels(),
        "ipprotocol": ("inet", "inet6"),
        "protocol": ("any", "TCP", "UDP", "TCP/UDP", rule["protocol"]),
    }
    chosen = {name: search.options(values, rule[name]) for name, values in choices.items()}
    selected = rule["categories"].split(",")
    categories = {
        uuid: {"value": name, "selected": int(uuid in selected)} for uuid, name in firewall.categories.items()
    }
    return _shown(firewall, rule) | chosen | {"categories": categories or []}


def _automatic_rules(firewall: Firewall) -> Iterator[Answer]:
    """Two made-up rows for each interface with an IPv4 gateway, and on some releases for each network behind it."""
    with_ipv4 = {name: each for name, each in firewall.network.interfaces.items() if each.addr4}
    outer = [name for name, each in with_ipv4.items() if any("." in gateway for gateway in each.gateways)]
    inner = [name for name in with_ipv4 if name not in outer]
    joined = firewall.release.joins_automatic_source_nat
    sources = {"": ",".join(inner)} if joined else {f"_{name}": name for name in inner}
    places = [(f"{wan}{suffix}", wan, source) for wan in outer for suffix, source in sources.items()]
    isakmp = {"destination_port": "500", "staticnatport": "1", "description": "Auto created rule for ISAKMP"}
    for index, (name, wan, source) in enumerate(places):
        rule = SOURCE_NAT.blank | {"interface": wan, "source_net": source, "target": f"{wan}ip"}
        del rule["endpoint-independent"]
        for row in (
            rule | isakmp | {"uuid": f"automatic_isakmp_{name}", "sequence": str(2 * index + 1)},
            rule | {"description": "Auto created rule", "uuid": f"automatic_{name}", "sequence": str(2 * index + 2)},
        ):
            yield {**row, **search.order(500_000, row), "is_automatic": True}
