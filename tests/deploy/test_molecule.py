import os
import subprocess
from contextlib import suppress

import psutil
import pytest

from support.loop import wait_until
from support.scene import ROOT, SCRIPTS

SCENARIOS = sorted(each.parent.name for each in ROOT.glob("molecule/*/molecule.yml"))


def molecule(*arguments, environment):
    return subprocess.run(
        [SCRIPTS / "molecule", *arguments],
        cwd=ROOT,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )


def survivors(environment):
    """Every process of a run inherits its directory's name."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("MOLECULE_EPHEMERAL_DIRECTORY") == environment["MOLECULE_EPHEMERAL_DIRECTORY"]:
                found.append(process)
    return found


@pytest.fixture
def environment(tmp_path):
    own = {
        "PATH": f"{SCRIPTS}{os.pathsep}{os.environ['PATH']}",
        "MOLECULE_EPHEMERAL_DIRECTORY": str(tmp_path),
        "NO_COLOR": "1",
    }
    yield os.environ | own
    (tmp_path / "inventory/lab.json").unlink(missing_ok=True)  # which stops the lab of a run that was cut short


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_passes_and_leaves_no_process(scenario, environment):
    result = molecule("test", "-s", scenario, environment=environment)

    assert result.returncode == 0, result.stdout
    # A playbook that is missing, or that finds no host, would pass too.
    assert "Missing playbook" not in result.stdout
    assert "no hosts matched" not in result.stdout
    wait_until(lambda: not survivors(environment))


def test_no_lab_starts_in_a_shell_that_holds_other_settings(environment, tmp_path):
    started = subprocess.run(
        [SCRIPTS / "python", ROOT / "molecule/shared/lab.py", tmp_path / "lab.json"],
        env=environment | {"OPNSENSE_API_KEY": "mine"},
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert started.returncode == 1
    assert "unset OPNSENSE_API_KEY" in started.stderr
