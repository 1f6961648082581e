"""The wheel, the git URL and the collection, each installed away from the checkout.

Their dependencies are borrowed from this environment, which saves minutes. The checkout is not.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tarfile
import venv
from pathlib import Path

import pytest

from opnsense_lab.manifests import service
from support.scene import ROOT, SCRIPTS

COLLECTION = ("meta", "playbooks", "plugins", "roles")


class Elsewhere:
    """A directory with a virtual environment of its own."""

    def __init__(self, directory):
        self.directory, self.scripts = directory, directory / "venv/bin"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(directory / "venv")}))
        venv.create(directory / "venv", symlinks=True)

    def run(self, *command, env=None):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("ANSIBLE_", "PYTHON"))}
        done = subprocess.run(
            command,
            cwd=self.directory,
            env=inherited | {"ANSIBLE_HOME": str(self.directory / "ansible")} | (env or {}),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=900,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def install(self, source):
        self.run(sys.executable, "-m", "pip", "--python", self.scripts / "python", "install", "--no-deps", source)

    def borrow_dependencies(self):
        # Python reads no .pth files in a directory that one names, and only such a file leads to the checkout.
        (self.packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
        script = self.scripts / "ansible-playbook"
        script.write_text(f'#!/bin/sh\nexec "{self.scripts}/python" -m ansible.cli.playbook "$@"\n')
        script.chmod(0o755)
        searched = self.run(self.scripts / "python", "-c", "import sys; print(*sys.path, sep='\\n')").splitlines()
        holding_ours = {Path(each) for each in searched if Path(each, "ansible_collections/opnsense_lb").exists()}
        assert holding_ours <= {self.packages}


@pytest.fixture
def elsewhere(tmp_path):
    return Elsewhere(tmp_path)


def files(root, *directories):
    found = (each for directory in directories for each in (root / directory).rglob("*"))
    return {str(each.relative_to(root)) for each in found if each.is_file() and "__pycache__" not in each.parts}


def assert_the_demo_runs(elsewhere):
    elsewhere.borrow_dependencies()
    shown = elsewhere.run(elsewhere.scripts / "opnsense-lb", "demo")
    assert re.search(r"^web +203\.0\.113\.\d+$", shown, re.MULTILINE)
    assert "0 saves and 0 applies" in shown


def test_a_wheel_holds_everything_and_runs_the_demo(elsewhere):
    # By way of the source distribution, which so is tested too.
    elsewhere.run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    [wheel] = elsewhere.directory.glob("dist/*.whl")

    elsewhere.install(wheel)

    assert files(elsewhere.packages, "opnsense_lb") == files(ROOT / "src", "opnsense_lb")
    installed = elsewhere.packages / "ansible_collections/opnsense_lb/kubernetes"
    assert files(installed, ".") == files(ROOT, *COLLECTION)
    assert [each.name for each in elsewhere.packages.iterdir() if each.is_file()] == []
    assert_the_demo_runs(elsewhere)


def test_the_last_commit_installs_from_a_git_url_and_runs_the_demo(elsewhere):
    elsewhere.install(f"git+{ROOT.as_uri()}")

    assert_the_demo_runs(elsewhere)


def test_the_built_collection_holds_no_stray_file_and_runs_by_its_full_name(lab, elsewhere):
    elsewhere.run(SCRIPTS / "ansible-galaxy", "collection", "build", ROOT)
    [built] = elsewhere.directory.glob("opnsense_lb-kubernetes-*.tar.gz")
    with tarfile.open(built) as archive:
        held = {each.name for each in archive if not each.isdir()}
    about = {"CHANGELOG.md", "FILES.json", "LICENSE", "MANIFEST.json", "README.md"}
    manual = {name for name in files(ROOT, "docs") if name.endswith(".md")}
    assert held == files(ROOT, *COLLECTION) | manual | about

    elsewhere.run(SCRIPTS / "ansible-galaxy", "collection", "install", "--offline", "--no-deps", "--force", built)
    elsewhere.borrow_dependencies()
    lab.create(service("web"))
    elsewhere.run(elsewhere.scripts / "ansible-playbook", "opnsense_lb.kubernetes.reconcile", env=lab.environment())

    assert lab.addresses() == {"web": ["203.0.113.10"]}
    assert lab.forwards() == ["203.0.113.10 80/tcp"]
