"""The endpoints that edit a table in pf. None reloads the filter, and only a host or network alias is saved too."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

from opnsense_lab.simulator import syntax
from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import Row
from opnsense_lab.simulator.search import built_in_aliases
from opnsense_lab.simulator.tables import as_pf_spells

_SAVED_TYPES = ("host", "network")


def add(call: Call) -> Answer:
    if not call.is_post or "address" not in call.body:
        return {"status": "failed"}
    address = str(call.body["address"])
    with _editing(call):
        if re.search(r"[^0-9a-f:./_]", address):
            return {"status": "not_an_address"}
        alias = _alias(call)
        if alias is None:
            return {"status": "failed", "status_msg": f"nonexistent alias {call.argument}"}
        if alias["type"] in _SAVED_TYPES:
            entry, entries = _with_prefix(address) if alias["type"] == "network" else address, alias["content"].split()
            # OPNsense takes "found at the first place" for "not found".
            if entry not in entries or entry == entries[0]:
                _save(call, alias, [*entries, entry])
        if syntax.is_address(address) or syntax.is_subnet(address):
            call.firewall.tables.live.setdefault(call.argument, set()).add(as_pf_spells(address))
    return {"status": "done"}


def delete(call: Call) -> Answer:
    """The address is compared as text with pf's listing, and the answer is the same whether or not it was there."""
    if not call.is_post or "address" not in call.body:
        return {"status": "failed"}
    address = str(call.body["address"])
    with _editing(call):
        alias = _alias(call)
        if alias and alias["type"] in _SAVED_TYPES:
            entries = alias["content"].split()
            if found := {address, _with_prefix(address)}.intersection(entries):
                for entry in found:
                    entries.remove(entry)
                _save(call, alias, entries)
        call.firewall.tables.live.get(call.argument, set()).discard(address.strip())
    return {"status": "done"}


def flush(call: Call) -> Answer:
    if not call.is_post:
        return {"status": "failed"}
    with _editing(call):
        call.firewall.tables.live.get(call.argument, set()).clear()
    return {"status": "done"}


@contextmanager
def _editing(call: Call) -> Iterator[None]:
    with call.firewall.lock:
        if call.firewall.release.read_only_covers_tables:
            call.firewall.refuse_read_only(call.user)
        before = call.firewall.saves
        yield
        saves = call.firewall.saves - before
    call.firewall.finish_saves(saves)
    call.firewall.announce_apply()


def _alias(call: Call) -> Row | None:
    aliases = built_in_aliases(call.firewall) | call.firewall.saved.aliases
    return next((alias for alias in aliases.values() if alias["name"] == call.argument), None)


def _save(call: Call, alias: Row, entries: list[str]) -> None:
    """Tables that nest the alias follow at the next refresh."""
    call.firewall.saves += 1
    alias["content"] = "\n".join(entries)
    call.firewall.tables.define(call.firewall.saved.aliases)


def _with_prefix(address: str) -> str:
    return address if "/" in address else f"{address}/{128 if ':' in address else 32}"
