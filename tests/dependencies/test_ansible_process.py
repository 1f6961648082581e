"""The user's Ansible process is theirs. Only one that our command starts is tuned, and each loads only what it uses."""

import compileall
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opnsense_lb.collection import COLLECTIONS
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
        "signal handlers": list(map(signal.getsignal, signal.Signals)),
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
assert plugins.__name__ + ".action.step" in sys.modules
print([name for name, value in state().items() if value != before[name]])
"""

REPORT_THE_PROCESS = """
import gc, json, pathlib, sys
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    def v2_playbook_on_stats(self, stats):
        seen = {"threshold": gc.get_threshold()[0], "modules": list(sys.modules)}
        pathlib.Path(__file__).with_name("seen.json").write_text(json.dumps(seen))
"""

REPORT_COMPILING = """
import sys
sys.addaudithook(lambda event, arguments: event == "compile" and print("compiling", arguments[1]))
from ansible.cli.playbook import main
main(["ansible-playbook", "--inventory=localhost,", "opnsense_lb.kubernetes.reconcile"])
"""


def test_importing_the_plugins_changes_nothing():
    ran = subprocess.run([sys.executable, "-c", IMPORT_EVERY_PLUGIN], capture_output=True, text=True)
    assert ran.stdout == "[]\n", ran.stderr


def test_a_pass_collects_garbage_less_often_loads_no_tool_and_still_loads_the_users_callbacks(tmp_path):
    (tmp_path / "theirs.py").write_text(REPORT_THE_PROCESS)
    [outcome] = run_playbook("reconcile", Target(environment={"ANSIBLE_CALLBACK_PLUGINS": str(tmp_path)}))
    seen = json.loads((tmp_path / "seen.json").read_text())
    assert outcome.failure.kind == "settings"
    assert seen["threshold"] > 10_000
    assert "opnsense_lb_library.steps.reconcile" in seen["modules"]
    assert [name for name in seen["modules"] if name.startswith("opnsense_lb_library.tools")] == []


def test_the_command_loads_neither_ansible_nor_a_client_for_a_pass():
    script = "import sys, opnsense_lb.cli, opnsense_lb.commands.once; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"ansible", "jsonschema", "kubernetes", "requests", "urllib3"}.isdisjoint(loaded)


@pytest.mark.parametrize("is_compiled_at_installation", [True, False])
def test_an_installed_library_is_compiled_only_once(tmp_path, is_compiled_at_installation):
    """pip compiles a wheel's files, and ansible-galaxy compiles nothing."""
    source, installed = (root / "ansible_collections/opnsense_lb/kubernetes" for root in (COLLECTIONS, tmp_path))
    for folder in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(source / folder, installed / folder, ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path), "ANSIBLE_HOME": str(tmp_path)}
    environment["PYTHONDONTWRITEBYTECODE"] = "1" if is_compiled_at_installation else ""

    def compiled_by_a_run():
        command = [sys.executable, "-c", REPORT_COMPILING]
        said = subprocess.run(command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True).stdout
        assert "opnsense_lb_url" in said or "opnsense_lb_pools" in said, said
        return {Path(path) for path in re.findall(rf"compiling {re.escape(str(installed))}/(plugins/.*\.py)", said)}

    if is_compiled_at_installation:
        compileall.compile_dir(installed, quiet=1)
    else:
        assert Path("plugins/plugin_utils/lb/action.py") in compiled_by_a_run()
    assert {path.name for path in compiled_by_a_run()} <= {"__init__.py", "step.py"}
