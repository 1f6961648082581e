"""The doctor's view of the settings. The command imports this module for `check`, so it must import no client."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..kinds.registry import AUTO_PRIVILEGES
from ..model.cluster import Node
from ..opnsense.endpoints import LOAD_ERROR_PRIVILEGES
from ..settings.table import PREFIX, Settings
from .output import Finding

_BENEFITS = {
    "live_tables": "backends then change with no revision and no reload",
    "clear_states": "UDP flows and sticky clients then leave a dead node at once",
    "verify": "a Service then gets a Warning if pf has not loaded its forward",
}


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


def recommend_pf_settings(settings: Settings) -> Iterator[Finding]:
    for setting, benefit in _BENEFITS.items():
        if not getattr(settings, setting):
            more = f" To see the firewall's own error, also grant {LOAD_ERROR_PRIVILEGES}." * (setting == "verify")
            advice = f'Set {PREFIX}{setting} to true, and grant "{AUTO_PRIVILEGES[setting]}": {benefit}.{more}'
            yield Finding("ok", "advice", advice)


def recommend_health_checks(settings: Settings, nodes: Sequence[Node]) -> Iterator[Finding]:
    """They are no use with a single node, whose traffic has nowhere else to go."""
    if not settings.health_checks and sum(node.eligible and bool(node.addresses) for node in nodes) > 1:
        yield Finding(
            "ok",
            "failover",
            "A dead node keeps its share of the traffic for about 50 s. With opnsense_lb_health_checks, "
            "`opnsense-lb run` takes it out in about 2 s. That needs no other privilege.",
        )
