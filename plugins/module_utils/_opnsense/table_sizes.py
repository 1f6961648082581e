"""Whether the aliases fit in pf's tables. It is the one cause of an unloadable alias that shows without a reload."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.diagnosis.findings import Finding
from .._core.messages import quoted
from .client import Client
from .endpoints import TABLE_SIZES
from .rows import number

_NAMED = 3


def review_table_sizes(client: Client) -> Iterator[Finding]:
    answer = client.patiently(lambda: client.call(TABLE_SIZES))
    needed, limit = number(answer, "used"), number(answer, "size")
    if needed > limit:
        sizes = {name: number(each, "count") for name, each in dict(answer.get("details") or {}).items()}
        largest = sorted(filter(sizes.get, sizes), key=lambda name: (-sizes[name], name))[:_NAMED]
        yield Finding(
            "warning",
            "firewall",
            f"Its aliases have {needed} entries and its tables hold {limit}, so some alias cannot be loaded. "
            f"Largest: {', '.join(f'{quoted(name)} ({sizes[name]})' for name in largest)}. "
            'Shrink one, or raise "Firewall Maximum Table Entries" under Firewall: Settings: Advanced.',
        )
