"""The built collection in a team's own Ansible project, whose habits were made for other playbooks."""

import json
import re
import socket

import pytest
import yaml

from opnsense_lab import Lab
from opnsense_lab.manifests import service
from support.scene import LOCK, ROOT, SCRIPTS

ANSIBLE_CFG = """
[defaults]
inventory = hosts.yml
collections_path = collections
vault_password_file = vault-password
no_log = True
hash_behaviour = merge
inject_facts_as_vars = False
private_role_vars = True
interpreter_python = /nonexistent/python
[privilege_escalation]
become = True
become_user = nobody
become_exe = /nonexistent/sudo
"""

SITE = """
- hosts: opnsense_lb
  gather_facts: false
  roles:
    - role: opnsense_lb.kubernetes.opnsense_lb
      opnsense_lb_lock_seconds: 2m
  tasks:
    - set_fact: {first: "{{ opnsense_lb_result }}"}
    - import_role: {name: opnsense_lb.kubernetes.opnsense_lb, tasks_from: doctor}
    - import_role: {name: opnsense_lb.kubernetes.opnsense_lb}
    - assert: {that: [first is changed, opnsense_lb_result is not changed]}
    - block:
        - include_role: {name: opnsense_lb.kubernetes.opnsense_lb}
          vars: {opnsense_lb_renumber: maybe}
      rescue:
        - assert: {that: "opnsense_lb_result == {'failed': true}"}
    - include_role: {name: opnsense_lb.kubernetes.opnsense_lb}

- hosts: web
  gather_facts: false
  become: false
  tasks:
    - copy:
        dest: "{{ playbook_dir }}/found.json"
        content: "{{ {'east': hostvars.east.opnsense_lb_result, 'west': hostvars.west.opnsense_lb_result} | to_json }}"
      delegate_to: localhost
      vars: {ansible_python_interpreter: "{{ ansible_playbook_python }}"}
"""


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def test_it_serves_two_clusters_and_leaves_the_result_for_later_tasks(lab, elsewhere, closed_port):
    project = elsewhere.directory
    elsewhere.run(SCRIPTS / "ansible-galaxy", "collection", "build", ROOT)
    [built] = project.glob("*.tar.gz")
    elsewhere.run(
        SCRIPTS / "ansible-galaxy",
        "collection",
        "install",
        "--offline",
        "--no-deps",
        "--force",
        "-p",
        "collections",
        built,
    )
    elsewhere.borrow_dependencies()
    (project / "ansible.cfg").write_text(ANSIBLE_CFG)
    (project / "site.yml").write_text(SITE)
    (project / "vault-password").write_text("open sesame")
    (project / "apikey.txt").write_text(lab.key_file.read_text())
    elsewhere.run(SCRIPTS / "ansible-vault", "encrypt", "apikey.txt")

    with Lab() as west:
        everyone = {
            "ansible_connection": "ssh",
            "ansible_host": "127.0.0.1",
            "ansible_port": closed_port,
            "opnsense_lb_url": lab.firewall.url,
            "opnsense_lb_ca_file": str(lab.firewall.ca_file),
            "opnsense_lb_api_key_file": "apikey.txt",
            "opnsense_lb_name": "{{ inventory_hostname }}",
        }
        clusters = {
            "east": {"opnsense_lb_kubeconfig": str(lab.cluster.kubeconfig), "opnsense_lb_pools": "203.0.113.128/28"},
            "west": {
                "ansible_connection": "local",
                "opnsense_lb_kubeconfig": str(west.cluster.kubeconfig),
                "opnsense_lb_pools": {"public": {"addresses": "203.0.113.20 - 29"}},
            },
        }
        groups = {"opnsense_lb": {"hosts": clusters}, "web": {"hosts": {"www": {}}}}
        (project / "hosts.yml").write_text(yaml.safe_dump({"all": {"vars": everyone, "children": groups}}))
        lab.create(service("shop"), service("stuck", annotations={"opnsense.org/pool": "{{ 6 * 7 }}"}))
        west.create(service("mail", 25))

        said = elsewhere.run(elsewhere.scripts / "ansible-playbook", "site.yml", "-vvv", env={"ANSIBLE_NO_LOG": "0"})
        by_name = elsewhere.run(elsewhere.scripts / "ansible-playbook", "opnsense_lb.kubernetes.reconcile")

    found = json.loads((project / "found.json").read_text())
    assert found["east"]["services"]["default/shop"]["addresses"] == ["203.0.113.128"]
    assert found["west"]["services"]["default/mail"]["addresses"] == ["203.0.113.20"]
    assert "{{ 6 * 7 }}" in found["east"]["problems"][0]["message"]
    assert lab.forwards() == ["203.0.113.128 80/tcp", "203.0.113.20 25/tcp"]
    assert not lab.cluster.get(LOCK)["spec"].get("holderIdentity")
    assert lab.user.secret not in said
    assert re.findall(r"^(\w+) +: ok=", by_name, re.MULTILINE) == ["east", "west"]
