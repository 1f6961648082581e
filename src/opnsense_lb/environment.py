"""Settings meant for a real firewall or cluster must not reach a lab."""

from __future__ import annotations

import os

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import VARIABLES


def setting_names() -> list[str]:
    """Every environment name that a pass reads: ours, and those of kubernetes.core that are set."""
    ours = [name for row in VARIABLES.values() for name in row.env]
    return ours + [name for name in os.environ if name.startswith("K8S_AUTH_")]


def forget_settings() -> None:
    for name in setting_names():
        os.environ.pop(name, None)
