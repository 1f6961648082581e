"""Publishing: further frontends for a Service of any class, which its status does not show."""

from __future__ import annotations

from dataclasses import dataclass

from .addresses import Address

DEFAULT_CLASS = "opnsense.org/opnsense-lb"
FINALIZER_PREFIX = "publish.opnsense.org/"
CLAIM = "opnsense.org/publish-claim"
SHOWN = "opnsense.org/published-addresses"


@dataclass(frozen=True)
class Publishing:
    """What a Service asks this instance to publish, as its author wrote it."""

    pools: str
    only_ports: str | None = None
    targets: tuple[Address, ...] = ()  # what another load balancer shows in its status
    waits_for: str = ""  # the finalizer of another instance, which has not let go of it yet


@dataclass(frozen=True)
class PublishedState:
    """What publishing keeps on a Service."""

    has_finalizer: bool = False
    claim: str = ""
    shown: str = ""
