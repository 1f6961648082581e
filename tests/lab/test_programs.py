"""Finding, installing and running the lab's programs."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from opnsense_lab import LabError
from opnsense_lab.daemon import Daemon
from opnsense_lab.programs import locate
from support.loop import is_running, wait_until

INSTALLS_ETCD = """
echo run >> "$0.runs"
while [ "$1" != -p ]; do shift; done
[ ! -e "$2" ] || exit 9
/bin/mkdir -p "$2/bin" && : > "$2/bin/etcd"
"""


@pytest.fixture
def on_path(tmp_path, monkeypatch):
    """An empty directory that is all of PATH, on a machine with an empty cache."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("KUBEBUILDER_ASSETS", raising=False)
    return tmp_path


def script(path, text=""):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_a_missing_program_says_how_to_get_it(on_path):
    with pytest.raises(LabError, match=r"needs kube-apiserver.*KUBEBUILDER_ASSETS.*micromamba.*kubernetes-server"):
        locate("kube-apiserver")


def test_kubebuilder_assets_come_before_the_path(on_path, monkeypatch):
    usual, chosen = script(on_path / "etcd"), script(on_path / "assets" / "etcd")
    assert locate("etcd") == usual
    monkeypatch.setenv("KUBEBUILDER_ASSETS", str(chosen.parent))
    assert locate("etcd") == chosen


def test_concurrent_callers_install_once(on_path):
    script(on_path / "conda", INSTALLS_ETCD)
    with ThreadPoolExecutor(4) as pool:
        (found,) = set(pool.map(locate, ["etcd"] * 4))
    assert found.exists()
    assert (on_path / "conda.runs").read_text() == "run\n"


def test_an_interrupted_install_is_reported_and_begun_again(on_path):
    script(on_path / "mamba", INSTALLS_ETCD + "echo disk full; exit 1")
    with pytest.raises(LabError, match="disk full"):
        locate("etcd")
    script(on_path / "mamba", INSTALLS_ETCD)
    assert locate("etcd").exists()
    assert (on_path / "mamba.runs").read_text() == "run\nrun\n"


def test_a_server_that_exits_shows_its_log(tmp_path):
    daemon = Daemon([script(tmp_path / "etcd", "echo port taken; exit 3")], tmp_path / "log")
    with pytest.raises(LabError, match=r"(?s)etcd exited with status 3.*port taken"):
        daemon.wait_until(lambda: False)
    daemon.stop()


def test_a_server_dies_with_a_killed_lab(tmp_path):
    program = (
        "import pathlib, sys; from opnsense_lab.daemon import Daemon;"
        "daemon = Daemon(['tail', '-f', '/dev/null'], pathlib.Path(sys.argv[1]));"
        "print(daemon.pid, flush=True); input()"
    )
    command = [sys.executable, "-c", program, tmp_path / "log"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    wait_until(lambda: not is_running(server))
