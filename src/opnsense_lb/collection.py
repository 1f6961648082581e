"""The parts of the library that the commands share, under short names. None of them loads Ansible or a client."""

from __future__ import annotations

from pathlib import Path

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model import parsing
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import ServiceState
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.errors import (
    WAITING,
    Failure,
    PassError,
    SettingsError,
    SetupError,
    listed,
    quoted,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import from_plain, to_plain
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.summary import Problem, Summary
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.policy import ORIGINS
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import (
    KEPT_CHOICES,
    PREFIX,
    ClusterChoice,
    Settings,
    read_id,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.output import (
    Explanation,
    Finding,
    FrontendRow,
    Imported,
    Overview,
    SelftestReport,
)

__all__ = [
    "COLLECTIONS",
    "KEPT_CHOICES",
    "ORIGINS",
    "PREFIX",
    "WAITING",
    "ClusterChoice",
    "Explanation",
    "Failure",
    "Finding",
    "FrontendRow",
    "Imported",
    "Overview",
    "PassError",
    "Problem",
    "SelftestReport",
    "ServiceState",
    "Settings",
    "SettingsError",
    "SetupError",
    "Summary",
    "from_plain",
    "listed",
    "parsing",
    "quoted",
    "read_id",
    "to_plain",
]

COLLECTIONS = Path(parsing.__file__).parents[7]
"""The folder that holds ansible_collections/opnsense_lb."""
