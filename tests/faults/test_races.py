"""Others act while a pass is under way."""

import threading
from concurrent.futures import ThreadPoolExecutor

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from support.clock import Clock
from support.loop import wait_until
from support.scene import LOCK, on


def once_before(part_of_path, act):
    """Act just before the first write with this in its path."""
    first = threading.Semaphore(1)

    def intercept(request, proceed):
        if request.method != "GET" and part_of_path in request.path and first.acquire(blocking=False):
            act()
        return proceed()

    return intercept


def test_two_passes_that_start_together_take_turns(lab):
    lab.create(*(service(f"web-{number}") for number in range(3)))

    def hold_until_the_other_waits():
        start = len(lab.relay.requests)
        wait_until(lambda: sum(path == LOCK for _, path in lab.relay.requests[start:]) >= 3)

    lab.firewall.intercept = once_before("vip_settings/set", hold_until_the_other_waits)
    with ThreadPoolExecutor() as pool:
        printed = list(pool.map(lambda _: lab.run("opnsense-lb", "once"), range(2)))

    assert [each.returncode for each in printed] == [0, 0]
    assert sum("Nothing to change" in each.stdout for each in printed) == 1
    assert sum("Waiting for the lock" in each.stderr for each in printed) == 1
    assert (len(lab.rules()), lab.firewall.saves) == (3, 3)


def test_a_pass_that_loses_the_lock_writes_nothing_more(lab):
    lab.create(service("web"))
    usurp = once_before("search_rule", lambda: lab.cluster.patch(LOCK, {"spec": {"holderIdentity": "usurper"}}))
    lab.firewall.intercept = usurp
    with lab.nothing_written():
        assert "lost the lock" in lab.attempt().failure.message
    assert lab.cluster.get(LOCK)["spec"]["holderIdentity"] == "usurper"


def test_a_deleted_lock_counts_as_marked(lab):
    lab.create(service("web"))
    lab.reconcile()
    lab.firewall.applied.rules.clear()
    lab.cluster.delete(LOCK)
    lab.reconcile()
    assert lab.forwards() == ["203.0.113.10 80/tcp"]


def test_a_save_that_outlasts_the_lock_and_lands_late_leaves_no_twin(lab):
    lab.create(service("web"))
    may_land, has_landed = threading.Event(), threading.Event()

    def slow(request, proceed):
        if "d_nat/set" not in request.path:
            return proceed()
        lab.firewall.intercept = None
        may_land.wait(200)
        proceed()
        has_landed.set()
        return None

    lab.firewall.intercept = slow
    assert "opnsense_lb_lock_seconds" in lab.attempt(lock_seconds=8).failure.message
    assert (lab.addresses(), lab.forwards()) == ({"web": []}, [])
    lab.reconcile()
    may_land.set()
    wait_until(has_landed.is_set)
    assert len(lab.firewall.saved.rules) == 2

    lab.reconcile()

    assert (lab.forwards(), lab.addresses()) == (["203.0.113.10 80/tcp"], {"web": ["203.0.113.10"]})
    assert lab.firewall.saved == lab.firewall.applied


def test_what_the_administrator_takes_over_after_the_plan_is_not_touched(lab):
    lab.create(service("edited"), service("deleted"))
    lab.reconcile()
    lab.edit("edited", sessionAffinity="ClientIP")
    lab.delete("deleted")
    lab.create(service("new", loadBalancerIP="203.0.113.50"))
    taken = {}

    def take_over():
        for uuid in list(lab.firewall.saved.rules):
            lab.firewall.admin.edit(uuid, {"descr": "mine now"})
        taken.update(lab.firewall.backup().rules)

    lab.relay.intercept = once_before("/services/new", take_over)
    lab.reconcile()
    assert lab.addresses()["new"] == ["203.0.113.50"]
    lab.reconcile()

    assert len(taken) == 2
    assert taken.items() <= lab.firewall.saved.rules.items()
    assert lab.service("deleted") is None


def test_a_rule_deleted_just_before_its_update_comes_back_whole(lab_of_each_release):
    lab = lab_of_each_release
    lab.create(service("web"))
    lab.reconcile()
    [(uuid, was)] = lab.firewall.backup().rules.items()
    lab.edit("web", sessionAffinity="ClientIP")
    lab.firewall.intercept = once_before("d_nat/set", lambda: lab.firewall.admin.delete(uuid))

    lab.reconcile()

    [rule] = lab.rules()
    assert rule == was | {"poolopts": "round-robin sticky-address", "sequence": rule["sequence"]}


def test_no_address_stays_live_when_the_last_of_a_list_was_just_deleted(lab_of_each_release):
    lab = lab_of_each_release
    live = lab.firewall.live_addresses
    lab.create(service("a"), service("b"), service("c"))
    lab.reconcile()
    last = max(lab.firewall.saved.vips, key=lambda uuid: lab.firewall.saved.vips[uuid]["subnet"])
    for name in "abc":
        lab.delete(name)
    lab.firewall.intercept = once_before("vip_settings/del_item", lambda: lab.firewall.admin.delete(last))

    lab.reconcile()

    assert (lab.addresses(), lab.vips(), lab.firewall.live_addresses) == ({}, [], live)


def test_a_service_recreated_in_mid_pass_gets_nothing_meant_for_its_predecessor(lab):
    def recreate(name):
        lab.cluster.patch(f"/api/v1/namespaces/default/services/{name}", {"metadata": {"finalizers": None}})
        lab.delete(name)
        lab.create(service(name, 8080))

    lab.create(service("early"), service("late"))
    before_claim = once_before("/services/early", lambda: recreate("early"))
    before_status = once_before("/services/late/status", lambda: recreate("late"))
    lab.relay.intercept = lambda request, proceed: before_claim(request, lambda: before_status(request, proceed))

    assert lab.reconcile().problems == ()
    assert (lab.addresses(), lab.rules("early")) == ({"early": [], "late": []}, [])
    assert all("finalizers" not in lab.service(name)["metadata"] for name in ("early", "late"))

    lab.reconcile()
    assert lab.forwards() == ["203.0.113.10 8080/tcp", "203.0.113.11 8080/tcp"]
    assert lab.addresses() == {"early": ["203.0.113.10"], "late": ["203.0.113.11"]}


def test_a_slow_cluster_is_no_firewall_outage(lab, tmp_path):
    lab.create(service("web"))
    clock = Clock(tmp_path)

    def answer_late(_, proceed):
        wait_until(lambda: lab.firewall.requests)
        clock.set_ahead(400)
        return proceed()

    lab.relay.intercept = on("/nodes", answer_late)
    lab.reconcile(lock_seconds=600, env=clock.environment)
    assert lab.addresses() == {"web": ["203.0.113.10"]}


def test_an_orphan_is_announced_as_cleaned_only_once_it_is(lab):
    [web] = lab.create(service("web"))
    lab.reconcile()
    lab.cluster.patch(lab.cluster.path(web), {"metadata": {"finalizers": None}})
    lab.delete("web")
    refusal = Response(500, {"errorTitle": "In use", "errorMessage": "Not now"})

    lab.firewall.intercept = on("del_rule", lambda *_: refusal)
    lab.reconcile()
    assert "OrphansCleaned" not in [event["reason"] for event in lab.events("web")]

    lab.firewall.intercept = None
    lab.reconcile()
    assert lab.events("web")[-1]["reason"] == "OrphansCleaned"
