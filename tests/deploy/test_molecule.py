import os
import re
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest

from support.loop import wait_until
from support.scene import ROOT, SCRIPTS

TO_COPY = ROOT / "molecule/own_settings"
SCENARIOS = sorted(each.parent.name for each in ROOT.glob("molecule/*/molecule.yml") if each.parent != TO_COPY)


def molecule(*arguments, environment, project=ROOT):
    return subprocess.run(
        [SCRIPTS / "molecule", *arguments],
        cwd=project,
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
        [SCRIPTS / "python", "-m", "opnsense_lb.molecule_lab", tmp_path / "lab.json"],
        env=environment | {"OPNSENSE_API_KEY": "mine"},
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert started.returncode == 1
    assert "unset OPNSENSE_API_KEY" in started.stderr


THEIR_NETWORK = """
interfaces:
  wan: {addresses: [198.18.0.2/24], gateways: [198.18.0.1]}
  lan: {addresses: [10.1.0.1/24]}
  opt3: {label: Guests, addresses: [10.3.0.1/24]}
nodes:
  edge: {addresses: [10.1.0.11], labels: {edge: "yes"}}
"""
# None of the ways to reach a server here would work, so the lab must replace each.
THEIR_SETTINGS = """
opnsense_lb_url: https://127.0.0.1:1
opnsense_lb_fingerprint: "{{ '0' * 64 }}"
opnsense_lb_api_key: theirs
opnsense_lb_api_secret: "{{ in_their_vault }}"
opnsense_lb_secret_name: theirs
opnsense_lb_kubeconfig: /nonexistent
opnsense_lb_context: production
opnsense_lb_node_selector: edge=yes
opnsense_lb_pools:
  - {name: public, addresses: [198.18.0.40-198.18.0.49]}
  - {name: guests, addresses: [GUESTS], interface: Guests, auto_assign: false}
"""


def try_a_copy(project, environment, guests):
    scenario = shutil.copytree(TO_COPY, project / "molecule/opnsense_lb")
    (scenario / "files/lab.yml").write_text(THEIR_NETWORK)
    (scenario / "files/settings.yml").unlink()
    (project / "settings.yml").write_text(THEIR_SETTINGS.replace("GUESTS", guests))
    described = scenario / "molecule.yml"
    described.write_text(described.read_text().replace("SCENARIO_DIRECTORY}/files", "PROJECT_DIRECTORY}"))
    result = molecule("test", "-s", "opnsense_lb", environment=environment, project=project)
    wait_until(lambda: not survivors(environment))
    return result.returncode, re.sub(r"[\s│]+", " ", result.stdout)


def test_a_copy_of_the_scenario_serves_their_pools_on_their_network(environment, tmp_path_factory):
    status, said = try_a_copy(tmp_path_factory.mktemp("project"), environment, "10.3.0.64/28")

    assert status == 0, said
    assert '{"web": ["198.18.0.40"]}' in said


def test_a_copy_of_the_scenario_fails_on_an_unused_pool_that_is_wrong_for_its_interface(environment, tmp_path_factory):
    status, said = try_a_copy(tmp_path_factory.mktemp("project"), environment, "10.1.0.64/28")

    assert status != 0
    assert re.search(r'pool "guests": [^\]]*\blan\b', said), said
