"""The API user that `init` makes for a cluster, and its keys. Only an administrator's key may ask for any of this."""

from __future__ import annotations

import re
from collections.abc import Collection
from hashlib import sha256
from secrets import token_hex
from urllib.parse import quote

from ..kinds.endpoint import Row, rows_in, section, text
from ..kinds.host_override import HostOverride
from ..kinds.registry import AUTO_PRIVILEGES
from ..model.addresses import AddressSet
from ..model.errors import SetupError, listed
from ..model.ownership import Owner, parse_mark
from ..model.records import Record
from .client import Client, NotGrantedError
from .endpoints import ARP_TABLE, NDP_TABLE, SURVEY_PRIVILEGES

ALWAYS_NEEDED = {
    "Firewall: NAT: Destination NAT": "page-firewall-nat-portforward-edit",
    "Firewall: Alias: Edit": "page-firewall-alias-edit",
    "Interfaces: Virtual IPs: Settings": "page-firewall-virtualipaddress-edit",
    "Status: Interfaces": "page-status-interfaces",
}
PRIVILEGE_IDS = {
    **ALWAYS_NEEDED,
    AUTO_PRIVILEGES["hairpin"]: "page-filter-snat-api",
    AUTO_PRIVILEGES["live_tables"]: "page-diagnostics-tables",
    AUTO_PRIVILEGES["clear_states"]: "page-diagnostics-showstates",
    AUTO_PRIVILEGES["verify"]: "page-diagnostics-pf-info",
    AUTO_PRIVILEGES["ha_sync"]: "page-status-habackup",
    HostOverride.api.privilege: "page-services-unbound",
    SURVEY_PRIVILEGES[ARP_TABLE]: "page-diagnostics-arptable",
    SURVEY_PRIVILEGES[NDP_TABLE]: "page-diagnostics-ndptable",
}

_USERS = "auth/user"
_MOST_RANGES = 6  # A description holds 255 characters.
_HISTORY = "core/backup/backups/this"
_ADDING = "opnsense-lb init is adding a key:"
_NOTE = re.compile(rf"^{_ADDING}(.*)\n?", re.MULTILINE)


class Account(Record):
    """Its description is the cluster's mark and then its addresses, from which the next cluster keeps away."""

    uuid: str
    name: str
    owner: Owner | None  # None: `init` did not make it
    addresses: AddressSet
    privilege_ids: frozenset[str]
    comment: str
    keys: dict[str, str]  # the id of each key, the oldest first

    @property
    def note(self) -> list[str]:
        """From `begin_key` until `end_key`: the tag of the request, and then a digest of each earlier key."""
        return "".join(_NOTE.findall(self.comment)).split()

    def lacks(self, privileges: Collection[str]) -> list[str]:
        return [name for name in privileges if PRIVILEGE_IDS[name] not in self.privilege_ids]


def user_name(cluster_id: str) -> str:
    return f"opnsense-lb-{cluster_id}"


def read_accounts(client: Client) -> dict[str, Account] | None:
    """By name. None if the key may not manage users."""
    try:
        users = client.with_retries(lambda: client.rows(f"{_USERS}/search"))
    except NotGrantedError:
        return None
    keys = client.with_retries(lambda: client.rows(f"{_USERS}/search_api_key"))
    return {text(row, "name"): _account(row, keys) for row in users}


def _account(row: Row, keys: list[Row]) -> Account:
    name, (first, *ranges) = text(row, "name"), text(row, "descr").split(" ")
    mark = parse_mark(first)
    return Account(
        uuid=text(row, "uuid"),
        name=name,
        owner=Owner(mark.name, mark.id) if mark and name == user_name(mark.id) else None,
        addresses=AddressSet.parse(ranges),
        privilege_ids=frozenset(text(row, "priv").split(",")) - {""},
        comment=text(row, "comment"),
        keys={text(key, "key"): text(key, "id") for key in keys if text(key, "username") == name},
    )


def add_user(client: Client, owner: Owner, addresses: AddressSet, privileges: Collection[str]) -> None:
    user = {
        "name": user_name(owner.id),
        "descr": " ".join([owner.mark(), *addresses.family(4).entries()[:_MOST_RANGES]]),
        "scrambled_password": "1",
        "priv": ",".join(PRIVILEGE_IDS[name] for name in privileges),
    }
    _write(client, "add", {"user": user}, "saved")


def grant(client: Client, account: Account, privileges: Collection[str]) -> None:
    """What the administrator has granted besides stays."""
    ids = account.privilege_ids | {PRIVILEGE_IDS[name] for name in privileges}
    _set(client, account, priv=",".join(sorted(ids)))


def begin_key(client: Client, account: Account) -> tuple[str, str]:
    """A key has no label. But the firewall's history keeps the URL of each change, so the request carries a tag."""
    tag = token_hex(6)
    note = " ".join([_ADDING, tag, *map(_digest, account.keys)])
    _set(client, account, comment=f"{_own_comment(account)}\n{note}".strip())
    answer = _write(client, f"add_api_key/{account.name}?init={tag}", {}, "ok")
    return text(answer, "key"), text(answer, "secret")


def end_key(client: Client, account: Account) -> None:
    _set(client, account, comment=_own_comment(account))


def lost_key(client: Client, account: Account, saved: str) -> str:
    """The key that an interrupted run made, unless it is the saved one. Someone else may have made others since."""
    later = [key for key in account.keys if account.note and _digest(key) not in account.note]
    if not (unknown := [f"{key[:8]}..." for key in later if key != saved]):
        return ""
    is_ours = [f"?init={account.note[0]}" in change for change in _additions(client, account)]
    if len(is_ours) >= len(later):
        if not any(is_ours):
            return ""
        if is_ours[len(later) - 1]:  # Each addition since then accounts for one key, so the oldest is ours.
            return "" if later[0] == saved else later[0]
    raise SetupError(
        f"An interrupted init may have left the user {account.name} a key that nobody has. The firewall's history "
        f"does not show who made {listed(unknown)}, so nothing was deleted. Under System: Access: Users, delete "
        f'such a key if you did not make it. If you did, take the line "{_ADDING} ..." out of the comment of that '
        "user. Then run init again."
    )


def _additions(client: Client, account: Account) -> list[str]:
    """The changes that gave the user a key, the latest first. The history holds 100 changes by default."""
    try:
        changes = rows_in(client.with_retries(lambda: client.call(_HISTORY)), "items")
    except SetupError:
        return []
    adds_a_key = re.compile(rf"/add_?api_?key/{account.name}\b", re.IGNORECASE)
    return [said for change in changes if adds_a_key.search(said := text(change, "description"))]


def delete_key(client: Client, account: Account, key: str) -> None:
    _write(client, f"del_api_key/{quote(account.keys[key], safe='=')}", {}, "deleted")


def _own_comment(account: Account) -> str:
    return _NOTE.sub("", account.comment).strip()


def _digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()[:12]


def _set(client: Client, account: Account, **fields: str) -> None:
    _write(client, f"set/{account.uuid}", {"user": {"name": account.name, **fields}}, "saved")


def _write(client: Client, command: str, body: Row, expected: str) -> Row:
    """Never repeated, since a request whose answer is lost may have had its effect."""
    answer = client.call(f"{_USERS}/{command}", body)
    if answer.get("result") != expected:
        said = "; ".join(map(str, section(answer, "validations").values())) or "it gives no reason"
        raise SetupError(
            f"The firewall refuses {_USERS}/{command.partition('/')[0]}: {said}. "
            "Check System: Access: Users, and run init again."
        )
    return answer
