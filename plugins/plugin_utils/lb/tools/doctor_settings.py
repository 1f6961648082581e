"""The doctor's view of the settings. The command imports this module for `check`, so it must import no client."""

from __future__ import annotations

from collections.abc import Iterator

from ..settings.table import Settings
from .output import Finding


def review_settings(settings: Settings, url: str) -> Iterator[Finding]:
    if url.startswith("http://"):
        yield Finding("warning", "settings", f"{url} sends the API key unencrypted. Use https://.")
    elif not settings.validate_certs and not settings.fingerprint:
        message = "The certificate is not checked, so the key can be intercepted. Set opnsense_lb_fingerprint instead."
        yield Finding("warning", "settings", message)
    if settings.firewall_pass == "pass":
        message = 'opnsense_lb_firewall_pass is "pass", which skips your block rules. Set it to "rule".'
        yield Finding("warning", "settings", message)
