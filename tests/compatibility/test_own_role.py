"""A user's copy of a release's role works with today's plugins."""

from compatibility import state
from compatibility.outputs import play
from opnsense_lab.manifests import service
from support.scene import FINALIZER


def test_a_copy_of_the_role_creates_pauses_changes_deletes_rests_and_tears_down(lab, release):
    def run(entry_point="main"):
        play(lab, "own_role", own_role=release.role, entry_point=entry_point)

    untouched = lab.firewall.backup()
    lab.create(service("dns", "53/udp"), service("web", 80))
    run("doctor")
    run()
    assert lab.addresses() == {"dns": ["203.0.113.10"], "web": ["203.0.113.11"]}
    assert lab.forwards() == ["203.0.113.10 53/udp", "203.0.113.11 80/tcp"]
    assert lab.service("web")["metadata"]["finalizers"] == [FINALIZER]

    lab.edit("web", ports=[{"port": 443}])
    lab.set_ready("node-3", False)
    lab.delete("dns")
    assert lab.run("ansible-playbook", "playbooks/pause.yml").returncode == 0
    with lab.nothing_written():
        run()
    assert lab.run("ansible-playbook", "playbooks/resume.yml").returncode == 0
    run()
    assert (lab.forwards(), lab.backends("web")) == (["203.0.113.11 443/tcp"], ["192.0.2.11", "192.0.2.12"])
    assert (lab.addresses(), lab.vips()) == ({"web": ["203.0.113.11"]}, ["203.0.113.11"])

    with lab.nothing_written():
        run()

    lab.settings = {"teardown_confirmed": True}
    run("teardown")
    assert lab.firewall.saved == lab.firewall.applied == untouched
    assert (lab.addresses(), lab.service("web")["metadata"].get("finalizers")) == ({"web": []}, None)
    assert lab.cluster.get(state.LEASES)["items"] == []
