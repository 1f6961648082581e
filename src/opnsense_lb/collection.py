"""The parts of the collection's core that the command uses, under short names."""

from pathlib import Path

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils import _core
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core import spelling
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.cluster import Record
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.failures import (
    Failure,
    PassError,
    SettingsError,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.plain import from_plain, to_plain
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.settings import PREFIX, Settings, read_id
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.summary import Problem, Summary

__all__ = [
    "COLLECTIONS",
    "PREFIX",
    "Failure",
    "PassError",
    "Problem",
    "Record",
    "Settings",
    "SettingsError",
    "Summary",
    "from_plain",
    "read_id",
    "spelling",
    "to_plain",
]

COLLECTIONS = Path(_core.__file__).parents[6]
"""The folder that holds ansible_collections/opnsense_lb."""
