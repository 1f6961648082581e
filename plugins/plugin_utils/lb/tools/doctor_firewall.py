"""The doctor's view of the firewall as a whole: its filter, the size of its tables, and who else marks it."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..kinds.endpoint import number
from ..kinds.firewall import Firewall
from ..model.cluster import Cluster
from ..model.errors import PassError, quoted
from ..model.ownership import selftest_owner
from ..model.site import Site
from ..opnsense.client import Client
from ..opnsense.endpoints import TABLE_SIZES
from ..opnsense.surroundings import read_diverting_gateway
from ..plan.scope import refuse_other_owners
from ..settings.table import Settings
from .output import Finding

# How the description of what opnsense-lb-controller made starts.
FORMER_MARK = "opnsense-lb-controller "

_MOST_TABLES = 3


def review_gateway_rules(client: Client, site: Site, homes: Collection[str]) -> Iterator[Finding]:
    for home in homes:
        if not site.is_outside(home) and (gateway := read_diverting_gateway(client, site, home)):
            message = (
                f"A pass rule on {home} names the gateway {quoted(gateway)}, so it sends clients on {home} there, and "
                f"not to the nodes. Under Firewall: Rules, put a pass rule with no gateway before it, "
                f"to the {home} network."
            )
            yield Finding("warning", "filter", message)


def private_clients_blocked(site: Site, interfaces: Collection[str]) -> Iterator[str]:
    """That is the factory's setting, and right for most. It only misleads a test."""
    if blocking := sorted(name for name in interfaces if site[name].blocks_private):
        yield (
            f'"Block private networks" is on for {", ".join(blocking)}, so a test client there with a private address '
            "gets no answer. Test from a public address, or untick that under Interfaces."
        )


def review_table_sizes(client: Client) -> list[Finding]:
    """Full tables are the one cause of an unloadable alias that shows without a reload."""
    answer = client.with_retries(lambda: client.call(TABLE_SIZES))
    needed, limit = number(answer, "used"), number(answer, "size")
    if needed <= limit:
        return []
    sizes = {name: number(table, "count") for name, table in dict(answer.get("details") or {}).items()}
    largest = sorted(filter(sizes.get, sizes), key=lambda name: (-sizes[name], name))[:_MOST_TABLES]
    message = (
        f"Its aliases have {needed} entries and its tables hold {limit}, so some alias cannot be loaded. "
        f"Largest: {', '.join(f'{quoted(name)} ({sizes[name]})' for name in largest)}. "
        'Shrink one, or raise "Firewall Maximum Table Entries" under Firewall: Settings: Advanced.'
    )
    return [Finding("warning", "firewall", message, "ForeignFault")]


def review_ownership(settings: Settings, cluster: Cluster, firewall: Firewall) -> Iterator[Finding]:
    owner = settings.owner(cluster.id)
    try:
        refuse_other_owners(settings, owner, cluster, firewall)
    except PassError as error:
        yield Finding("error", "ownership", str(error))
    else:
        strangers = [mark for mark in firewall.other_clusters if mark.id != selftest_owner(cluster.id).id]
        others = "".join(f" It shares the firewall with {mark.name}:{mark.id}." for mark in strangers)
        yield Finding("ok", "ownership", f"This cluster's mark is {owner.mark()}.{others}")
        if len(strangers) < len(firewall.other_clusters):
            message = "A selftest is running, or was killed and left its objects. The next selftest removes them."
            yield Finding("warning", "ownership", message)
    descriptions = [rule.description for rule in firewall.foreign_rules]
    descriptions += [vip.description for vip in firewall.foreign_vips]
    if left := sum(description.startswith(FORMER_MARK) for description in descriptions):
        message = (
            f"{left} rules or virtual IPs were made by opnsense-lb-controller, and are never touched. Delete them."
        )
        yield Finding("warning", "ownership", message)
