"""Install this checkout as the image holds it: python deploy/install.py DIRECTORY.

Of the 470 MB package `ansible`, opnsense-lb needs one collection of 2 MB. Only that is installed.
"""

from __future__ import annotations

import re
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


def install(directory: Path) -> None:
    requirements = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]["dependencies"]
    [bundle] = [each for each in requirements if re.match(r"ansible(?![-\w])", each)]
    python = directory / "bin/python"
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(directory)}))

    venv.create(directory, symlinks=True)
    _pip("--python", python, "install", "--no-compile", *(each for each in requirements if each != bundle))
    _pip("--python", python, "install", "--no-compile", "--no-deps", SOURCE)
    _extract_collection(bundle, packages)
    # The root is read-only, so every pass would compile anew. No timestamps: image layers may not keep them.
    subprocess.run(
        [python, "-m", "compileall", "-q", "-j0", "--invalidation-mode=unchecked-hash", packages], check=True
    )


def _extract_collection(bundle: str, packages: Path) -> None:
    with TemporaryDirectory() as downloads:
        _pip("download", "--no-deps", "--only-binary=:all:", "--dest", downloads, bundle)
        [wheel] = Path(downloads).iterdir()
        with ZipFile(wheel) as archive:
            archive.extractall(packages, [name for name in archive.namelist() if name.startswith(COLLECTION)])


def _pip(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, "-m", "pip", "--quiet", *arguments], check=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where to make the virtual environment")
    install(parser.parse_args().directory.absolute())
