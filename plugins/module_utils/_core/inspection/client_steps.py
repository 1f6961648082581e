"""What a client needs besides the forward: a name that resolves, and replies that reach it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..messages import listed
from ..model.addresses import Address
from ..model.cluster import Service
from ..resources.port_forward import PortForward
from ..resources.source_nat import SourceNat
from .marks import Check
from .observation import Observation
from .subject import Subject


def check_host_names(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    names_of: dict[Address | None, list[str]] = defaultdict(list)
    for each in seen.overrides[service.key]:
        names_of[each.address].append(each.name)
    if names_of and seen.resolver_fault:
        yield Check("host names", "broken", seen.resolver_fault, "HostnameRefused")
    for address, names in names_of.items():
        yield Check("host names", "ok", f"The firewall resolves {listed(names, most=5)} to {address}.")


def check_way_back(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """A reply that does not pass the firewall keeps the node's address, and the client drops it."""
    leading_to: dict[str, list[PortForward]] = defaultdict(list)  # by the backends' interface
    routed: dict[Address, None] = {}
    for forward in filter(seen.is_open, seen.forwards[service.key]):
        for target in seen.targets(forward):
            if home := _home(seen, target):
                leading_to[home].append(forward)
            else:
                routed[target] = None
    if routed:
        message = f"No subnet of the firewall holds {listed(list(routed), most=3)}."
        yield Check("way back", "unknown", f"{message} Replies from there must be routed through the firewall.")
    if leading_to:
        homes = listed(sorted(leading_to))
        yield Check("way back", "unknown", f"The backends are on {homes}. Their default route must be the firewall.")
    for home, forwards in sorted(leading_to.items()):
        yield _for_neighbours(seen, home, forwards)


def has_neighbours(seen: Observation, service: Service) -> bool:
    """Whether a client could be on the same subnet of the firewall as a backend."""
    return any(_home(seen, target) for forward in seen.forwards[service.key] for target in seen.targets(forward))


def _home(seen: Observation, target: Address) -> str:
    subnets = ((net, name) for name, each in seen.firewall.overview.items() for net in each.subnets if target in net)
    return max(((net.prefixlen, name) for net, name in subnets), default=(0, ""))[1]


def _for_neighbours(seen: Observation, home: str, forwards: list[PortForward]) -> Check:
    """It goes by the firewall's rules, since the runner may have other settings than whoever asks."""
    lacking = [each for each in forwards if not _has_hairpin(seen, each, home)]
    if not lacking:
        return Check("way back", "ok", f"Clients on {home} reach it by hairpin.")
    if SourceNat.kind in seen.firewall.unreadable_kinds and all(each.tag for each in lacking):
        return Check("way back", "unknown", f"Clients on {home} reach it by hairpin, if its source NAT rule is there.")
    if all(each.reflection == "enable" for each in lacking):
        setting = '"Automatic outbound NAT for Reflection" under Firewall: Settings: Advanced'
        return Check("way back", "unknown", f"Clients on {home} reach it by reflection, if {setting} is on.")
    fix = "Its hairpin is not in force." if seen.settings.hairpin else "Set opnsense_lb_hairpin: true."
    if any(each.interface == home for each in lacking):
        return Check("way back", "broken", f"Clients on {home} get their replies straight from a node, and hang. {fix}")
    if seen.settings.hairpin:
        return Check("way back", "warning", f"Clients on {home} get no answer on a port that lacks hairpin.")
    return Check("way back", "unknown", f"Clients on {home} reach it only with opnsense_lb_hairpin: true.")


def _has_hairpin(seen: Observation, forward: PortForward, home: str) -> bool:
    rule = seen.firewall.find(SourceNat, (home, forward.frontend and forward.frontend.version))
    return bool(rule and not rule.altered and rule.tag == forward.tag and home in forward.interfaces)
