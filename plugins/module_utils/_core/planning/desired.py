"""The objects that the firewall should have."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..model.exposure import Exposure
from ..resources.kinds import KINDS, is_managed, kinds_in_order
from ..resources.resource import Context, Reference, Resource


@dataclass(frozen=True)
class Desired:
    resources: dict[Reference, Resource]
    users: dict[Reference, tuple[str, ...]]  # the Services that need each, oldest first


def desire(exposures: Iterable[Exposure], context: Context) -> Desired:
    kinds = [kind for kind in kinds_in_order(KINDS) if is_managed(kind, context.settings, context.firewall)]
    resources = {}
    users: dict[Reference, dict[str, None]] = defaultdict(dict)
    for exposure in exposures:
        for resource in (each for kind in kinds for each in kind.desire(exposure, context)):
            resources[reference := resource.reference] = resource
            users[reference][exposure.service.key] = None
    return Desired(resources, {reference: tuple(services) for reference, services in users.items()})
