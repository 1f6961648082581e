"""Plain ansible-playbook is the whole product."""

import re

import pytest
import yaml

from opnsense_lab import Lab
from opnsense_lab.manifests import service
from support.scene import ROOT, key_of


def test_the_playbook_from_the_checkout_does_what_once_does(lab):
    lab.create(service("web", 80, "53/udp"))
    with lab.nothing_written():
        rehearsal = lab.run("ansible-playbook", "playbooks/reconcile.yml", "--check", "--diff")
    assert [request for request in lab.relay.requests if request[0] != "GET"] == [], "a dry run takes no lock"
    assert re.search(r"^\+ +\"?destination.network\"?: \"?203.0.113.10", rehearsal.stdout, re.M), rehearsal.stdout
    assert "update status default/web: 203.0.113.10" in rehearsal.stdout

    played = lab.run("ansible-playbook", "playbooks/reconcile.yml", "-vvv", "--diff", env=key_of(lab.user))
    assert (played.returncode, lab.addresses()) == (0, {"web": ["203.0.113.10"]})
    assert lab.user.secret not in played.stdout + played.stderr

    with lab.nothing_written():
        assert lab.run("opnsense-lb", "once").stdout == "1 Service served, 0 pending. Nothing to change.\n"


def test_once_serves_each_cluster_of_an_inventory_even_if_one_fails(lab, tmp_path):
    with Lab() as other:
        hosts = {
            "broken": {
                # With east's class, its settings would be refused whenever east records its own first.
                "opnsense_lb_class": "example.org/broken",
                "opnsense_lb_api_key": "wrong",
                "opnsense_lb_api_secret": "wrong",
            },
            "east": {"opnsense_lb_name": "east", "opnsense_lb_pools": "203.0.113.10"},
            "west": {
                "opnsense_lb_name": "west",
                "opnsense_lb_pools": "203.0.113.20",
                "opnsense_lb_kubeconfig": str(other.cluster.kubeconfig),
            },
        }
        (tmp_path / "hosts.yml").write_text(yaml.safe_dump({"all": {"hosts": hosts}}))
        lab.create(service("web"))
        other.create(service("web"))

        printed = lab.run("opnsense-lb", "once", "-i", tmp_path / "hosts.yml")

        failures = [line[:20] for line in printed.stderr.splitlines() if line.startswith("opnsense-lb:")]
        assert (printed.returncode, failures) == (1, ["opnsense-lb: broken:"])
        assert (lab.addresses(), other.addresses()) == ({"web": ["203.0.113.10"]}, {"web": ["203.0.113.20"]})
        assert lab.forwards("web") == ["203.0.113.10 80/tcp", "203.0.113.20 80/tcp"]


OWN_TASKS = """
- hosts: localhost
  connection: local
  become: true
  become_exe: /nonexistent/sudo
  gather_facts: false
  tasks:
    - opnsense_lb.kubernetes.plan:
    - opnsense_lb.kubernetes.firewall:
    - opnsense_lb.kubernetes.release:
"""


def test_the_firewall_module_runs_inside_ansible_even_with_become(lab, tmp_path):
    (tmp_path / "play.yml").write_text(OWN_TASKS)
    lab.create(service("web"))
    played = lab.run("ansible-playbook", tmp_path / "play.yml")
    assert (played.returncode, lab.forwards()) == (0, ["203.0.113.10 80/tcp"]), played.stdout


def test_the_demo_shows_addresses_what_is_exposed_a_quiet_pass_and_a_cleanup(lab):
    printed = lab.run("opnsense-lb", "demo")
    first, exposed, second, last = (" ".join(each.split()) for each in printed.stdout.split("\n# ")[2:])
    assert printed.returncode == 0
    assert "chat 192.0.2.240 db 203.0.113." in first
    assert "5222/tcp ANYONE default/chat via 192.0.2.240" in exposed
    assert "0 saves and 0 applies" in second
    assert "release service default/web" in last
    assert lab.firewall.requests == lab.relay.requests == [], "the environment's firewall is not the demo's"


def test_the_manuals_play_tells_of_a_new_address(lab, tmp_path):
    play, inventory = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/ansible.md").read_text(), re.DOTALL)
    (tmp_path / "play.yml").write_text(play)
    (tmp_path / "hosts.yml").write_text(inventory)
    lab.create(service("web"))
    the_labs = ("-e", "opnsense_lb_context=", "-e", "ansible_connection=local", "--limit", "staging")
    played = lab.run("ansible-playbook", tmp_path / "play.yml", "-i", tmp_path / "hosts.yml", *the_labs)
    assert "web.default is now at 203.0.113.10" in played.stdout


RESCUED = """
- hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - set_fact: {opnsense_lb_result: {failed: false, services: {}}}
    - block:
        - import_role: {name: opnsense_lb.kubernetes.opnsense_lb, tasks_from: "{{ entry_point }}"}
      rescue:
        - assert: {that: "opnsense_lb_result == {'failed': true}", success_msg: only the failure}
"""


@pytest.mark.parametrize("entry_point", ["main", "teardown"])
def test_a_failed_run_leaves_no_earlier_result(lab, tmp_path, entry_point):
    (tmp_path / "play.yml").write_text(RESCUED)
    wrong = f"entry_point={entry_point} opnsense_lb_api_key=wrong opnsense_lb_api_secret=wrong"
    played = lab.run("ansible-playbook", tmp_path / "play.yml", "-e", wrong)
    assert (played.returncode, "only the failure" in played.stdout) == (0, True), played.stdout
