"""An upgrade finds what a release stored, and has nothing to change."""

from compatibility import state
from compatibility.outputs import plan_json, wait_for_a_pass
from support.loop import Replica


def lease_versions(lab):
    return {
        each["metadata"]["name"]: each["metadata"]["resourceVersion"] for each in lab.cluster.get(state.LEASES)["items"]
    }


def test_what_a_release_stored_gives_an_empty_plan_and_a_quiet_pass(lab, release):
    recorded = release.read("state/at_rest")
    state.load(lab, recorded)
    shown = {name: addresses for name, addresses in lab.addresses().items() if addresses}
    leases = lease_versions(lab)

    [plan] = plan_json(lab)["clusters"]

    assert (plan["failure"], plan["changes"]) == (None, [])
    served = [row for row in plan["services"] if row["state"] == "served"]
    assert {row["service"].removeprefix("default/"): row["addresses"] for row in served} == shown != {}

    with lab.nothing_written(), Replica(lab) as loop:
        wait_for_a_pass(loop)
        assert loop.log("error") == []

    # An old and a new runner take turns only if they use the same Leases.
    used = {name for name, version in lease_versions(lab).items() if version != leases.get(name)}
    assert used == leases.keys() != set()


def test_an_apply_that_a_release_still_owed_is_planned(lab, release):
    state.load(lab, release.read("state/at_rest") | {"leases": release.read("state/leases_owing_an_apply")})
    [plan] = plan_json(lab)["clusters"]
    assert [(change["action"], change["kind"]) for change in plan["changes"]] == [("apply", "firewall")]
