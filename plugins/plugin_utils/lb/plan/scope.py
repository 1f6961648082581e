"""What this runner may plan for: not another cluster's objects, and not a namespace that it cannot read."""

from __future__ import annotations

from collections.abc import Iterable

from ..kinds.firewall import Firewall
from ..model.cluster import Cluster
from ..model.errors import ClusterError, SetupError, quoted
from ..model.ownership import Owner, parse_mark
from ..model.records import replace
from ..settings.table import Settings


def readable(settings: Settings, cluster: Cluster) -> Settings:
    """The settings without the namespaces that could not be read, whose objects then stay as they are."""
    if not cluster.unreadable:
        return settings
    if not (namespaces := tuple(name for name in settings.namespaces if name not in cluster.unreadable)):
        raise ClusterError(min(cluster.unreadable.values()))
    return replace(settings, namespaces=namespaces)


def refuse_other_owners(settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> None:
    """Refuse beside a cluster of our name, and refuse to adopt what Services of another class still use."""
    if owner.adopt and not settings.teardown:
        marks = filter(None, (parse_mark(own.description) for own in firewall.ours if own.carries_traffic))
        adopted = (mark.service for mark in marks if mark.id != owner.id and not mark.frontend_name)
        if differing := _another_class(settings, cluster, adopted):
            raise SetupError(f"Adopting would delete rules that are in use: {differing} Or remove opnsense_lb_adopt.")
    for mark in firewall.other_clusters:
        if mark.name != owner.name:
            continue
        found = f'The firewall holds objects of another cluster named "{owner.name}": its ID is {mark.id}'
        if differing := _another_class(settings, cluster, firewall.namesakes_services):
            raise SetupError(
                f'The firewall holds objects named "{owner.name}" for another class: {differing} '
                "If this is a second instance, give it another opnsense_lb_name."
            )
        raise SetupError(
            f"{found} and ours is {owner.id}. Check the kubeconfig. If the clusters share the firewall, give this one "
            f"another opnsense_lb_name. If this is that cluster rebuilt, set opnsense_lb_adopt: [{mark.id}]."
        )


def _another_class(settings: Settings, cluster: Cluster, services: Iterable[str]) -> str:
    if not (key := min(cluster.other_classes.keys() & services, default="")):
        return ""
    has = f"has the class {quoted(cluster.other_classes[key])}" if cluster.other_classes[key] else "has no class"
    return f"{key} {has}, but opnsense_lb_class is {quoted(settings.load_balancer_class)}. Correct one of the two."
