"""Taking over Services that have no class: which go ahead in this pass, which wait, and what they are told."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

from ..config.settings import Settings
from ..ipam.address_space import AddressSpace
from ..ipam.classless import addresses_to_keep, takeover_now
from ..messages import listed
from ..model.addresses import Address, AddressSet
from ..model.cluster import Cluster, ServiceState
from ..model.events import Event
from ..model.exposure import PRIMARY
from ..model.takeover import REWRITES, Takeover, TakeoverStep
from ..resources.firewall import Firewall
from .serving import Serving


def take_over(settings: Settings, cluster: Cluster, servings: Mapping[str, Serving]) -> dict[str, Serving]:
    """The servings, with a step for each Service that has no class, and without what is held back."""
    return {key: _with_step(settings, serving, cluster.now) for key, serving in servings.items()}


def _with_step(settings: Settings, serving: Serving, now: int) -> Serving:
    current = serving.exposure.service.current
    if not current.has_class or not (record := takeover_now(current, now)):
        return serving
    kept = addresses_to_keep(settings, current)
    if record.is_waiting(now):
        serving = _held_back(serving, record, status_conflict(current))
    elif not set(kept) <= set(serving.addresses):
        serving = _held_back(serving, record, *_why_not(kept, serving))
    else:
        trial = _trial(current, record, record.shown or kept or serving.addresses)
        serving = replace(serving, takeover=TakeoverStep(record, trial))
    return serving


def status_conflict(current: ServiceState) -> Event:
    return Event(
        "StatusConflict",
        "Another controller keeps rewriting its status, so the firewall does not serve it. Stop that load balancer. "
        "This is tried again within five minutes, or at once after: "
        f"kubectl -n {current.namespace} annotate service {current.name} {REWRITES}-",
    )


def hairpin_advice(settings: Settings, cluster: Cluster, firewall: Firewall, space: AddressSpace) -> Iterator[Event]:
    """Clients beside the nodes had their answers straight from a node, which will no longer do."""
    arriving = (each.current for each in cluster.services if not each.leaving and not settings.hairpin)
    pools = (space.pool_of(address) for each in arriving for address in addresses_to_keep(settings, each))
    nodes = AddressSet.of(address for node in cluster.nodes for address in node.addresses)
    for name, interface in {(pool.name, pool.interface) for pool in pools if pool}:
        if nodes.meets(AddressSet.of(firewall.interface(interface).subnets)):
            yield Event(
                "HairpinOff",
                f'Pool "{name}" is on {interface}, where the nodes are, so clients and pods there cannot reach the '
                "Services that are taken over. Set opnsense_lb_hairpin: true.",
            )


def _trial(current: ServiceState, record: Takeover, addresses: tuple[Address, ...]) -> tuple[Address, ...]:
    """A new Service's empty status is no sign of anyone."""
    is_suspect = record.shown or record.is_contested or current.has_anothers_status
    return addresses if is_suspect and not current.shows(addresses) else ()


def _held_back(serving: Serving, record: Takeover, *events: Event) -> Serving:
    exposure = serving.exposure
    others = replace(exposure, frontends=tuple(each for each in exposure.frontends if each.name != PRIMARY))
    claim, step = exposure.service.current.claim, TakeoverStep(record, is_held_back=True)
    return replace(serving, exposure=others, claim=claim, addresses=(), events=events, takeover=step)


def _why_not(kept: tuple[Address, ...], serving: Serving) -> tuple[Event, ...]:
    lost = listed([each for each in kept if each not in serving.addresses])
    fits = len(kept) == len({each.version for each in kept} & set(serving.exposure.service.families))
    fix = "Mend what its other Warnings name" if fits else "It can have one address of each of its ipFamilies"
    return *serving.events, Event("NotTakenOver", f"It would lose {lost}, so it is left as it is. {fix}.")
