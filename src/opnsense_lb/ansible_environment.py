"""The environment in which a command runs Ansible. It wins over ansible.cfg, which is written for other playbooks."""

from __future__ import annotations

import os
import sys
import sysconfig
from collections.abc import Mapping
from pathlib import Path

from opnsense_lb.collection import COLLECTIONS, SettingsError

_FIXED = {
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
    "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
    # The command reads the tasks' results, none of which holds a secret.
    "ANSIBLE_NO_LOG": "false",
    "ANSIBLE_DEBUG": "false",
    # Nobody could answer a prompt, and no task logs in anywhere or changes its user.
    "ANSIBLE_ASK_PASS": "false",
    "ANSIBLE_ASK_VAULT_PASS": "false",
    "ANSIBLE_BECOME_ASK_PASS": "false",
    "ANSIBLE_BECOME": "false",
    "ANSIBLE_ENABLE_TASK_DEBUGGER": "false",
    "ANSIBLE_STRATEGY": "linear",
    # Each cluster's pass runs to its end.
    "ANSIBLE_ANY_ERRORS_FATAL": "false",
    "ANSIBLE_TASK_TIMEOUT": "0",
    "ANSIBLE_RUN_TAGS": "all",
    # No later task would read the result, and a diff costs requests.
    "ANSIBLE_SKIP_TAGS": "opnsense_lb_result",
    "ANSIBLE_DIFF_ALWAYS": "false",
}


def ansible_environment(given: Mapping[str, str], scratch: Path, has_inventory: bool) -> dict[str, str]:
    own = (str(COLLECTIONS), sysconfig.get_path("purelib"))
    usual = os.environ.get("ANSIBLE_COLLECTIONS_PATH", "~/.ansible/collections:/usr/share/ansible/collections")
    others = _configured_collections() if has_inventory else [usual]
    return {
        # This installation's programs and collections come first, whether or not its environment is activated.
        "PATH": os.pathsep.join((sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath))),
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join(dict.fromkeys((*own, *others))),
        # Whatever Ansible writes goes when the pass does, and nothing needs a home directory.
        **dict.fromkeys(("TMPDIR", "ANSIBLE_HOME", "ANSIBLE_LOCAL_TEMP", "ANSIBLE_REMOTE_TMP"), str(scratch)),
        **_FIXED,
        **({} if has_inventory else {"ANSIBLE_INVENTORY_ENABLED": "host_list"}),
        **({"LC_ALL": "C.UTF-8"} if sys.platform == "linux" else {}),
        **given,
    }


def _configured_collections() -> list[str]:
    """An inventory may use plugins of the project's own collections. Loading Ansible to ask takes 0.2 s."""
    from ansible.config.manager import ConfigManager
    from ansible.errors import AnsibleError

    try:
        return list(ConfigManager().get_config_value("COLLECTIONS_PATHS"))
    except AnsibleError as error:
        raise SettingsError(f"ansible.cfg cannot be used: {error}") from None
