import json
import os
import pty

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import to_plain
from opnsense_lab.manifests import service
from support.scene import key_of


def read_only(lab):
    """The environment of someone who may only look, on both sides."""
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "plan-viewer"}}
    resources = ["services", "endpointslices", "nodes", "namespaces", "leases"]
    rules = [
        {"apiGroups": ["", "discovery.k8s.io", "coordination.k8s.io"], "resources": resources, "verbs": ["get", "list"]}
    ]
    subjects = [{"kind": "ServiceAccount", "name": "viewer", "namespace": "default"}]
    lab.create(
        {**rbac, "kind": "ClusterRole", "rules": rules},
        {
            **rbac,
            "kind": "ClusterRoleBinding",
            "subjects": subjects,
            "roleRef": {"kind": "ClusterRole", **rbac["metadata"]},
        },
    )
    kubeconfig = lab.cluster.kubeconfig_for(lab.cluster.service_account_token("default", "viewer"), lab.relay.url)
    user = lab.firewall.add_user(read_only=True)
    return {"KUBECONFIG": str(kubeconfig), **key_of(user)}


def test_the_plan_is_exactly_what_the_next_pass_does(lab):
    env = read_only(lab)

    def drift():
        lab.firewall.admin.edit(next(iter(lab.firewall.saved.rules)), {"local-port": "22"})
        lab.firewall.admin.edit(*lab.firewall.saved.aliases, {"content": "192.0.2.99"})

    stories = {
        "create": lambda: lab.create(service("web", 80, 443), service("stuck", "9/sctp")),
        "change": lambda: lab.edit("web", loadBalancerIP="203.0.113.50"),
        "drift": drift,
        "delete": lambda: lab.delete("web"),
    }
    for name, story in stories.items():
        story()
        with lab.nothing_written():
            planned = lab.run("opnsense-lb", "plan", "--json", "--detailed-exitcode", env=env)
        [cluster] = json.loads(planned.stdout)["clusters"]
        assert (cluster["context"], cluster["server"]) == ("lab", lab.relay.url)
        before = lab.firewall.backup()

        done = lab.reconcile()

        assert (name, planned.returncode, cluster["changes"]) == (name, 2, to_plain(done.changes))
        assert cluster["problems"] == to_plain(done.problems)
        shown = {row["service"][8:]: row["addresses"] for row in cluster["services"] if row["state"] != "leaving"}
        assert shown == lab.addresses()
        kinds = [change["kind"] for change in cluster["changes"]]
        for kind, table in (("vip", "vips"), ("alias", "aliases"), ("rule", "rules")):
            was, now = getattr(before, table), getattr(lab.firewall.applied, table)
            assert kinds.count(kind) == sum(was.get(uuid) != now.get(uuid) for uuid in {*was, *now})
    assert lab.run("opnsense-lb", "plan", "--detailed-exitcode", env=env).returncode == 0
    assert lab.run("opnsense-lb", "plan", "--detailed-exitcode", env={"VIP_POOL": "junk"}).returncode == 1


def test_the_plan_is_a_table_with_colour_only_on_a_terminal(lab):
    lab.create(service("web", 80, 443), service("stuck", loadBalancerIP="junk"))
    piped = lab.run("opnsense-lb", "plan")
    assert piped.returncode == 0
    assert piped.stdout.splitlines()[:8] == [
        f'Using the context "lab" at {lab.relay.url}.',
        "",
        "SERVICE        ADDRESS       PORTS           BACKENDS                          STATE    REASON",
        "default/stuck  -             -               -                                 pending  NoVIP",
        "default/web    203.0.113.10  80/tcp,443/tcp  192.0.2.11,192.0.2.12,192.0.2.13  served   -",
        "",
        "POOL     USED  SIZE",
        "default  1     241",
    ]
    assert "\x1b" not in piped.stdout

    screen, terminal = pty.openpty()
    lab.run("opnsense-lb", "plan", stdout=terminal, env={"TERM": "xterm", "NO_COLOR": ""})
    assert b"\x1b[1mSERVICE" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_a_strict_plan_fails_for_a_service_that_would_be_pending_or_get_a_warning(lab):
    def strict(*flags):
        printed = lab.run("opnsense-lb", "plan", "--strict", *flags)
        return printed.returncode, printed.stderr

    lab.create(service("web"))
    assert strict() == (0, "")

    lab.create(service("partly", 80, "9/sctp"))
    assert strict("--detailed-exitcode") == (1, "opnsense-lb: --strict: default/partly would get a Warning.\n")

    lab.create(service("stuck", loadBalancerIP="junk"))
    code, said = strict("--json")
    assert (code, "default/stuck would be pending" in said) == (1, True)


def test_settings_prints_a_file_that_makes_no_difference_and_plan_starts_with_one(lab, tmp_path):
    lab.firewall.interfaces["wan"].description = "{{ 1 + 1 }}"
    lab.create(service("web"))
    given = tmp_path / "given.yml"
    given.write_text("opnsense_lb_pools: [{name: '010', addresses: 203.0.113.64/28, interface: !unsafe '{{ 1 + 1 }}'}]")
    assert lab.run("opnsense-lb", "once", "--config", given).returncode == 0

    printed = tmp_path / "printed.yml"
    printed.write_text(lab.run("opnsense-lb", "settings").stdout)
    with lab.nothing_written():
        again = lab.run("opnsense-lb", "once", "--config", printed)
        without = lab.run("opnsense-lb", "once", env={"VIP_POOL": ""})
        refused, planned = (lab.run("opnsense-lb", name) for name in ("once", "plan"))
        [document] = json.loads(lab.run("opnsense-lb", "plan", "--json").stdout)["clusters"]

    assert again.stdout == without.stdout == "1 Service served, 0 pending. Nothing to change.\n"
    assert (refused.returncode, planned.returncode) == (2, 0)
    assert "pools: 010 -> default" in refused.stderr
    assert "pools: 010 -> default" in planned.stdout.partition("SERVICE")[0]
    assert document["settings"]["differences"][0] == {"setting": "pools", "in_force": "010", "given": "default"}
