"""Install this checkout as the image holds it: python deploy/install.py DIRECTORY.

Of the 470 MB package `ansible`, opnsense-lb needs one collection of 2 MB. Only that is installed.
Of the 126 MB package `kubernetes`, it needs the blocking client, and byte-code for the little that it imports.
"""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib
import venv
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZipFile

SOURCE = Path(__file__).absolute().parents[1]
COLLECTION = "ansible_collections/kubernetes/core/"
UNUSED_FOLDERS = ("kubernetes/aio", "ansible_test")
# Only kubernetes/aio imports these.
UNUSED_PACKAGES = (
    "aiohappyeyeballs",
    "aiohttp",
    "aiohttp-retry",
    "aiosignal",
    "frozenlist",
    "multidict",
    "propcache",
    "yarl",
)
# All that a pass may load. kubernetes.core hides a failed import, so `kubernetes` comes first.
LIST_IMPORTS = """
import sys, kubernetes, ansible_collections.kubernetes.core.plugins.module_utils.k8s.client
print(*(module.__file__ for name, module in sys.modules.items() if name.split(".")[0] == "kubernetes"), sep="\\n")
"""


def install(directory: Path, *project: str | Path) -> None:
    """Into a virtual environment that exists, with no byte-code. `project` is how pip is to install the checkout."""
    requirements = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]["dependencies"]
    [bundle] = [each for each in requirements if re.match(r"ansible(?![-\w])", each)]
    python = directory / "bin/python"

    _pip("--python", python, "install", "--no-compile", *(each for each in requirements if each != bundle))
    _pip("--python", python, "install", "--no-compile", "--no-deps", *project)
    _extract_collection(bundle, _packages(directory))


def install_for_image(directory: Path) -> None:
    python, packages = directory / "bin/python", _packages(directory)
    venv.create(directory, symlinks=True)
    install(directory, SOURCE)
    _pip("--python", python, "uninstall", "--yes", *UNUSED_PACKAGES)
    for folder in UNUSED_FOLDERS:
        shutil.rmtree(packages / folder)
    (directory / "bin/ansible-test").unlink()
    _compile(python, packages)


def _compile(python: Path, packages: Path) -> None:
    """The root is read-only, so every pass would compile anew. No timestamps: image layers may not keep them."""
    imported = subprocess.check_output([python, "-B", "-c", LIST_IMPORTS], text=True).splitlines()
    others = [each for each in packages.iterdir() if each.name != "kubernetes"]
    options = ("-q", "-f", "-j0", "--invalidation-mode=unchecked-hash")
    subprocess.run([python, "-m", "compileall", *options, *others, *imported], check=True)


def _extract_collection(bundle: str, packages: Path) -> None:
    with TemporaryDirectory() as downloads:
        _pip("download", "--no-deps", "--only-binary=:all:", "--dest", downloads, bundle)
        [wheel] = Path(downloads).iterdir()
        with ZipFile(wheel) as archive:
            archive.extractall(packages, [name for name in archive.namelist() if name.startswith(COLLECTION)])


def _packages(directory: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": str(directory)}))


def _pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where to make the virtual environment")
    parser.add_argument(
        "--editable", action="store_true", help="for `make demo`: fill one that exists, and trim nothing"
    )
    arguments = parser.parse_args()
    if arguments.editable:
        install(arguments.directory.absolute(), "--editable", SOURCE)
    else:
        install_for_image(arguments.directory.absolute())
