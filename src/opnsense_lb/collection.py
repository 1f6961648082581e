"""The parts of the collection that the command uses. Everything else reaches it through a playbook."""

from pathlib import Path

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils import _core
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core import spelling
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.failures import (
    Failure,
    PassError,
    SettingsError,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.plain import from_plain, to_plain
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.settings import PREFIX, Settings, read_id
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.summary import Summary

__all__ = [
    "COLLECTIONS",
    "PREFIX",
    "Failure",
    "PassError",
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
