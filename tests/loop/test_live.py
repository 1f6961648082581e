"""Live tables, clearing states and verifying, through the real playbook and the real loop."""

import math

from opnsense_lab.manifests import service
from support.loop import Replica
from support.pf import ONE, PF_PRIVILEGES, THREE, TWO


def test_a_node_leaves_with_no_save_stays_out_through_a_reset_and_what_pf_lacks_is_counted(lab):
    firewall = lab.firewall
    lab.grant(*PF_PRIVILEGES)
    lab.create(service("web", ports=[{"port": 80, "nodePort": 31000}]))
    with Replica(lab, live_tables=True, clear_states=True, verify=True) as loop:
        loop.settle()
        firewall.reset_counters()
        lab.set_ready("node-2", False)
        loop.wait_until(lambda: loop.said("update table"))
        loop.settle()
        firewall.run_full_refresh()
        loop.wait_until(lambda: len(loop.said("update table")) == 2)
        assert (lab.backends("web"), firewall.saves, firewall.reloads) == ([ONE, THREE], 0, 0)
        assert "has changed on the firewall" in loop.causes()[-1]

        state = firewall.states.connect("198.51.100.7", "203.0.113.10", 80, TWO, 31000)
        lab.cluster.delete("/api/v1/nodes/node-2")
        loop.wait_until(lambda: state not in firewall.states)

        firewall.faults.failed_loads = math.inf
        lab.create(service("new"))
        loop.wait_until(lambda: loop.metric("forwards_not_loaded") == 1)
