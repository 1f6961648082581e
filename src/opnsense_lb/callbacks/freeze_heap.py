"""An Ansible callback that spares a pass the garbage collection of its libraries, which is a tenth of its time."""

from __future__ import annotations

import gc
from importlib import import_module

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "freeze_heap"

    def v2_playbook_on_start(self, playbook: object) -> None:
        import_module("ansible_collections.opnsense_lb.kubernetes.plugins.action.step")
        gc.freeze()
