"""Test the package outside the checkout, with the oldest and with the newest versions that it admits."""

import shutil
import subprocess
import sys
import tomllib
from argparse import ArgumentParser
from pathlib import Path
from tempfile import TemporaryDirectory

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[2]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
TEST_TOOLS = [each for each in PROJECT["optional-dependencies"]["dev"] if each.startswith(("pytest", "hypothesis"))]
TESTS = (
    "tests/connection",
    "tests/core/config",
    "--ignore=tests/core/config/test_generated.py",  # It is about the checkout.
    "tests/dependencies",
    "tests/loop/test_priming.py",
    "tests/passes/test_choice_of_cluster.py",
    "tests/versions/installed.py",
)


def lowest(specifiers):
    [version] = [each.version for each in specifiers if each.operator == ">="]
    return version


def oldest():
    requirements = map(Requirement, PROJECT["dependencies"])
    pins = [f"{each.name}=={lowest(each.specifier)}" for each in requirements]
    return f"python={lowest(SpecifierSet(PROJECT['requires-python']))}", pins


def newest():
    return "python", []


def passes(python, pins, folder):
    def run(*command):
        subprocess.run(command, cwd=folder, check=True, stdin=subprocess.DEVNULL)

    interpreter = folder / "python/bin/python"
    channel = ("--override-channels", "--channel", "conda-forge")
    run("micromamba", "create", "--yes", "--quiet", "--prefix", folder / "python", *channel, python, "pip")
    # Compiling all of `ansible` would take minutes. What is used is compiled at its first import.
    run(interpreter, "-m", "pip", "install", "--quiet", "--no-compile", ROOT, *pins, *TEST_TOOLS, "PySocks")
    run(interpreter, "--version")
    listed = subprocess.check_output([interpreter, "-m", "pip", "list", "--format=freeze"], text=True).split()
    ours = {Requirement(each).name.lower() for each in PROJECT["dependencies"]}
    print(*(each for each in listed if each.partition("=")[0].lower() in ours), flush=True)
    shutil.copytree(ROOT / "tests", folder / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", folder)
    return subprocess.run([interpreter, "-m", "pytest", "-q", "--tb=short", *TESTS], cwd=folder).returncode == 0


def main():
    ends = {"oldest": oldest, "newest": newest}
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=ends)
    only = parser.parse_args().only
    if not shutil.which("micromamba"):
        sys.exit("The Pythons come from conda-forge. Put micromamba on PATH.")
    failed = []
    for name in [only] if only else ends:
        print(f"== The {name} versions", flush=True)
        with TemporaryDirectory(prefix="opnsense-lb-") as folder:
            failed += [] if passes(*ends[name](), Path(folder)) else [name]
    sys.exit(f"Tests failed with the {' and the '.join(failed)} versions." if failed else 0)


if __name__ == "__main__":
    main()
