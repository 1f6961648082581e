"""Through the real playbook: the cluster is named, is kept, and is logged in to once."""

import json
from types import SimpleNamespace

import pytest
import yaml

from opnsense_lab.manifests import service
from opnsense_lab.server import Response, Server
from support.loop import Replica
from support.scene import on

LOGIN = """echo run >> "$0.runs"
echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "kind": "ExecCredential", "status": {"token": "%s"}}'
"""


@pytest.fixture
def laptop(lab, tmp_path):
    """A kubeconfig that logs in to the lab with a command, and has a second context, whose server must not be asked."""
    other = Server(lambda _: Response(500), 0, None)
    other.start()
    (login := tmp_path / "login").write_text(LOGIN % lab.cluster.token)
    document = json.loads(lab.relay.kubeconfig.read_text())
    plugin = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "sh", "args": [str(login)]}
    document["users"][0]["user"] = {"exec": plugin}
    document["clusters"].append({"name": "other", "cluster": {"server": other.url}})
    document["contexts"].append({"name": "other", "context": {"cluster": "other"}})
    path = tmp_path / "config"

    def use_context(name):
        (tmp_path / "next").write_text(json.dumps(document | {"current-context": name}))
        (tmp_path / "next").replace(path)

    use_context("lab")
    logins = lambda: (tmp_path / "login.runs").read_text().count("run")  # noqa: E731
    yield SimpleNamespace(env={"KUBECONFIG": str(path)}, use_context=use_context, logins=logins, other=other.url)
    other.stop()
    assert other.requests == []


def test_a_plays_environment_counts_and_its_pass_keeps_one_cluster_and_one_login(lab, laptop, tmp_path):
    play = {
        "hosts": "localhost",
        "connection": "local",
        "gather_facts": False,
        "vars": {"pool": "203.0.113.77"},
        "environment": laptop.env | {"VIP_POOL": "{{ pool }}", "OPNSENSE_API_KEY_FILE": str(lab.key_file)},
        "tasks": [
            {"import_role": {"name": "opnsense_lb.kubernetes.opnsense_lb"}},
            {"debug": {"var": "hostvars.localhost"}},
        ],
    }
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    lab.create(service("web"))
    lab.relay.intercept = on("/leases/", lambda _, proceed: laptop.use_context("other") or proceed())
    shell = {
        "K8S_AUTH_HOST": laptop.other,
        "K8S_AUTH_API_KEY": "x",
        "VIP": "203.0.113.1",
        "OPNSENSE_API_KEY_FILE": "gone",
    }

    played = lab.run(
        "ansible-playbook", "-vvv", tmp_path / "play.yml", env=shell | {"ANSIBLE_HOME": str(tmp_path / "home")}
    )

    assert (played.returncode, lab.addresses(), laptop.logins()) == (0, {"web": ["203.0.113.77"]}, 1), played.stdout
    assert lab.cluster.token not in played.stdout + played.stderr
    assert list((tmp_path / "home/tmp").iterdir()) == []


def test_the_loop_keeps_its_cluster_and_its_login(lab, laptop):
    with Replica(lab, env=laptop.env) as loop:
        loop.settle()
        laptop.use_context("other")
        lab.create(service("web"))
        loop.wait_until(lambda: lab.addresses()["web"] or loop.log("error"))
        loop.settle()
        assert (loop.log("error"), laptop.logins()) == ([], 1)
        assert loop.said(f'in the context "lab" at {lab.relay.url}')


def test_teardown_removes_from_the_cluster_that_it_named_when_it_asked(lab, laptop):
    lab.create(service("web"))
    lab.reconcile()
    with lab.start("opnsense-lb", "teardown", env=laptop.env | {"PYTHONUNBUFFERED": "1"}) as asking:
        assert asking.stdout.readline() == f'Using the context "lab" at {lab.relay.url}.\n'
        laptop.use_context("other")
        _, complaint = asking.communicate("yes\n", timeout=300)
    assert (asking.returncode, lab.addresses()) == (0, {"web": []}), complaint


def test_a_busy_server_is_waited_for(lab):
    refusals = [Response(429, {"message": "too many requests"}, {"Retry-After": "1"})] * 3
    lab.relay.intercept = on("/nodes", lambda _, proceed: refusals.pop() if refusals else proceed())
    lab.create(service("web"))
    lab.reconcile()
    assert (refusals, lab.addresses()) == ([], {"web": ["203.0.113.10"]})


def test_pause_and_settings_pick_the_cluster_of_a_pass_and_read_only_what_they_need(lab, laptop):
    shell = {"K8S_AUTH_HOST": laptop.other, "K8S_AUTH_API_KEY": "x"}
    lab.settings = {"kubeconfig": laptop.env["KUBECONFIG"]}
    lab.reconcile(env=shell)
    config = lab.config(pools="{{ undefined }}", url="{{ undefined }}")

    paused, shown = (lab.run("opnsense-lb", name, "--config", config, env=shell) for name in ("pause", "settings"))

    assert (paused.returncode, shown.returncode) == (0, 0), paused.stderr + shown.stderr
    assert lab.reconcile(env=shell).pause


def test_status_lists_the_forwards_of_a_cluster_whose_context_went_with_it(lab):
    lab.create(service("web"))
    lab.reconcile()

    done = lab.run("opnsense-lb", "status", "--config", lab.config(context="deleted"))

    assert (done.returncode, "default/web" in done.stdout) == (0, True), done.stderr
    assert "from the firewall alone" in done.stdout + done.stderr
