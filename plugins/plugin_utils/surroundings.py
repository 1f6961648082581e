"""The part of the doctor's round that reads what a pass never does: who else has addresses, and every Service."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.diagnosis.address_users import answering, review_neighbours, review_other_uses, review_survey
from ..module_utils._core.diagnosis.findings import Finding
from ..module_utils._core.diagnosis.hand_made import HandMadeReview, review_no_redirects
from ..module_utils._core.diagnosis.services import Reachable
from ..module_utils._core.ipam.pool_placement import placed
from ..module_utils._core.model.addresses import AddressSet
from ..module_utils._core.model.cluster import Node
from ..module_utils._core.resources.firewall import Firewall
from ..module_utils._opnsense.address_users import read_survey
from ..module_utils._opnsense.client import Client
from ..module_utils._opnsense.hand_made import hand_made, passing_no_redirects
from ..module_utils._opnsense.reader import Listing


def review_surroundings(
    settings: Settings,
    client: Client,
    listing: Listing,
    firewall: Firewall,
    nodes: Sequence[Node],
    read_services: Callable[[], list[Reachable]],
) -> Iterator[Finding]:
    """The Services are read only if there is something to compare them with."""
    services, pools = cache(read_services), [placed(pool, firewall) for pool in settings.pools]
    if families := [family for family in (4, 6) if settings.pooled.family(family)]:
        survey = read_survey(client, firewall, families)
        answers = answering(survey, firewall, nodes)
        yield from review_survey(survey)
        for pool in pools:
            yield from review_other_uses(pool, survey)
            if pool.addresses.meets(AddressSet.of(answers)):
                yield from review_neighbours(pool, answers, services())
    yield from review_no_redirects(passing_no_redirects(listing))
    if forwards := list(hand_made(listing)):
        yield from HandMadeReview(pools, firewall, nodes, services()).review(forwards)
