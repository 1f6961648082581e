"""A place away from the checkout. It may borrow this environment's dependencies, but never the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path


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
