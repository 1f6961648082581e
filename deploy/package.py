"""Build what a release publishes, but for the image: python deploy/package.py DIRECTORY.

The builders see only the files that git tracks, so a key or a settings file in the checkout cannot get in.
"""

from __future__ import annotations

import shutil
import subprocess
import sys
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from opnsense_lab.programs import locate

SOURCE = Path(__file__).absolute().parents[1]


def copy_tracked(checkout: Path, target: Path) -> None:
    """As they are now, committed or not."""
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=checkout, text=True).split("\0")[:-1]
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(checkout / name, target / name, follow_symlinks=False)


def package(directory: Path) -> None:
    with TemporaryDirectory() as tracked:
        copy_tracked(SOURCE, Path(tracked))
        commands: list[list[str | Path]] = [
            [sys.executable, "-m", "build", "--outdir", directory],
            [sys.executable, "-m", "ansible.cli.galaxy", "collection", "build", "--force", "--output-path", directory],
            [locate("helm"), "package", "deploy/chart", "--destination", directory],
        ]
        for command in commands:
            subprocess.run(command, cwd=tracked, stdin=subprocess.DEVNULL, check=True)


if __name__ == "__main__":
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, help="where to put the packages")
    package(parser.parse_args().directory.absolute())
