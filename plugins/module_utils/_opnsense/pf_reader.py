"""Read what a plan needs of pf. What cannot be read is a Warning, since the saved configuration works without it."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from .._core.config.settings import Settings
from .._core.failures import PassError
from .._core.model.ownership import Owner
from .._core.model.pf import PfView
from .._core.resources.firewall import Firewall
from .._core.resources.port_forward import PortForward
from .client import Client
from .live_tables import read_tables
from .loaded_rules import read_loaded_rules, unloaded_forwards


def read_pf(client: Client, settings: Settings, owner: Owner, firewall: Firewall) -> PfView:
    names = [] if settings.teardown else [each.name for each in firewall.groups if settings.serves(each.service)]
    if not (names or settings.live_tables or settings.clear_states or settings.verify):
        return PfView()
    view = PfView(is_old=not client.is_recent)
    with ThreadPoolExecutor(1) as pool:
        rules = pool.submit(read_loaded_rules, client) if settings.verify and not settings.teardown else None
        if names:
            tables, why = read_tables(client, names)
            view = replace(view, tables=tables, tables_error=why)
        elif settings.live_tables and not settings.teardown:
            # Only to learn whether the key may, before any alias is turned into a group.
            view = replace(view, tables_error=read_tables(client, [owner.alias_name("nodes", 4)])[1])
        if not rules:
            return view
        try:
            unloaded = unloaded_forwards(firewall.of(PortForward), rules.result())
        except PassError as error:
            return replace(view, rules_error=str(error))
    return replace(view, unloaded=tuple(sorted(each.uuid for each in unloaded)))
