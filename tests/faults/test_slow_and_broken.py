"""A firewall that is slow, or broken by someone else, through the real playbook and real connections."""

import threading
from contextlib import closing

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds.alias import Alias
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import Access
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.client import Client, SlowError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.deadline import Deadline
from opnsense_lab.manifests import service
from opnsense_lab.simulator import Simulator, Trickle
from support.loop import wait_until
from support.scene import LOCK, on


@pytest.mark.parametrize("head", [False, True], ids=["body", "headers"])
def test_an_answer_that_trickles_in_ends_at_the_deadline(head):
    given_up = threading.Event()
    with Simulator() as firewall:
        # Each byte comes well within a socket's timeout, and the whole answer would take minutes.
        firewall.trickle = Trickle(1, lambda: given_up.wait(0.1), head)
        access = Access(firewall.url, firewall.key, firewall.secret, fingerprint=firewall.fingerprint)
        with closing(Client(access, Deadline(1))) as client, pytest.raises(SlowError, match="did not answer in time"):
            client.search(Alias)
        given_up.set()


def test_the_lock_is_renewed_while_a_reload_runs(lab):
    def reload_until_renewed(_, proceed):
        before = lab.cluster.get(LOCK)["spec"]["renewTime"]
        wait_until(lambda: lab.cluster.get(LOCK)["spec"]["renewTime"] != before)
        return proceed()

    lab.create(service("web"))
    lab.firewall.intercept = on("d_nat/apply", reload_until_renewed)
    lab.reconcile(lock_seconds=24)
    assert lab.addresses() == {"web": ["203.0.113.10"]}


def test_broken_objects_of_others_and_applies_that_leave_something_out_stop_no_service(lab):
    lab.create(service("web"))
    lab.reconcile()
    admin = lab.firewall.admin
    for uuid in (*lab.firewall.saved.rules, *lab.firewall.saved.vips):
        admin.delete(uuid, apply=False)
    admin.add_unloadable_alias("Countries")
    admin.add_rule(descr="Old tunnel", protocol="icmp", port=22, interface="opt1")
    lab.firewall.faults.skipped_refreshes = 1
    lab.set_ready("node-3", False)

    said = " ".join(map(str, lab.reconcile().problems))

    assert ('"Countries"' in said, '"Old tunnel"' in said) == (True, True)
    assert (lab.addresses(), lab.backends("web")) == ({"web": ["203.0.113.10"]}, ["192.0.2.11", "192.0.2.12"])
    assert ("wan", "203.0.113.10") in lab.firewall.live_addresses
    assert '"Countries" (1)' in lab.run("opnsense-lb", "doctor").stdout
