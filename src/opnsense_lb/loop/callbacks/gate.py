"""An Ansible callback that holds a loaded playbook back until the loop lets it go. See priming.py."""

from __future__ import annotations

import os
import sys
from importlib import import_module

from ansible.plugins.callback import CallbackBase

_PLUGINS = "ansible_collections.opnsense_lb.kubernetes.plugins"
_USED_BY_A_PASS = ("action.settings", "action.claim", "action.firewall", "action.report", "lookup.snapshot")


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "gate"

    def v2_playbook_on_start(self, playbook: object) -> None:
        is_due = False
        try:
            for name in _USED_BY_A_PASS:
                import_module(f"{_PLUGINS}.{name}")
            is_due = _wait()
        finally:
            # Ansible would make a warning of an exception, and run the pass at once.
            if not is_due:
                sys.exit(1)


def _wait() -> bool:
    # Opened without blocking: the loop may be dead already, and then the read ends at once.
    with os.fdopen(os.open(os.environ["OPNSENSE_LB_GATE"], os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as gate:
        os.set_blocking(gate.fileno(), True)
        return bool(gate.read(1))
