"""deploy/Containerfile, built by buildah on a base that needs no image registry."""

import ast
import json
import os
import shutil
import ssl
import subprocess
import sys
from pathlib import Path

import pytest

from opnsense_lab.programs import cache

_DEBIAN_PACKAGES = {"buildah": "buildah", "runc": "runc", "debootstrap": "debootstrap", "unshare": "util-linux"}
_SUITE = "bookworm"  # Its Python is 3.11, as in the default base.
_PYTHON = "python3,python3-venv,python3-pip,python-is-python3,ca-certificates"
_PIP_OPTIONS = ("index-url", "trusted-host", "proxy", "timeout", "default-timeout")


def require_tools():
    if missing := [package for program, package in _DEBIAN_PACKAGES.items() if not shutil.which(program)]:
        fix = f"On Debian or Ubuntu: apt-get install {' '.join(missing)}"
        pytest.fail(f"The image test needs programs that are not on PATH. {fix}", pytrace=False)
    if os.geteuid() != 0:
        pytest.fail("The image test makes namespaces and mounts. Run it as root.", pytrace=False)


def run(*command):
    """In a mount namespace of its own, so that no mount outlives it."""
    done = subprocess.run(
        ["unshare", "--mount", *command], stdin=subprocess.DEVNULL, capture_output=True, text=True, umask=0o022
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def base_files():
    """Debian with Python, kept between runs. Like the default base, it has no byte-code."""
    kept = cache() / f"image-base-{_SUITE}"
    if not kept.exists():
        unfinished = kept.with_suffix(".unfinished")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        run("debootstrap", "--variant=minbase", f"--include={_PYTHON}", _SUITE, unfinished)
        for folder in [*unfinished.glob("usr/**/__pycache__"), unfinished / "var/cache/apt"]:
            shutil.rmtree(folder)
        unfinished.rename(kept)
    return kept


class Image:
    """Everything that buildah stores is in `directory`."""

    def __init__(self, directory, context):
        self._directory = directory
        self._import_base()
        self._buildah(
            "build",
            *("--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/base", "--tag=built"),
            *("--file", context / "deploy/Containerfile"),
            *("--ignorefile", context / "deploy/Containerfile.dockerignore"),
            *self._package_index(),
            context,
        )
        self.config = json.loads(self._buildah("inspect", "--type=image", "built"))["OCIv1"]["config"]
        self.root = self.unpack()

    def unpack(self, name="built"):
        """A new copy of the image's files."""
        return Path(self._buildah("mount", self._buildah("from", "--pull-never", name)))

    def _import_base(self):
        container = self._buildah("from", "scratch")
        self._buildah("add", container, base_files(), "/")
        self._buildah("config", "--env=PATH=/usr/local/bin:/usr/sbin:/usr/bin", "--env=LANG=C.UTF-8", container)
        self._buildah("commit", "--rm", container, "base")

    def _package_index(self):
        """Mounts that let the build's pip reach the index that this machine's pip uses."""
        listed = (line.partition("=") for line in run(sys.executable, "-m", "pip", "config", "list").splitlines())
        ours = {key.rpartition(".")[2]: ast.literal_eval(value) for key, _, value in listed}
        options = {name: ours[name] for name in _PIP_OPTIONS if name in ours} | {"cert": "/etc/pip-ca.pem"}
        config = self._directory / "pip.conf"
        config.write_text("[global]\n" + "".join(f"{name} = {value}\n" for name, value in options.items()))
        authorities = ours.get("cert") or ssl.get_default_verify_paths().cafile
        return f"--volume={config}:/etc/pip.conf:ro", f"--volume={authorities}:{options['cert']}:ro"

    def _buildah(self, *arguments):
        storage = ("--storage-driver=vfs", "--root", self._directory / "root", "--runroot", self._directory / "run")
        return run("buildah", *storage, *arguments)
