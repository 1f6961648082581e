"""Finds the programs that the lab and the tests run, and installs those that are missing."""

from __future__ import annotations

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from opnsense_lab.errors import LabError

PACKAGES = {
    "etcd": "etcd",
    "kube-apiserver": "kubernetes-server=1.34",
    "kube-controller-manager": "kubernetes-server=1.34",
    "kube-proxy": "kubernetes-server=1.34",
    "kubectl": "kubernetes-client",
    "helm": "kubernetes-helm",
    "actionlint": "actionlint",
}
INSTALLERS = ("micromamba", "mamba", "conda")


def locate(name: str) -> Path:
    """Return the program from KUBEBUILDER_ASSETS or PATH, or else from conda-forge by way of the user's cache."""
    for directories in (os.environ.get("KUBEBUILDER_ASSETS"), os.environ.get("PATH")):
        if directories and (found := shutil.which(name, path=directories)):
            return Path(found).absolute()
    prefix = cache() / PACKAGES[name].replace("=", "-")
    if not _receipt(prefix).exists():
        _install(name, prefix)
    return prefix / "bin" / name


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "opnsense-lb"


def _receipt(prefix: Path) -> Path:
    """Written last. An environment cannot be built aside and renamed, because it holds its own path."""
    return prefix / ".installed"


def _install(name: str, prefix: Path) -> None:
    package = PACKAGES[name]
    installer = next(filter(None, map(shutil.which, INSTALLERS)), None)
    if installer is None:
        raise LabError(
            f"the lab needs {name}, which is neither on PATH nor in KUBEBUILDER_ASSETS. Put it in either, or put "
            f"micromamba, mamba or conda on PATH and the lab will install {package} from conda-forge"
        )
    prefix.parent.mkdir(parents=True, exist_ok=True)
    with (prefix.parent / "install.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if _receipt(prefix).exists():
            return
        shutil.rmtree(prefix, ignore_errors=True)
        print(f"Installing {package} from conda-forge into {prefix} (only this once)", file=sys.stderr)
        result = subprocess.run(
            [
                installer,
                "create",
                "--yes",
                "--quiet",
                "-p",
                prefix,
                "--override-channels",
                "-c",
                "conda-forge",
                package,
            ],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
            pass_fds=[lock.fileno()],  # an installer that outlives us still keeps the next one out
        )
        if result.returncode or not (prefix / "bin" / name).exists():
            raise LabError(
                f"{installer} could not install {package}. Try again, or put {name} on PATH or in "
                f"KUBEBUILDER_ASSETS. It said:\n{result.stdout.strip()[-2000:]}"
            )
        _receipt(prefix).touch()
