"""GitHub's workflows, as far as they can be tried without GitHub."""

import os
import subprocess
import tomllib
from importlib.metadata import version

import pytest
import yaml

from opnsense_lab.programs import locate
from support.scene import ROOT

WORKFLOWS = ROOT / ".github/workflows"
READY = {
    "GITHUB_REF_NAME": f"v{version('opnsense-lb')}",
    "REGISTRY": "registry.example.org/team",
    "REGISTRY_USER": "robot",
    "HAS_TOKEN": "true",
}


def test_actionlint_accepts_the_workflows():
    command = [locate("actionlint"), WORKFLOWS / "ci.yml", WORKFLOWS / "release.yml"]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({}, ""),
        ({"GITHUB_REF_NAME": "v0.0.1"}, "Set version in galaxy.yml to 0.0.1"),
        ({"REGISTRY": ""}, "Set the variables REGISTRY"),
        ({"HAS_TOKEN": "false"}, "the secret REGISTRY_TOKEN"),
    ],
)
def test_a_release_starts_only_with_a_registry_and_a_tag_that_is_the_version(change, said):
    steps = yaml.safe_load((WORKFLOWS / "release.yml").read_text())["jobs"]["check"]["steps"]
    script = "".join(step.get("run", "") for step in steps)

    done = subprocess.run(["bash", "-ec", script], cwd=ROOT, env=os.environ | READY | change, capture_output=True)

    assert (done.returncode, said in done.stdout.decode()) == (bool(said), True)


def test_the_package_the_collection_and_the_chart_have_one_version():
    chart, galaxy = (yaml.safe_load((ROOT / name).read_text()) for name in ("deploy/chart/Chart.yaml", "galaxy.yml"))
    assert chart["version"] == chart["appVersion"] == galaxy["version"]
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["version"]["path"] == "galaxy.yml"
    assert galaxy["version"] != "0.1.0", "Two releases have had that version."


def test_a_release_attaches_an_sbom_and_provenance():
    job = yaml.safe_load((WORKFLOWS / "release.yml").read_text())["jobs"]["publish"]
    done = "\n".join(step.get("run") or step["uses"] for step in job["steps"])
    marks = ("--sbom=true --provenance", ".spdx.json", "attest-build-provenance", "dist/provenance", "release create")
    assert sorted(marks, key=done.index) == list(marks)
    assert job["permissions"]["id-token"] == job["permissions"]["attestations"] == "write"
