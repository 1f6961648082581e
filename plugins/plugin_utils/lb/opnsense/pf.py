"""Read what pf holds apart from the saved configuration: our live tables, and the loaded forwards with their counters.

What cannot be read here is a Warning, since the saved configuration works without it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from ..kinds.alias import Alias
from ..kinds.endpoint import Row, number, section, text
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.errors import OutageError, PassError
from ..model.ownership import Owner
from ..model.pf import PfTable, PfView
from ..model.records import replace
from ..outside import outside
from ..settings.table import Settings
from .client import Client, NotGrantedError
from .endpoints import LIVE_TABLES, LOAD_ERROR_PRIVILEGES, LOADED_RULES, SYSTEM_STATUS
from .loaded import compare_loaded
from .read import Listing

AT_ONCE = 4  # Each request starts a process on the firewall.
_CLOCK_SKEW = 120


def read_table(client: Client, name: str) -> tuple[str, ...]:
    """A table that does not exist looks empty."""
    return tuple(sorted(text(row, "ip") for row in client.rows(f"{LIVE_TABLES}/list/{name}")))


def read_tables(client: Client, names: Sequence[str]) -> tuple[tuple[PfTable, ...], str]:
    """Return those that were read before the first that could not be, and why that was."""
    tables = []
    with outside.threads(AT_ONCE) as pool:
        failures: list[str] = []

        def read(name: str) -> None:
            try:
                if not failures:
                    tables.append(PfTable(name, client.with_retries(partial(read_table, client, name))))
            except PassError as error:
                failures.append(str(error))

        list(pool.map(read, names))
    return tuple(sorted(tables, key=lambda table: table.name)), min(failures, default="")


def read_loaded_rules(client: Client) -> Row:
    rules = client.with_retries(partial(client.call, LOADED_RULES)).get("rules")
    loaded = rules.get("nat rules") if isinstance(rules, dict) else None
    # PHP writes an empty mapping as a list.
    if loaded != [] and not isinstance(loaded, dict):
        raise OutageError(f"The firewall's answer to {LOADED_RULES} lists no rules. Check its log.")
    return {line: section(loaded, line) for line in loaded}


def read_load_error(client: Client, since: int) -> str:
    """As a sentence, or "". The firewall shows an error until someone dismisses it, so an older one is left out."""
    try:
        subsystems = client.call(SYSTEM_STATUS).get("subsystems")
    except NotGrantedError:
        return f"The firewall's own error is shown here if the API user has {LOAD_ERROR_PRIVILEGES}."
    except PassError:
        return ""
    status = subsystems.get("firewall") if isinstance(subsystems, dict) else None
    if not isinstance(status, dict) or number(status, "timestamp") < since - _CLOCK_SKEW:
        return ""
    return f'The firewall says "{" ".join(text(status, "message").split())[:300]}".'


def read_pf(client: Client, settings: Settings, owner: Owner, listing: Listing) -> Callable[[Firewall], PfView]:
    """The site may be read meanwhile, so what depends on it is left to the function that this returns."""
    aliases = (own for row in listing.rows[Alias.kind] if (own := Alias.from_row(row, owner)))
    names = [] if settings.teardown else [own.name for own in aliases if own.nests and settings.serves(own.service)]
    if not (names or settings.live_tables or settings.clear_states or settings.verify):
        return lambda _: PfView()
    view = PfView(is_old=not client.is_recent)
    with outside.threads(1) as pool:
        rules = pool.submit(read_loaded_rules, client) if settings.verify else None
        if names:
            tables, why = read_tables(client, names)
            view = replace(view, tables=tables, tables_error=why)
        elif settings.live_tables and not settings.teardown:
            # This only shows whether the key may read tables, before any alias is turned into a group.
            view = replace(view, tables_error=read_tables(client, [owner.alias_name("nodes", 4)])[1])

    def on(firewall: Firewall) -> PfView:
        if not rules:
            return view
        try:
            found = compare_loaded(rules.result(), listing.rows[PortForward.kind], owner, firewall)
        except PassError as error:
            return replace(view, rules_error=str(error))
        unloaded = tuple(sorted(forward.uuid for forward in found.unloaded))
        return replace(view, unloaded=unloaded, counters=found.counters, leftovers=found.leftovers)

    return on
