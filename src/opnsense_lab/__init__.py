"""A real Kubernetes API server and a simulated firewall, on loopback, for the demo, the tests and the benchmark."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opnsense_lab.errors import LabError

if TYPE_CHECKING:
    from opnsense_lab.lab import Lab

__all__ = ["Lab", "LabError"]


def __getattr__(name: str) -> object:
    # Imported on first use, so that naming LabError or the manifests costs no start-up time.
    if name == "Lab":
        from opnsense_lab.lab import Lab

        return Lab
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
