"""The outbound NAT mode: which rules the mode hybrid would wake, and the switch to it."""

from __future__ import annotations

import csv
import io
from functools import partial

from ..kinds.source_nat import SourceNat
from ..model.errors import PassError, SetupError, quoted
from ..model.ownership import parse_mark
from .client import Client

# The search hides these rules in the mode automatic. Only the exports show them.
_EXPORTS = (f"{SourceNat.api.controller}/download_rules", "firewall/migration/download_outbound")


def read_dormant_rules(client: Client) -> list[str] | None:
    """None if that cannot be known."""
    try:
        exports = [client.with_retries(partial(client.download, path)) for path in _EXPORTS]
        tables = [csv.DictReader(io.StringIO(export), delimiter=";", restval="") for export in exports]
        if any(table.fieldnames and "interface" not in table.fieldnames for table in tables):
            return None
        return [
            f"{quoted(row.get('description') or 'no description')} on {row['interface']}, "
            f"from {row.get('source_net') or 'any'} to {row.get('destination_net') or 'any'}"
            for table in tables
            for row in table
            if row.get("enabled") != "0" and not parse_mark(row.get("description", ""))
        ]
    except (PassError, csv.Error):
        return None


def switch_to_hybrid(client: Client) -> None:
    answer = client.call(f"{SourceNat.api.controller}/set", {"filter": {"general": {"snat_mode": "hybrid"}}})
    if answer.get("result") != "saved":
        raise SetupError("The firewall refuses the mode Hybrid. Set it under Firewall: NAT: Source NAT.")
    client.apply(SourceNat.api)
