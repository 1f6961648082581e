"""A Service keeps its address through outages, restores and other tenants, and is told how it stands."""

import pytest

from opnsense_lab.manifests import endpoint_slice, service
from support.scene import CLAIM, FINALIZER
from support.world import ID

POOLS = [
    {"addresses": "203.0.113.10-203.0.113.20"},
    {"name": "closed", "addresses": "203.0.113.30", "namespaces": "team"},
    {"name": "network", "addresses": "203.0.113.1-203.0.113.2"},
    {"name": "home", "mode": "interface", "ports": 80, "namespaces": "team"},
]


@pytest.fixture
def world(world):
    """`web` holds the pool's second address, which it would not get again by chance."""
    world.create(service("web", loadBalancerIP="203.0.113.11"))
    world.reconcile(pools=POOLS)
    world.edit("web", loadBalancerIP=None)
    return world


def readiness(world):
    conditions = world.services["web"]["status"].get("conditions", ())
    return [(each["status"], each["reason"]) for each in conditions]


@pytest.mark.parametrize("kept", ["status", "claim", "rule"])
def test_any_one_of_status_claim_and_rule_is_enough_to_keep_an_address(world, kept):
    if kept != "status":
        world.services["web"]["status"]["loadBalancer"] = {}
    if kept != "claim":
        world.edit("web", annotations={CLAIM: None})
    if kept != "rule":
        world.firewall.reset()
    world.create(service("a", loadBalancerIP="203.0.113.11"))
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.11"], "a": []}


def test_last_weeks_backup_moves_nobody_back(world):
    last_week = world.firewall.saved.copy()
    world.edit("web", loadBalancerIP="203.0.113.15")
    world.create(service("b", loadBalancerIP="203.0.113.11"))
    world.reconcile()
    for name in ("web", "b"):
        world.edit(name, loadBalancerIP=None)
    with world.outage():
        world.attempt()
    world.firewall.restore(last_week)
    world.settle()
    assert (world.forwards("web"), world.forwards("b")) == (["203.0.113.15 80/tcp"], ["203.0.113.11 80/tcp"])


@pytest.mark.parametrize("place", ["203.0.113.11", "203.0.113.30", "203.0.113.1", "203.0.113.2", "wan/IPv4"])
def test_a_forged_claim_gets_no_more_than_a_request_would(world, place):
    world.create(service("forger"))
    world.services["forger"]["metadata"]["creationTimestamp"] = "2000-01-01T00:00:00Z"
    world.forge_claim("forger", place)
    with world.outage():
        world.attempt()
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.11"], "forger": ["203.0.113.10"]}


@pytest.mark.parametrize("place", ["198.51.100.7", "lan/IPv4"])
def test_a_forged_claim_outside_the_pools_opens_nothing(world, place):
    world.create(service("forger", 22))
    world.forge_claim("forger", place)
    world.services["forger"]["metadata"]["finalizers"] = [FINALIZER]
    assert world.settle().changes == ()
    assert f"No pool holds {place}. It stays reserved, with no rules" in world.warnings("forger")[0]


def test_a_copied_manifest_claims_nothing_even_once_the_original_has_gone(world):
    world.create(service("copy", annotations=world.services["web"]["metadata"]["annotations"]))
    world.delete("web")
    world.settle()
    assert world.addresses() == {"copy": ["203.0.113.10"]}


@pytest.mark.parametrize(
    "leave",
    [lambda w: w.delete("web"), lambda w: w.delete("web", force=True), lambda w: w.edit("web", type="NodePort")],
    ids=["deleted", "finalizer stripped", "another type"],
)
def test_a_service_that_leaves_takes_all_of_ours_with_it(world, leave):
    leave(world)
    world.settle()
    assert world.firewall.applied == type(world.firewall.applied)()
    assert not any(each["metadata"]["finalizers"] or world.claim("web") for each in world.services.values())


@pytest.mark.parametrize("calls", range(8))
def test_a_terminating_service_keeps_its_address_until_its_rules_are_gone(world, calls):
    world.delete("web")
    world.create(service("next", loadBalancerIP="203.0.113.11"))
    with world.outage(after_calls=calls):
        world.attempt()
    assert (world.addresses(), world.forwards("next")) == ({"web": ["203.0.113.11"], "next": []}, [])
    assert world.services["web"]["metadata"]["finalizers"] == [FINALIZER]
    assert "kubectl -n default patch service web" in world.warnings("web")[0]
    world.settle()
    assert (world.addresses(), world.forwards()) == ({"next": ["203.0.113.11"]}, ["203.0.113.11 80/tcp"])


def test_a_service_outside_the_watched_namespaces_keeps_everything(world):
    world.create(service("a", namespace="team", loadBalancerIP="203.0.113.11"))
    assert world.settle(namespaces="team").changes == ()
    assert "default/web holds it" in world.warnings("team/a")[0]


@pytest.mark.parametrize(("keep", "shown"), [(False, []), (True, ["203.0.113.11"])])
def test_an_outage_is_announced_once_and_the_same_address_returns(world, keep, shown):
    world.reconcile(keep_address_in_outage=keep, ready_condition=True)
    assert readiness(world) == [("True", "Synced")]
    with world.outage():
        world.attempt()
        with world.nothing_written():
            world.attempt()
    assert (world.addresses()["web"], readiness(world)) == (shown, [("False", "FirewallUnavailable")])
    world.settle()
    assert (world.addresses()["web"], readiness(world)) == (["203.0.113.11"], [("True", "Synced")])
    assert [event.partition(":")[0] for event in world.events("web")] == ["Synced", "FirewallUnavailable", "Synced"]


def test_an_outage_leaves_a_status_that_is_the_only_memory_of_the_address(world):
    world.edit("web", annotations={CLAIM: None})
    with world.outage():
        world.attempt()
    assert world.addresses()["web"] == ["203.0.113.11"]


def test_the_ready_condition_says_why_not_and_goes_with_its_setting(world):
    world.edit("web", loadBalancerSourceRanges=["fd00::/8"])
    world.settle(ready_condition=True)
    assert readiness(world) == [("False", "SourceRangesRefused")]
    world.settle(ready_condition=False)
    assert readiness(world) == []


def test_someone_elses_ready_condition_is_left_alone(world):
    world.services["web"]["status"]["conditions"] = [{"type": "Ready", "status": "False", "reason": "Theirs"}]
    world.reconcile(ready_condition=True)
    assert [condition["reason"] for condition in world.services["web"]["status"]["conditions"]] == ["Theirs"]


def test_a_problem_that_returns_is_announced_at_once(world):
    for ports in ([80, "9/sctp"], [80], [80, 443, "9/sctp"]):
        world.set_ports("web", *ports)
        world.settle()
    assert [event.partition(":")[0] for event in world.events("web")] == ["Synced", "PortRefused"] * 2


def test_a_second_problem_does_not_repeat_the_newest_event(world):
    world.set_ports("web", 80, "9/sctp")
    world.settle()
    world.edit("web", loadBalancerIP="junk")
    world.settle()
    assert [event.partition(":")[0] for event in world.events("web")] == ["Synced", "PortRefused", "NoVIP"]


@pytest.mark.parametrize(("kind", "reason"), [("vip_settings", "EnsureVIPFailed"), ("d_nat", "ApplyNATRulesFailed")])
def test_a_refused_write_is_told_to_its_own_service_only(world, kind, reason):
    world.create(service("new"))
    world.firewall.refuse(f"{kind}/set")
    world.reset_counters()
    world.attempt()
    assert (world.addresses()["new"], [each.partition(":")[0] for each in world.events("new")]) == ([], [reason])
    assert (world.warnings("web"), [path for _, path in world.cluster_writes() if "/web" in path]) == ([], [])


def test_a_rebuilt_cluster_is_refused_until_it_adopts_and_then_gets_its_addresses_back(world):
    world.cluster.uid = "rebuilt"
    world.create(service("web"))
    plan, _ = world.attempt()
    assert (plan.changes, f"opnsense_lb_adopt: [{ID}]" in plan.failure.message) == ((), True)
    world.settle(adopt=ID)
    assert world.addresses() == {"web": ["203.0.113.11"]}
    assert ID not in str(world.firewall.applied)


def test_renaming_the_cluster_rewrites_the_marks_and_nothing_else(world):
    assert {change.action for change in world.settle(name="prod").changes} == {"update"}
    assert ":k8s:" not in str(world.firewall.applied)


def test_a_port_stays_with_its_service_when_an_outage_empties_only_its_status(world):
    world.delete("web")
    world.create(service("a", 80, externalTrafficPolicy="Local"), endpoint_slice("a", "node-1"), service("b", 443))
    world.settle(pools={"addresses": "203.0.113.10", "shared": True})
    world.set_ports("b", 443, 80)
    world.create(endpoint_slice("a", "node-2"))
    with world.outage(after_calls=5):
        world.attempt()
    assert world.addresses() == {"a": [], "b": ["203.0.113.10"]}

    world.settle()

    assert (world.forwards("a"), world.forwards("b")) == (["203.0.113.10 80/tcp"], ["203.0.113.10 443/tcp"])


def test_a_forward_from_an_old_backup_does_not_put_a_service_where_its_port_is_taken(world):
    world.reconcile(pools={"addresses": "203.0.113.11-203.0.113.12", "shared": True})
    last_week = world.firewall.saved.copy()
    world.delete("web")
    world.create(service("next", loadBalancerIP="203.0.113.11"))
    world.reconcile()
    world.firewall.restore(last_week)
    world.create(service("web", 80, 443))
    world.settle()
    assert world.forwards("web") == ["203.0.113.12 443/tcp", "203.0.113.12 80/tcp"]


@pytest.mark.parametrize("stray", ["192.0.2.11", "203.0.113.15", "203.0.113.10", "198.51.100.77"])
def test_a_stray_write_to_the_status_is_repaired_and_moves_nobody(world, stray):
    world.create(service("older"))
    world.reconcile()
    world.services["web"]["status"]["loadBalancer"] = {"ingress": [{"ip": stray}]}
    world.create(service("next"))
    plan = world.settle()
    assert world.addresses() == {"web": ["203.0.113.11"], "older": ["203.0.113.10"], "next": ["203.0.113.12"]}
    assert {change.services for change in plan.changes} == {("default/next",)}


def test_a_stray_status_does_not_take_the_address_of_a_service_that_has_only_its_claim(world):
    world.firewall.reset()
    world.services["web"]["status"]["loadBalancer"] = {"ingress": [{"ip": "198.51.100.77"}]}
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.11"]}


def test_a_nodes_address_in_a_new_services_status_does_not_keep_it_pending(world):
    world.create(service("new") | {"status": {"loadBalancer": {"ingress": [{"ip": "192.0.2.11"}]}}})
    world.settle()
    assert world.addresses()["new"] == ["203.0.113.10"]


@pytest.mark.parametrize("entry", [{"ipMode": "VIP"}, {"ipMode": "Proxy", "hostname": "web.example"}], ids=str)
def test_a_status_that_we_would_not_write_is_rewritten(world, entry):
    world.services["web"]["status"]["loadBalancer"] = {"ingress": [{"ip": "203.0.113.11", **entry}]}
    world.settle()
    assert world.services["web"]["status"]["loadBalancer"] == {"ingress": [{"ip": "203.0.113.11", "ipMode": "Proxy"}]}


def test_a_runner_with_a_wrong_key_empties_no_status(world):
    world.firewall.users.clear()
    assert (world.attempt()[0].failure.kind, world.addresses()) == ("setup", {"web": ["203.0.113.11"]})


def test_an_orphan_is_announced_as_cleaned_only_once_it_is(world):
    def announced():
        return [each["reason"] for each in world.cluster.objects["Event"].values()].count("OrphansCleaned")

    world.delete("web", force=True)
    world.firewall.refuse("d_nat/del_rule")
    world.attempt()
    assert announced() == 0
    world.firewall.behave()
    world.settle()
    assert announced() == 1


def test_a_service_that_is_recreated_in_mid_pass_is_no_problem_and_gets_nothing_of_its_predecessors(world):
    world.create(service("new"))
    world.before_step["claim"] = lambda: world.create(service("new", 8080))
    world.reconcile()
    assert (world.summary.problems, world.forwards("new"), world.claim("new")) == ((), [], "")


def test_a_stray_status_does_not_move_a_service_that_is_closed_for_now(world):
    world.edit("web", loadBalancerSourceRanges=["typo"])
    world.settle()
    world.write_status("web", "203.0.113.15")
    world.settle()
    world.edit("web", loadBalancerSourceRanges=None)
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.11"]
