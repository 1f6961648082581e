"""The doctor's view of the settings, of what is ours on the firewall, and of the nodes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..config.settings import Settings
from ..failures import PassError
from ..model.cluster import Cluster, Node
from ..model.ownership import selftest_owner
from ..planning.scope import refuse_other_owners
from ..resources.firewall import Firewall
from .findings import Finding

# How the description of what opnsense-lb-controller made starts.
FORMER_MARK = "opnsense-lb-controller "


def review_settings(settings: Settings, url: str) -> Iterator[Finding]:
    if url.startswith("http://"):
        yield Finding("warning", "settings", f"{url} sends the API key unencrypted. Use https://.")
    elif not settings.validate_certs and not settings.fingerprint:
        message = "The certificate is not checked, so the key can be intercepted. Set opnsense_lb_fingerprint instead."
        yield Finding("warning", "settings", message)
    if settings.firewall_pass == "pass":
        message = 'opnsense_lb_firewall_pass is "pass", which skips your block rules. Set it to "rule".'
        yield Finding("warning", "settings", message)
    if settings.reflection == "enable" and not settings.hairpin:
        message = "Reflection is enabled, but a client on the nodes' own subnet, pods included, needs outbound NAT too."
        # No warning: it may be on, and no API shows that option.
        fix = 'Unless "Automatic outbound NAT for Reflection" is on at the firewall, set opnsense_lb_hairpin: true.'
        yield Finding("ok", "settings", f"{message} {fix}")


def review_ownership(settings: Settings, cluster: Cluster, firewall: Firewall) -> Iterator[Finding]:
    owner = settings.owner(cluster.id)
    try:
        refuse_other_owners(settings, owner, cluster, firewall)
    except PassError as error:
        yield Finding("error", "ownership", str(error))
    else:
        strangers = [each for each in firewall.other_clusters if each.id != selftest_owner(cluster.id).id]
        others = "".join(f" It shares the firewall with {each.name}:{each.id}." for each in strangers)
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


def recommend_health_checks(settings: Settings, nodes: Sequence[Node]) -> Iterator[Finding]:
    """Not for a single node, whose traffic has nowhere else to go."""
    if not settings.health_checks and sum(node.eligible and bool(node.addresses) for node in nodes) > 1:
        yield Finding(
            "ok",
            "failover",
            "A dead node keeps its share of the traffic for about 50 s. With opnsense_lb_health_checks, "
            "`opnsense-lb run` takes it out in about 3 s. That needs no other privilege.",
        )


def review_nodes(nodes: Sequence[Node]) -> Finding:
    if eligible := sum(node.eligible and bool(node.addresses) for node in nodes):
        return Finding("ok", "nodes", f"{eligible} of {len(nodes)} can take traffic.")
    fix = "Check that they are Ready, have an InternalIP, are not excluded and match opnsense_lb_node_selector."
    return Finding("warning", "nodes", f"None can take traffic. {fix}")
