"""The endpoints that save. Each saves once or not at all."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import count, repeat
from typing import Any
from uuid import uuid4

from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import (
    ALIAS,
    RULE,
    RULE_NETWORKS,
    RULE_PORTS,
    SOURCE_NAT,
    VIP,
    Model,
    RefusedError,
    Row,
    Table,
)
from opnsense_lab.simulator.firewall import Firewall
from opnsense_lab.simulator.validation import Validator

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def set_many(model: Model, call: Call) -> Answer:
    """A key that is a stored uuid updates that row. Any other makes a row, under a uuid of the firewall's choosing."""
    if not call.is_post:
        return {"result": "failed"}
    stored, blanks = call.firewall.saved.table(model), blank_rows(model, call)
    rows: Table = {}
    for key, sent in section(call.body, *model.root).items():
        if key in stored:
            rows[key] = model.merged(stored[key], sent)
        else:
            rows[str(uuid4())] = model.merged(next(blanks), sent)
    return _save(model, call, rows, ".".join([*model.root, "{uuid}", "{field}"]), checks_all=True)


def add(model: Model, call: Call) -> Answer:
    if not call.is_post or model.name not in call.body:
        return {"result": "failed"}
    uuid, row = str(uuid4()), model.merged(next(blank_rows(model, call)), call.body[model.name])
    answer = _save(model, call, {uuid: row}, model.name + ".{field}")
    return answer if "validations" in answer else answer | {"uuid": uuid}


def add_vip(call: Call) -> Answer:
    """The form has one field, `network`, where the row has `subnet` and `subnet_bits`."""
    vip = call.body.get("vip")
    if isinstance(vip, dict) and vip.get("network"):
        vip["subnet"], _, vip["subnet_bits"] = str(vip["network"]).partition("/")
    answer = add(VIP, call)
    if "vip.subnet" in answer.get("validations", {}):
        answer["validations"]["vip.network"] = [answer["validations"].pop("vip.subnet")]
    return answer


def set_one(model: Model, call: Call) -> Answer:
    """Unlike `set`, it makes a row of an unknown uuid under that very uuid."""
    if not call.is_post or model.name not in call.body or not _UUID.fullmatch(call.argument):
        return {"result": "failed"}
    row = call.firewall.saved.table(model).get(call.argument) or next(blank_rows(model, call))
    return _save(model, call, {call.argument: model.merged(row, call.body[model.name])}, model.name + ".{field}")


def delete(model: Model, call: Call) -> Answer:
    """Delete every known uuid of a list, and report on the last one only."""
    if not call.is_post or not call.argument:
        return {"result": "failed"}
    firewall, stored = call.firewall, call.firewall.saved.table(model)
    uuids = call.argument.split(",") if firewall.release.deletes_lists else [call.argument]
    doomed = {uuid: stored[uuid] for uuid in uuids if uuid in stored}
    is_checked = len(uuids) == 1 or firewall.release.checks_deleted_lists
    if is_checked:
        _refuse_if_in_use(model, doomed, firewall)
    if doomed:
        firewall.begin_save(call.user)
    for uuid in doomed:
        del stored[uuid]
    if uuids[-1] not in doomed or uuids[-1] in uuids[:-1]:
        return {"result": "not found"}
    if model is VIP and is_checked:
        firewall.network.to_remove.update(vip["subnet"] for vip in doomed.values())
    return {"result": "deleted"}


def section(body: Any, *root: str) -> dict[str, Any]:
    """Find the rows in the body of a `set`. Under a misspelt root there are none, and that is no error."""
    for key in root:
        body = body.get(key) if isinstance(body, dict) else None
    if isinstance(body, list):
        return {str(index): row for index, row in enumerate(body)}
    return body if isinstance(body, dict) else {}


def blank_rows(model: Model, call: Call) -> Iterator[Row]:
    if "sequence" not in model.blank:
        return repeat(model.blank)
    blank = model.blank
    if model is SOURCE_NAT and call.firewall.release.source_nat_needs_target:
        blank = blank | {"target": "wanip"}
    return (blank | {"sequence": str(each)} for each in count(call.firewall.saved.highest_sequence(model) + 100, 100))


def problems(model: Model, call: Call, rows: Table, *, checks_all: bool = False) -> list[tuple[str, str, str]]:
    """What keeps the rows from being saved: each time a uuid, a field and a message."""
    stored = call.firewall.saved.table(model)
    changed = {uuid: row for uuid, row in rows.items() if row != stored.get(uuid)}
    validator = Validator(call.firewall, model, changed)
    found = [(uuid, *each) for uuid, row in changed.items() for each in validator.problems(row, stored.get(uuid))]
    if model is RULE:
        checked = stored | rows if checks_all else rows
        found += [(uuid, *each) for uuid, row in checked.items() for each in validator.inconsistencies(row)]
    return found


def _save(model: Model, call: Call, rows: Table, key_format: str, *, checks_all: bool = False) -> Answer:
    messages: dict[str, list[str]] = {}
    for uuid, field, message in problems(model, call, rows, checks_all=checks_all):
        messages.setdefault(key_format.format(uuid=uuid, field=field), []).append(message)
    if messages:
        # One message is text, and several are a list.
        validations = {key: texts[0] if len(texts) == 1 else texts for key, texts in messages.items()}
        return {"result": "failed", "validations": validations}
    call.firewall.begin_save(call.user)
    call.firewall.saved.table(model).update(rows)
    return {"result": "saved"}


def _refuse_if_in_use(model: Model, doomed: Table, firewall: Firewall) -> None:
    if model not in (VIP, ALIAS):
        return
    saved = firewall.saved
    users = {
        rule[name]: f"rule {rule['descr']!r}" for rule in saved.rules.values() for name in RULE_NETWORKS + RULE_PORTS
    }
    if model is ALIAS:
        names = ("source_net", "source_port", "destination_net", "destination_port")
        users |= {rule[name]: f"rule {rule['description']!r}" for rule in saved.source_nat.values() for name in names}
        users |= {name: "a filter rule" for rule in firewall.filter_rules for name in (rule.source, rule.destination)}
        users |= {
            entry: f"alias {each['name']}" for each in saved.aliases.values() for entry in each["content"].split()
        }
    riders = {vip["vhid"] for vip in saved.vips.values() if vip["mode"] == "ipalias"}
    for row in doomed.values():
        name = row["subnet" if model is VIP else "name"]
        if name in users:
            raise RefusedError("In use", f"{name} cannot be deleted: {users[name]} names it")
        if model is VIP and row["mode"] == "carp" and row["vhid"] in riders:
            raise RefusedError("In use", f"{name} cannot be deleted: an IP alias has its VHID")
