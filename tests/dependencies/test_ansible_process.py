"""The user's Ansible process is theirs. Only one that our command starts is tuned."""

import subprocess
import sys

from opnsense_lb.playbooks import Target, run_playbook

IMPORT_EVERY_PLUGIN = """
import atexit, gc, importlib, locale, logging, os, pkgutil, signal, socket, sys, threading, warnings
# What a library does to the process at its own import is not ours to undo.
import ansible.plugins.action, ansible.plugins.lookup, ansible.module_utils.basic, kubernetes, requests

def state():
    return {
        "garbage collector": (gc.get_freeze_count(), gc.isenabled(), gc.get_threshold()),
        "warning filters": list(warnings.filters),
        "environment": dict(os.environ),
        "signal handlers": [signal.getsignal(each) for each in signal.Signals],
        "logging": (logging.root.level, list(logging.root.handlers), logging.getLogger("urllib3").level),
        "import system": (list(sys.path), list(sys.meta_path)),
        "exit handlers": atexit._ncallbacks(),
        "threads": threading.active_count(),
        "defaults": (socket.getdefaulttimeout(), sys.getrecursionlimit(), locale.setlocale(locale.LC_ALL), os.getcwd()),
    }

before = state()
plugins = importlib.import_module("ansible_collections.opnsense_lb.kubernetes.plugins")
for module in pkgutil.walk_packages(plugins.__path__, plugins.__name__ + "."):
    importlib.import_module(module.name)
assert plugins.__name__ + ".action.settings" in sys.modules
print([name for name, value in state().items() if value != before[name]])
"""

REPORT_THE_HEAP = """
import gc, pathlib
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    def v2_playbook_on_stats(self, stats):
        pathlib.Path(__file__).with_name("frozen").write_text(str(gc.get_freeze_count()))
"""


def test_importing_the_plugins_changes_nothing():
    ran = subprocess.run([sys.executable, "-c", IMPORT_EVERY_PLUGIN], capture_output=True, text=True)
    assert ran.stdout == "[]\n", ran.stderr


def test_the_command_freezes_the_heap_and_still_loads_the_users_callbacks(tmp_path):
    (tmp_path / "theirs.py").write_text(REPORT_THE_HEAP)
    run_playbook("settings", Target(environment={"ANSIBLE_CALLBACK_PLUGINS": str(tmp_path)}))
    assert int((tmp_path / "frozen").read_text()) > 10_000
