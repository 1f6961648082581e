"""The endpoints of users, groups, privileges and keys. A change holds for a user's keys at once."""

from __future__ import annotations

import base64
import re
import secrets
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from urllib.parse import unquote
from uuid import uuid4

from opnsense_lab.simulator import search
from opnsense_lab.simulator.access import READ_ONLY_ID, URL_PREFIXES, User, privilege_names
from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import RefusedError, Row, as_text, blank_fields
from opnsense_lab.simulator.firewall import Firewall

_BLANK = {
    "user": blank_fields("name descr email comment priv") | {"disabled": "0", "scope": "user"},
    "group": blank_fields("name description priv member source_networks") | {"scope": "user"},
}
_NUMBER = {"user": "uid", "group": "gid"}


def _search(kind: str, call: Call) -> Answer:
    firewall = call.firewall
    rows = [{"uuid": uuid, **row} for uuid, row in firewall.accounts[kind].items()]
    for row in rows if kind == "user" else ():
        row["group_memberships"] = ",".join(group["gid"] for group in _groups_of(firewall, row))
        row["is_admin"] = as_text("page-all" in _listed(row["priv"]) + _through_groups(firewall, row))
    return search.among(call, rows)


def _get(kind: str, call: Call) -> Answer:
    firewall = call.firewall
    row = firewall.accounts[kind].get(call.argument) if call.argument else _BLANK[kind]
    if row is None:
        return {}
    form: Answer = row | {"priv": search.choices(privilege_names(firewall.release), _listed(row["priv"]))}
    if kind == "group":
        form["member"] = search.choices(_names(firewall, "user"), _listed(row["member"]))
    else:
        chosen = [group["gid"] for group in _groups_of(firewall, row)]
        form["group_memberships"] = search.choices(_names(firewall, "group"), chosen)
    return {kind: form}


def _add(kind: str, call: Call) -> Answer:
    number = max([1999, *map(int, _names(call.firewall, kind))]) + 1
    uuid = str(uuid4())
    answer = _save(kind, call, uuid, _BLANK[kind] | {_NUMBER[kind]: str(number)})
    return answer | {"uuid": uuid} if answer["result"] == "saved" else answer


def _set(kind: str, call: Call) -> Answer:
    row = call.firewall.accounts[kind].get(call.argument)
    return _save(kind, call, call.argument, row) if row else {"result": "failed"}


def _save(kind: str, call: Call, uuid: str, old: Row) -> Answer:
    firewall, sent = call.firewall, call.body.get(kind)
    if not call.is_post or not isinstance(sent, dict):
        return {"result": "failed"}
    row = old | {name: as_text(sent[name]) for name in _BLANK[kind] if name in sent and name != "scope"}
    if problems := {f"{kind}.{name}": text for name, text in _problems(kind, firewall, uuid, row, sent)}:
        return {"result": "failed", "validations": problems}
    firewall.begin_save(call.user)
    firewall.accounts[kind][uuid] = row
    if kind == "user" and "group_memberships" in sent:
        for group in firewall.accounts["group"].values():
            others = [uid for uid in _listed(group["member"]) if uid != row["uid"]]
            is_member = group["gid"] in _listed(str(sent["group_memberships"]))
            group["member"] = ",".join(others + [row["uid"]] * is_member)
    _update_keys(firewall)
    return {"result": "saved"}


def _problems(kind: str, firewall: Firewall, uuid: str, row: Row, sent: Answer) -> Iterator[tuple[str, str]]:
    stored = firewall.accounts[kind]
    if not re.fullmatch(r"[A-Za-z0-9._@-]{1,32}", row["name"]):
        yield "name", "A name is up to 32 letters, digits, dots, dashes and underscores."
    if any(other["name"] == row["name"] for key, other in stored.items() if key != uuid):
        yield "name", f"Another {kind} has this name."
    has_password = uuid in stored or sent.get("password") or as_text(sent.get("scrambled_password")) == "1"
    if kind == "user" and not has_password:
        yield "password", "A password is needed."
    for name, options in (
        ("priv", privilege_names(firewall.release)),
        ("member", _names(firewall, "user")),
        ("group_memberships", _names(firewall, "group")),
    ):
        if unknown := [each for each in _listed(str(sent.get(name, ""))) if each not in options]:
            yield name, f"{unknown[0]!r} is not one of the options."


def _delete(kind: str, call: Call) -> Answer:
    firewall = call.firewall
    row = firewall.accounts[kind].get(call.argument)
    if not call.is_post or row is None:
        return {"result": "not found" if call.is_post else "failed"}
    if row["scope"] == "system" or call.argument == call.user.account:
        raise RefusedError("Usermanager", f"The {kind} {row['name']} cannot be deleted")
    firewall.begin_save(call.user)
    del firewall.accounts[kind][call.argument]
    for group in firewall.accounts["group"].values():
        group["member"] = ",".join(uid for uid in _listed(group["member"]) if uid != row.get("uid"))
    _update_keys(firewall)
    return {"result": "deleted"}


def _add_key(call: Call) -> Answer:
    firewall, name = call.firewall, unquote(call.argument)
    account = next((uuid for uuid, user in firewall.accounts["user"].items() if user["name"] == name), None)
    if not call.is_post or account is None:
        return {"result": "failed"}
    firewall.begin_save(call.user)
    key, secret = (base64.b64encode(secrets.token_bytes(60)).decode() for _ in range(2))
    firewall.users[key] = User(key, secret, frozenset(), account=account)
    _update_keys(firewall)
    return {"result": "ok", "hostname": firewall.name, "key": key, "secret": secret}


def _search_keys(call: Call) -> Answer:
    accounts, keys = call.firewall.accounts["user"], [each for each in call.firewall.users.values() if each.account]
    rows = [{"username": accounts[each.account]["name"], "key": each.key, "id": _id(each.key)} for each in keys]
    return search.among_records(call, rows)


def _delete_key(call: Call) -> Answer:
    key = next((key for key in call.firewall.users if _id(key) == unquote(call.argument)), None)
    if not call.is_post or key is None:
        return {"result": "not found" if call.is_post else "failed"}
    call.firewall.begin_save(call.user)
    del call.firewall.users[key]
    return {"result": "deleted"}


def _search_privileges(call: Call) -> Answer:
    rows: list[Answer] = []
    for key, name in privilege_names(call.firewall.release).items():
        prefixes = URL_PREFIXES.get(name, ())
        patterns = [f"{each[1:]}*" for each in ([prefixes] if isinstance(prefixes, str) else prefixes)]
        holders = {
            f"{kind}s": [row["name"] for row in table.values() if key in _listed(row["priv"])]
            for kind, table in call.firewall.accounts.items()
        }
        rows.append({"id": key, "name": name, "match": "\n".join(patterns), **holders})
    return search.among_records(call, rows)


def _update_keys(firewall: Firewall) -> None:
    names = privilege_names(firewall.release)
    for key, user in list(firewall.users.items()):
        if account := firewall.accounts["user"].get(user.account):
            own, shared = _listed(account["priv"]), _through_groups(firewall, account)
            firewall.users[key] = replace(
                user,
                privileges=frozenset(names[each] for each in own + shared if names.get(each) in URL_PREFIXES),
                read_only=READ_ONLY_ID in own + shared,
                through_group=READ_ONLY_ID in shared,
                disabled=account["disabled"] == "1",
            )
        elif user.account:
            del firewall.users[key]


def _groups_of(firewall: Firewall, user: Row) -> list[Row]:
    return [group for group in firewall.accounts["group"].values() if user.get("uid") in _listed(group["member"])]


def _through_groups(firewall: Firewall, user: Row) -> list[str]:
    return [each for group in _groups_of(firewall, user) for each in _listed(group["priv"])]


def _names(firewall: Firewall, kind: str) -> Row:
    return {row[_NUMBER[kind]]: row["name"] for row in firewall.accounts[kind].values()}


def _listed(text: str) -> list[str]:
    return [each for each in text.split(",") if each]


def _id(key: str) -> str:
    return base64.b64encode(key.encode()).decode()


ENDPOINTS: dict[str, Callable[[Call], Answer]] = {
    **{
        f"auth/{kind}/{verb}": partial(action, kind)
        for kind in _BLANK
        for verb, action in {"search": _search, "get": _get, "add": _add, "set": _set, "del": _delete}.items()
    },
    "auth/user/add_api_key": _add_key,
    "auth/user/search_api_key": _search_keys,
    "auth/user/del_api_key": _delete_key,
    "auth/priv/search": _search_privileges,
}
