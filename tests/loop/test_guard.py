"""No test and no lab probes what it does not own. Nothing here opens a connection but to its own loopback server."""

import os
import socket
import subprocess
import sys

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.site import Site
from opnsense_lab.layout import NODES
from opnsense_lab.manifests import node
from opnsense_lb.loop.fingerprints import Nodes
from support.guard import connection_guard
from support.scene import ROOT

# This raises the event that a connection would, and makes none.
ANNOUNCE = "import socket, sys; sys.audit('socket.connect', socket.socket(), ('192.0.2.11', 10256))"


@pytest.mark.parametrize("method", ["connect", "connect_ex"])
def test_a_forbidden_connection_is_stopped_before_it_is_made(monkeypatch, method):
    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as client:
        with monkeypatch.context() as patch:
            patch.setattr(connection_guard, "is_local", lambda _: False)
            with pytest.raises(PermissionError):
                getattr(client, method)(server.getsockname())
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert len(connection_guard.take_stopped()) == 1


def test_only_this_machines_own_addresses_are_allowed():
    assert all(map(connection_guard.is_local, ["127.77.0.1", "::1", "::ffff:127.0.0.1", "localhost"]))
    assert not any(map(connection_guard.is_local, ["192.0.2.11", "2001:db8::1", "::ffff:192.0.2.11", "example.org"]))


def test_a_test_fails_even_if_it_ignores_what_happened_to_its_child(tmp_path):
    test = tmp_path / "test_child.py"
    test.write_text(f"import subprocess, sys\ndef test(): subprocess.run([sys.executable, '-c', {ANNOUNCE!r}])")
    unguarded = {name: value for name, value in os.environ.items() if name not in connection_guard.environment()}
    command = [sys.executable, "-m", "pytest", "-p", "conftest", test]
    ran = subprocess.run(command, cwd=ROOT / "tests", env=unguarded, capture_output=True, text=True)
    assert (ran.returncode, 'would have left loopback: ["192.0.2.11 port 10256' in ran.stdout) == (1, True), ran.stdout


def probed(*manifests):
    nodes = Nodes()
    nodes.see_all(manifests)
    return [each.name for each in nodes.probed(Site())]


def test_whatever_the_settings_a_labs_nodes_are_probed_only_on_loopback():
    own = [node("near", "127.77.0.1"), node("mixed", "127.77.0.2", "2001:db8::1")]
    assert probed(*NODES, *own, node("in-a-namespace", "192.0.2.20", probed=True)) == ["near", "in-a-namespace"]


def test_the_labs_environment_also_covers_nodes_that_a_user_adds(lab, monkeypatch):
    for name, value in lab.environment().items():
        monkeypatch.setenv(name, value)
    assert probed(node("near", "127.77.0.1"), node("added", "192.0.2.20", probed=True)) == ["near"]
