import yaml

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from support.loop import Replica
from support.scene import on

LEASES = "/apis/coordination.k8s.io/v1/leases"


def traces(lab):
    """Whatever of ours is in the cluster, Events aside: those expire."""
    services = lab.cluster.get("/api/v1/services")["items"]
    carried = [(s["metadata"].get("finalizers"), s["metadata"].get("annotations"), s["status"]) for s in services]
    leases = [lease["metadata"]["name"] for lease in lab.cluster.get(LEASES)["items"]]
    return [each for each in carried if each != (None, None, {"loadBalancer": {}})] + [
        n for n in leases if "opnsense" in n
    ]


def served(lab):
    """Serve two Services beside the administrator's objects, and return the firewall as it was before."""
    lab.firewall.admin.add_vip("203.0.113.5", descr="theirs")
    lab.firewall.admin.add_rule(destination="203.0.113.5", port=25, descr="theirs")
    before = lab.firewall.backup()
    lab.create(service("web", loadBalancerSourceRanges=["10.0.0.0/8"]), service("dns", "53/udp", namespace="other"))
    lab.reconcile(ready_condition=True)
    return before


def test_teardown_asks_survives_a_failure_and_leaves_no_trace(lab_of_each_release):
    lab = lab_of_each_release
    before = served(lab)

    with lab.nothing_written():
        declined = lab.run("opnsense-lb", "teardown", typed="n\n")
    assert (declined.returncode, "delete vip 203.0.113.10" in declined.stdout) == (1, True)

    lab.firewall.intercept = on("d_nat/apply", lambda *_: Response(502, "bad gateway"))
    assert lab.run("opnsense-lb", "teardown", "--yes").returncode == 1
    assert lab.service("web")["metadata"]["finalizers"]

    lab.firewall.intercept = None
    done = lab.run("opnsense-lb", "teardown", typed="yes\n", env={"VIP_POOL": "", "WATCH_NAMESPACE": "default"})
    assert (done.returncode, traces(lab)) == (0, []), done
    assert lab.firewall.saved == lab.firewall.applied == before


def test_the_playbook_removes_nothing_until_it_is_confirmed(lab):
    before = served(lab)
    with lab.nothing_written():
        asked = lab.run("ansible-playbook", "playbooks/teardown.yml")
    assert asked.returncode != 0
    assert "release service default/web" in asked.stdout

    lab.run("ansible-playbook", "playbooks/teardown.yml", "-e", "opnsense_lb_teardown_confirmed=true")
    assert (traces(lab), lab.firewall.applied) == ([], before)


def test_teardown_refuses_while_a_loop_is_running_wherever_its_lease_is(lab):
    served(lab)
    with Replica(lab, lease_namespace="default", lease_name="opnsense-elsewhere") as loop:
        loop.settle()
        with lab.nothing_written():
            refused = lab.run("opnsense-lb", "teardown", "--yes")
        assert (refused.returncode, "A loop is running" in refused.stderr) == (1, True)
        loop.process.terminate()
        loop.exit_status()

    # Nor does it wait for as long as an abandoned one asks.
    forever = {"spec": {"holderIdentity": "nobody", "leaseDurationSeconds": 10**9}}
    lab.cluster.patch("/apis/coordination.k8s.io/v1/namespaces/default/leases/opnsense-elsewhere", forever)
    assert (lab.run("opnsense-lb", "teardown", "--yes").returncode, traces(lab)) == (0, [])


def test_services_are_released_when_the_firewall_is_gone_for_good(lab):
    served(lab)
    lab.firewall.stop()
    lab.delete("web")
    done = lab.run("opnsense-lb", "teardown", "--yes", "--without-firewall", env={"OPNSENSE_URL": ""})
    assert (done.returncode, lab.service("web"), traces(lab)) == (0, None, [])


def test_the_firewall_is_cleaned_when_the_cluster_is_gone_for_good(lab):
    before = served(lab)
    cluster_id = lab.rules()[0]["descr"].split(":")[2].split()[0]
    lab.reset_counters()

    assert lab.run("opnsense-lb", "teardown", "--yes", "--id", "").returncode == 2
    mistyped = lab.run("opnsense-lb", "teardown", "--id", "a0000000")
    assert "Nothing on the firewall has the ID a0000000" in mistyped.stdout
    done = lab.run("opnsense-lb", "teardown", "--yes", "--id", cluster_id, env={"KUBECONFIG": "/nonexistent"})

    assert (done.returncode, lab.firewall.saved, lab.firewall.applied) == (0, before, before)
    assert lab.relay.requests == []


def test_a_play_in_check_mode_removes_nothing_even_if_it_is_confirmed(lab, tmp_path):
    served(lab)
    role = {"name": "opnsense_lb.kubernetes.opnsense_lb", "tasks_from": "teardown"}
    play = {"hosts": "localhost", "gather_facts": False, "check_mode": True, "tasks": [{"import_role": role}]}
    (tmp_path / "play.yml").write_text(yaml.safe_dump([play]))
    with lab.nothing_written():
        played = lab.run("ansible-playbook", tmp_path / "play.yml", "-e", "opnsense_lb_teardown_confirmed=true")
    assert played.returncode == 0, played.stdout
