"""The API user that `init` makes for a cluster, and its keys. Only an administrator's key may ask for any of this."""

from __future__ import annotations

from collections.abc import Collection
from hashlib import sha256
from urllib.parse import quote

from ..kinds.endpoint import Row, section, text
from ..kinds.host_override import HostOverride
from ..kinds.registry import AUTO_PRIVILEGES
from ..model.addresses import AddressSet
from ..model.errors import SetupError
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
_ADDING = "\nopnsense-lb init is adding a key to these:"


class Account(Record):
    """Its description is the cluster's mark and then its addresses, from which the next cluster keeps away."""

    uuid: str
    name: str
    owner: Owner | None  # None: `init` did not make it
    addresses: AddressSet
    privilege_ids: frozenset[str]
    comment: str
    keys: dict[str, str]  # the id of each key

    @property
    def is_adding_a_key(self) -> bool:
        return _ADDING in f"\n{self.comment}"

    def unfinished_keys(self) -> list[str]:
        """Those that came after `begin_key`, if no `end_key` followed."""
        earlier = self.comment.rpartition(_ADDING.strip())[2].split()
        return [key for key in self.keys if self.is_adding_a_key and _digest(key) not in earlier]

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
    """A key has no label, so the user's comment first notes the earlier ones. A lost answer can then be undone."""
    _set(client, account, comment=" ".join([_own_comment(account) + _ADDING, *map(_digest, account.keys)]).strip())
    answer = _write(client, f"add_api_key/{account.name}", {}, "ok")
    return text(answer, "key"), text(answer, "secret")


def end_key(client: Client, account: Account) -> None:
    _set(client, account, comment=_own_comment(account))


def delete_key(client: Client, account: Account, key: str) -> None:
    _write(client, f"del_api_key/{quote(account.keys[key], safe='=')}", {}, "deleted")


def _own_comment(account: Account) -> str:
    return f"\n{account.comment}".partition(_ADDING)[0].strip()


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
