"""The command on a machine that lacks what it would like to have."""

import errno
import signal
import subprocess
import tempfile

import pytest

from opnsense_lab.manifests import service
from opnsense_lb import runner
from opnsense_lb.cli import main
from support.loop import ON_LOOPBACK

TERMINATE_WHILE_LOADING = """
import os, signal, sys
signal.signal(signal.SIGTERM, signal.SIG_IGN)  # as it is for a container's first process
def terminate(event, arguments):
    if event == "import" and arguments[0] in ("importlib.metadata", "ansible_collections", "opnsense_lab"):
        os.kill(os.getpid(), signal.SIGTERM)
        os._exit(99)
sys.addaudithook(terminate)
from opnsense_lb.cli import main
main()
"""


@pytest.fixture(autouse=True)
def _own_ctrl_c():
    handler = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, handler)


@pytest.mark.parametrize(
    "command", ["once", "plan", "doctor", "teardown --yes", "demo", "lab", "simulate --port=0 --key=a --secret=b"]
)
def test_a_temporary_folder_that_cannot_be_written_is_named(command, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    assert main(command.split()) == 1
    assert "Cannot write to a temporary folder: No such file or directory. Set TMPDIR" in capsys.readouterr().err


def test_a_temporary_folder_that_fills_up_is_named(monkeypatch, capsys):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(runner, "run", fill)
    assert main(["once"]) == 1
    assert "temporary folder: No space left on device. Set TMPDIR" in capsys.readouterr().err


def test_text_that_the_terminal_cannot_show_is_escaped(lab):
    lab.create(service("web", annotations={"opnsense.org/pool": "公開é"}))
    printed = lab.run("opnsense-lb", "plan", env={"PYTHONIOENCODING": "latin-1"}, encoding="latin-1")
    assert (printed.returncode, printed.stderr) == (0, "")
    assert r"\u516c\u958bé" in printed.stdout


@pytest.mark.parametrize(("command", "status"), [(["run", *ON_LOOPBACK], 0), (["once"], 143)], ids=["run", "once"])
def test_sigterm_ends_it_while_it_is_still_loading(lab, command, status):
    ended = lab.run("python", "-c", TERMINATE_WHILE_LOADING, *command, stdin=subprocess.DEVNULL, typed=None)
    assert (ended.returncode, ended.stderr) == (status, "")
