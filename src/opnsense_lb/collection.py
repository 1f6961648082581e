"""The parts of the collection's core that the command uses, under short names."""

from pathlib import Path

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils import _core
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.config import parsing
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.config.cluster_choice import (
    KEPT_CHOICES,
    ClusterChoice,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.config.policy import ORIGINS
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.config.settings import (
    PREFIX,
    Settings,
    read_id,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.diagnosis.findings import Finding
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.diagnosis.setup import review_settings
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.failures import (
    Failure,
    PassError,
    SettingsError,
    SetupError,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.inspection.explanation import Explanation
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.inspection.frontends import (
    FrontendRow,
    Overview,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.messages import WAITING, listed, quoted
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.migration.importing import Imported
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.model.cluster import ServiceState
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.planning.summary import Problem, Summary
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.selftest.report import SelftestReport
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.serialization import from_plain, to_plain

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
    "review_settings",
    "to_plain",
]

COLLECTIONS = Path(_core.__file__).parents[6]
"""The folder that holds ansible_collections/opnsense_lb."""
