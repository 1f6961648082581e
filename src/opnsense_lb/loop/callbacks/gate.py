"""An Ansible callback that holds a loaded playbook back until the loop lets it go. See priming.py.

It also ends the pass's workers when the loop's lead lapses. A loop that is killed or frozen cannot do that itself, and
the next leader takes over the lock as soon as the Lease has expired.
"""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "gate"

    def v2_playbook_on_start(self, playbook: object) -> None:
        is_due = False
        try:
            import_module("ansible_collections.opnsense_lb.kubernetes.plugins.action.step")
            os.register_at_fork(after_in_child=_guard_worker)
            is_due = _wait()
        finally:
            # Ansible would make a warning of an exception, and run the pass at once.
            if not is_due:
                sys.exit(1)


def _wait() -> bool:
    # Opened without blocking: the loop may be dead already, and then the read ends at once.
    with os.fdopen(os.open(os.environ["OPNSENSE_LB_GATE"], os.O_RDONLY | os.O_NONBLOCK), "rb", 0) as gate:
        os.set_blocking(gate.fileno(), True)
        # Whom the loop has taken over from is known only now.
        if told := gate.readline():
            os.environ.update(json.loads(told))
        return bool(told)


def _guard_worker() -> None:
    _exit_unless_leading()
    threading.Thread(target=_keep_guarding, daemon=True).start()


def _keep_guarding() -> None:
    while True:
        time.sleep(0.1)
        _exit_unless_leading()


def _exit_unless_leading() -> None:
    """The file's time is when the lead lapses, on the monotonic clock. The file goes when the pass ends."""
    with suppress(OSError):
        if time.monotonic() < Path(os.environ["OPNSENSE_LB_LEAD"]).stat().st_mtime:
            return
    os._exit(1)
