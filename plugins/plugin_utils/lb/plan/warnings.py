"""What a plan says about the runner, its pools and the firewall, and about requests that allocation never sees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall, Reference
from ..kinds.port_forward import PortForward
from ..kinds.registry import AUTO_PRIVILEGES, KINDS
from ..kinds.source_nat import SourceNat
from ..model.addresses import AddressSet
from ..model.cluster import Cluster
from ..model.errors import Failure, listed
from ..model.frontend import ServicePlan
from ..model.notices import Notice
from ..settings.table import PREFIX, Settings
from .diff import Desired


def runner_notices(settings: Settings, cluster: Cluster, space: AddressSpace) -> Iterator[Notice]:
    if cluster.state.forbidden and not settings.teardown:
        yield memory_unavailable(settings)
    for name in space.faults:
        yield Notice("PoolUnusable", space.why_out_of_use(space.pools[name]))
    for namespace, why in cluster.unreadable.items():
        fix = "If it is gone for good, take it off opnsense_lb_namespaces, and run doctor."
        yield Notice("NamespaceUnreadable", f"Nothing is changed for namespace {namespace}. {why} {fix}")


def memory_unavailable(settings: Settings) -> Notice:
    return Notice(
        "MemoryUnavailable",
        f"This runner may not use the Lease kube-system/{settings.state_name}, so it remembers no address and sees no "
        "pause. Grant get, create and update on it, as the Helm chart does.",
    )


def no_usable_pool(space: AddressSpace) -> Failure | None:
    if not space.pools or len(space.faults) < len(space.pools):
        return None
    lines = (f'opnsense_lb_pools: pool "{name}": {fault}' for name, fault in space.faults.items())
    return Failure("settings", "\n".join(lines))


def unserved_external_ips(cluster: Cluster, staying: Mapping[str, ServicePlan]) -> Iterator[Notice]:
    for use in cluster.uses:
        planned = staying.get(use.service) if use.is_external_ip else None
        if planned and (unserved := use.addresses - AddressSet.of(planned.addresses())):
            yield Notice("RequestUnmet", external_ips_advice(unserved), use.service)


def external_ips_advice(addresses: AddressSet) -> str:
    return (
        f"Its externalIPs list {addresses}, which a pool holds, but the firewall does not serve externalIPs. "
        "Ask for the address with the annotation opnsense.org/addresses, on a LoadBalancer Service of our class."
    )


def stopped_forwards(firewall: Firewall, desired: Desired, staying: Collection[str]) -> Iterator[Notice]:
    stopped: dict[str, dict[Reference, PortForward]] = defaultdict(dict)
    for forward in (*firewall.ours, *desired.resources.values()):
        if forward.disabled and isinstance(forward, PortForward) and forward.service in staying:
            stopped[forward.service][forward.reference] = forward
    for service, forwards in stopped.items():
        places = sorted(f"{forward.port} on {forward.destination}" for forward in forwards.values())
        message = f"The rule for {listed(places, most=5)} is disabled on the firewall, and stays so."
        is_wanted = any(reference in desired.resources for reference in forwards)
        yield Notice("RuleDisabled", f"{message} Enable it there to serve it.", service, loses_traffic=is_wanted)


def missing_privileges(settings: Settings, firewall: Firewall) -> Failure | None:
    lines = [
        f'{PREFIX}{name} is true, but the key lacks the privilege "{AUTO_PRIVILEGES[name]}". Grant it, or write auto.'
        for name in sorted(firewall.denied)
        if getattr(settings, name) is True and not settings.teardown
    ]
    return Failure("setup", "\n".join(lines)) if lines else None


def unreadable_kinds(settings: Settings, firewall: Firewall, staying: Collection[ServicePlan]) -> Iterator[Notice]:
    for name, why in firewall.unreadable_kinds.items():
        kind = KINDS[name]
        is_forbidden = kind.setting in firewall.denied or (kind is SourceNat and firewall.site.outbound_mode)
        if is_forbidden and getattr(settings, kind.setting) == "auto" and not settings.teardown:
            continue
        message = f"The firewall's entries for {PREFIX}{kind.setting} cannot be created or changed. {why}"
        for service in [planned.key for planned in staying if kind.concerns(planned)] or [""]:
            yield Notice(kind.refusal_reason, message, service, is_about_key=True)
