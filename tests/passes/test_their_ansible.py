"""The commands, run in a project with an ansible.cfg, an inventory and a vault of its own."""

import textwrap

import pytest
import yaml
from ansible.parsing.vault import VaultLib, VaultSecret

from opnsense_lab.manifests import service
from opnsense_lb import runner
from opnsense_lb.playbooks import Target, exit_code, run_playbook
from support.loop import Replica
from support.scene import ROOT

ANSIBLE_CFG = """
[defaults]
no_log = True
ask_pass = True
ask_vault_pass = True
enable_task_debugger = True
strategy = debug
any_errors_fatal = True
stdout_callback = oneline
collections_path = collections
[privilege_escalation]
become = True
become_ask_pass = True
become_method = missing
[inventory]
enable_plugins = yaml
[tags]
run = deploy
skip = untagged
"""


def encrypted(text):
    return VaultLib().encrypt(text, VaultSecret(b"open sesame")).decode()


def inline(name, text):
    return f"opnsense_lb_{name}: !vault |\n{textwrap.indent(encrypted(text), '  ')}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "ansible.cfg").write_text(ANSIBLE_CFG)
    (tmp_path / "password").write_text("open sesame")
    monkeypatch.setenv("ANSIBLE_CONFIG", str(tmp_path / "ansible.cfg"))
    return tmp_path


def test_each_command_works_whatever_their_ansible_cfg_says(lab, project):
    lab.create(service("web"))
    assert "create vip 203.0.113.10" in lab.run("opnsense-lb", "plan").stdout
    assert lab.run("opnsense-lb", "doctor").stdout.endswith("0 errors, 0 warnings.\n")
    with Replica(lab) as loop:
        loop.wait_until(lambda: lab.addresses() == {"web": ["203.0.113.10"]})


def test_only_the_group_runs_a_pass_and_its_variables_may_use_their_collections(lab, project):
    filters = project / "collections/ansible_collections/acme/site/plugins/filter"
    filters.mkdir(parents=True)
    (filters / "ipam.py").write_text("class FilterModule:\n  def filters(self): return {'at': '203.0.113.{}'.format}")
    (project / "hosts.yml").write_text(
        "web: {hosts: {www: }}\nopnsense_lb: {hosts: {east: {opnsense_lb_pools: '{{ 77 | acme.site.at }}'}}}"
    )
    lab.create(service("web"))

    printed = lab.run("opnsense-lb", "once", "-i", project / "hosts.yml")

    assert (printed.returncode, printed.stdout.count(" served,")) == (0, 1), printed
    assert lab.addresses() == {"web": ["203.0.113.77"]}
    refused = lab.run("opnsense-lb", "once", "-i", project / "hosts.yml", "--limit", "www")
    assert (refused.returncode, "its group opnsense_lb" in refused.stderr) == (2, True)


@pytest.mark.parametrize("what", ["the key file", "values", "the settings file"])
def test_the_vault_is_opened_with_its_password_and_named_without(lab, project, what):
    (project / "apikey.txt").write_text(encrypted(lab.key_file.read_text()))
    (project / "settings.yml").write_text(
        {
            "the key file": f"opnsense_lb_api_key_file: {project / 'apikey.txt'}",
            "values": inline("api_key", lab.user.key) + inline("api_secret", lab.user.secret),
            "the settings file": encrypted("opnsense_lb_name: secret"),
        }[what]
    )

    def plan(**env):
        return lab.run("opnsense-lb", "plan", "--config", project / "settings.yml", env=env)

    opened, locked = plan(ANSIBLE_VAULT_PASSWORD_FILE=str(project / "password")), plan()

    assert opened.returncode == 0, opened.stderr
    assert (locked.returncode, "ANSIBLE_VAULT_PASSWORD_FILE" in locked.stderr) == (2, True), locked.stderr


def test_a_vault_identity_that_prompts_does_not_hang(lab, project):
    (project / "settings.yml").write_text(encrypted("opnsense_lb_name: secret"))
    env = {"ANSIBLE_VAULT_IDENTITY_LIST": "production@prompt"}
    printed = lab.run("opnsense-lb", "plan", "--config", project / "settings.yml", env=env)
    assert (printed.returncode, "ANSIBLE_VAULT_PASSWORD_FILE" in printed.stderr) == (2, True), printed.stderr


def test_check_needs_no_password_for_a_key_in_the_vault(lab, project):
    (project / "settings.yml").write_text("opnsense_lb_pools: 203.0.113.10\n" + inline("api_secret", "hunter2"))
    assert lab.run("opnsense-lb", "check", project / "settings.yml").returncode == 0


@pytest.mark.parametrize("playbook", sorted(each.stem for each in ROOT.glob("playbooks/*.yml")))
def test_a_missing_result_is_never_a_success(playbook, monkeypatch):
    hidden = runner.Run([runner.Task("localhost", "any", {}, False)], [], True, True, exit_status=0)
    monkeypatch.setattr(runner, "run", lambda *_: hidden)
    [outcome] = run_playbook(playbook, Target())
    assert (exit_code([outcome]), "without a result" in outcome.failure.message) == (1, True)


def test_every_playbook_chooses_its_hosts_the_same_way():
    assert len({yaml.safe_load(each.read_text())[0]["hosts"] for each in ROOT.glob("playbooks/*.yml")}) == 1
