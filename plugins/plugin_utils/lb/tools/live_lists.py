"""Save what pf's live tables hold. A reload or a reboot puts each table back to its saved list."""

from __future__ import annotations

from contextlib import closing

from ..kinds.alias import Alias, live_tables
from ..kinds.port_forward import PortForward
from ..kube.lock import Lock
from ..model.addresses import in_order, parse_network
from ..model.errors import SetupError, error_of
from ..model.ownership import Owner
from ..model.records import replace
from ..opnsense.access import Access
from ..opnsense.apply import apply
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..opnsense.pf import read_tables
from ..opnsense.read import Listing, split_by_owner
from ..plan.types import Change, Plan


def save_live_lists(access: Access, lock: Lock, owner: Owner) -> None:
    """The caller holds the lock. No table changes, and none of the pools' settings is needed."""
    with closing(Client(access, Deadline(lock.seconds / 2, lock.keep))) as client:
        firewall = split_by_owner(Listing({Alias.kind: client.search(Alias), PortForward.kind: []}, {}), owner)
        lists = {group.name: firewall.find(Alias, group.nests) for group in live_tables(firewall)}
        tables, why = read_tables(client, list(lists))
        if why:
            raise SetupError(f"pf's live tables cannot be read. {why}")
        changes = []
        for table in tables:
            saved, members = lists[table.name], in_order(filter(None, map(parse_network, table.entries)))
            if saved and not saved.altered and members and members != saved.members:
                changes.append(Change("update", replace(saved, members=members), "its live table is ahead"))
        if not changes:
            return
        written = apply(client, Plan(owner, changes=tuple(changes)))
    if written.failure:
        raise error_of(written.failure)
    if written.refused:
        raise SetupError(f"The firewall refused a list of backends: {written.refused[0].message}")
