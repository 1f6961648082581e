"""Whether the firewall's release is too old. The API user may not read the version, so other signs have to tell."""

from __future__ import annotations

from functools import partial

from .._core.failures import OutageError
from .client import Client
from .endpoints import NETWORK_CHOICES, OLDEST_RELEASE


def why_too_old(client: Client) -> str:
    """The cause and the fix, or "". Search the rules first: on a recent release that saves this request."""
    if client.is_recent:
        return ""
    answer = client.patiently(partial(client.call, NETWORK_CHOICES))
    try:
        labels = [str(label) for label in answer["networks"]["items"].values()]
    except (KeyError, TypeError, AttributeError):
        labels = []
    if not labels:
        raise OutageError(f"The firewall's answer to {NETWORK_CHOICES} lists no networks. Check its log.")
    # The release that made forwards obey the filter also renamed "LAN net" to "LAN network".
    if not any(label.endswith(" net") for label in labels):
        return ""
    return (
        "This release of OPNsense lets forwarded traffic skip every block rule, so opnsense-lb only deletes from the "
        f"firewall. Upgrade to OPNsense {OLDEST_RELEASE} or later."
    )
