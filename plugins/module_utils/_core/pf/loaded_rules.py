"""What follows when pf lacks a forward that is saved: one more apply, and then a Warning."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from hashlib import sha256

from ..model.events import Event
from ..resources.port_forward import PortForward


def digest(forward: PortForward) -> str:
    """It changes with what pf should have, so that an edited forward gets another try."""
    loaded = (forward.interface, forward.frontend, forward.port, forward.sources, forward.backends, forward.node_port)
    return sha256(" ".join(map(str, loaded)).encode()).hexdigest()[:8]


def not_loaded(forwards: Iterable[PortForward], load_error: str) -> Iterator[tuple[str, Event]]:
    """By Service."""
    cause = load_error or "Check the firewall's log, and that the rule's interface is enabled."
    for each in sorted(forwards, key=str):
        message = f"The rule for {each.port} on {each.frontend} is saved and applied, but pf has not loaded it. {cause}"
        yield each.service, Event("ForwardNotLoaded", message)


def unverified(why: str) -> Event:
    return Event("VerifyUnavailable", f"It is not known whether pf has loaded the forwards. {why}")
