"""An apply that answers OK is checked against what pf has loaded."""

import math

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.simulator import FIREWALL_LOG, FIREWALL_STATISTICS, PF_TABLES, SHOW_STATES, SYSTEM_STATUS
from support.pf import MIXED_POOLS, POOL, grant, reasons


@pytest.fixture
def world(world):
    grant(world)
    world.create(service("old"))
    world.settle(verify=True)
    world.reset_counters()
    return world


def unload(world):
    world.firewall.applied.rules.clear()


def test_every_shape_of_forward_is_recognised(world):
    home = {"name": "home", "mode": "interface", "interface": "wan", "ports": ["8443/tcp"]}
    both = {"ipFamilies": ["IPv4", "IPv6"], "loadBalancerSourceRanges": ["10.0.0.0/8", "fd00::/8"]}
    world.create(service("named", 443, 8080, 5432, "53/udp", 12345, sessionAffinity="ClientIP", **both))
    world.create(service("home", 8443, annotations={"opnsense.org/pool": "home"}))
    pools = [{"name": "a", "addresses": ["203.0.113.10-20", "2001:db8:1::10"], "log": True}, home]
    world.settle(pools=pools, reflection="enable", firewall_pass="pass", live_tables=True)
    assert (len(world.rules()), reasons(world), world.summary.pf.unloaded_forwards) == (12, [], 0)


def test_a_load_that_fails_once_is_repeated_in_the_same_pass(world):
    world.create(service("new"))
    world.firewall.faults.failed_loads = 1
    world.reconcile()
    assert (world.firewall.reloads, len(world.rules("new")), reasons(world)) == (2, 1, [])


def test_a_forward_that_never_loads_is_applied_twice_and_then_only_reported(world):
    world.create(service("new"))
    world.firewall.faults.failed_loads = math.inf
    world.reconcile()
    assert (world.firewall.reloads, world.summary.degraded) == (2, {"default/new": ("ForwardNotLoaded",)})
    assert world.warnings("new")[-1].endswith('/tmp/rules.debug:57: syntax error".')
    world.clock.sleep(3600)
    with world.nothing_written():
        world.reconcile()
    assert (reasons(world), world.summary.pf.unloaded_forwards) == (["ForwardNotLoaded"], 1)

    world.firewall.faults.failed_loads = 0
    world.firewall.apply_rules()
    world.settle()
    assert (world.events("new")[-1].startswith("Synced"), world.summary.pf.unloaded_forwards) == (True, 0)


@pytest.mark.parametrize("fault", ["its rule is refused", "it cannot be claimed"])
def test_a_service_whose_changes_are_never_made_hides_no_other_forward_that_pf_lacks(world, fault):
    unload(world)
    world.firewall.faults.failed_loads = math.inf
    world.reconcile()
    world.create(service("bad"))
    if fault == "its rule is refused":
        world.firewall.refuse("d_nat/", naming="default/bad")
    else:
        world.deny("PATCH", "/services/bad")
    for _ in range(3):
        world.reset_counters()
        world.attempt()
        assert world.summary.degraded == {"default/old": ("ForwardNotLoaded",)}
    assert world.firewall.reloads == 0


@pytest.mark.parametrize("failed_loads", [0, math.inf])
def test_a_forward_that_goes_between_passes_is_applied_once(world, failed_loads):
    unload(world)
    world.firewall.faults.failed_loads = failed_loads
    world.reconcile()
    world.reconcile()
    assert (world.firewall.reloads, world.firewall.saves) == (1, 0)
    assert reasons(world) == ["ForwardNotLoaded"] * bool(failed_loads)


def test_an_earlier_form_of_a_forward_does_not_pass_for_it(world):
    world.firewall.faults.failed_loads = math.inf
    world.edit("old", loadBalancerSourceRanges=["10.0.0.0/8"])
    world.reconcile()
    assert reasons(world) == ["ForwardNotLoaded", "ForwardStillLoaded"]
    assert "Now:" not in world.events("old", exposure=True)[-1]


@pytest.mark.parametrize("interrupted", [False, True])
def test_the_finalizer_waits_until_pf_has_dropped_the_forward(world, interrupted):
    world.firewall.faults.failed_loads = math.inf
    world.delete("old")
    if interrupted:
        world.before_step["write_firewall"] = lambda: world.firewall.fail("pf_statistics")
    for _ in range(3):
        world.reconcile()
        world.firewall.behave()
        assert (list(world.services), world.firewall.saved.rules) == (["old"], {})
    assert (world.firewall.reloads, "pf still forwards 80/tcp" in world.warnings("old")[-1]) == (3, True)
    world.firewall.faults.failed_loads = 0
    world.firewall.apply_rules()
    world.settle()
    assert world.services == {}


def test_someone_elses_rule_to_our_nodes_is_no_leftover(world):
    world.admin.add_rule(destination="203.0.113.99", port=25, target=world.rules()[0]["target"])
    world.firewall.apply_rules()
    with world.nothing_written():
        world.reconcile()
    assert reasons(world) == []


@pytest.mark.parametrize("lost", ["guard", "twin", "an interface"])
def test_guards_twins_and_interfaces_are_each_read_back(world, lost):
    world.create(service("in", annotations={POOL: "in"}), service("home", 8443, annotations={POOL: "home"}))
    world.settle(pools=MIXED_POOLS, hairpin=False)
    rules = world.firewall.applied.rules
    [uuid] = (
        key
        for key, rule in rules.items()
        if (rule["nordr"] == "1", "#inside" in rule["descr"]) == (lost != "twin", lost == "twin")
    )
    rules[uuid] |= {"interface": "wan"} if lost == "an interface" else {"disabled": "1"}
    world.reset_counters()
    world.reconcile()
    assert (world.firewall.reloads, world.firewall.applied.rules) == (1, world.firewall.saved.rules)


def test_a_range_that_should_be_gone_is_seen(world):
    [rule] = world.firewall.applied.rules.values()
    world.firewall.applied.rules["range"] = rule | {"destination.port": "7000-7009"}
    world.firewall.faults.failed_loads = math.inf
    world.reconcile()
    assert "pf still forwards 7000/tcp" in world.warnings("old")[-1]


def test_a_key_that_may_not_look_counts_nothing_and_keeps_the_record_of_one_that_may(world):
    unload(world)
    world.firewall.faults.failed_loads = math.inf
    world.reconcile(verify="auto")
    grant(world, but=[FIREWALL_STATISTICS])
    world.reconcile()
    assert (world.summary.pf.unloaded_forwards, reasons(world)) == (0, [])
    grant(world)
    world.clock.sleep(3600)
    world.reconcile()
    assert (world.summary.pf.unloaded_forwards, world.firewall.reloads) == (1, 1)


def test_a_disabled_rule_is_not_missed(world):
    world.admin.edit(next(iter(world.firewall.saved.rules)), {"disabled": "1"})
    world.reconcile()
    assert (world.firewall.reloads, reasons(world)) == (1, ["RuleDisabled"])


@pytest.mark.parametrize(
    ("lacking", "age", "hint"), [([SYSTEM_STATUS], 0, SYSTEM_STATUS), ([FIREWALL_LOG], 0, "log"), ([], 3600, "log")]
)
def test_an_error_that_is_hidden_or_old_is_not_quoted(world, lacking, age, hint):
    grant(world, but=lacking)
    unload(world)
    world.firewall.load_error = "syntax error", world.clock.time() - age
    world.firewall.answer_with("d_nat/apply", {"status": "OK"})
    world.reconcile()
    [warning] = world.warnings("old")
    assert (hint in warning, "syntax error" in warning) == (True, False)


def test_a_runner_with_no_memory_reports_it_and_does_not_reload_at_every_pass(world):
    unload(world)
    world.deny("GET", "-state")
    world.reconcile()
    assert (world.firewall.reloads, reasons(world)) == (0, ["ForwardNotLoaded", "MemoryUnavailable"])


def test_without_the_privilege_a_change_is_said_to_be_unchecked(world):
    grant(world, but=[FIREWALL_STATISTICS])
    world.create(service("new"))
    world.reconcile(verify="auto")
    [applied] = (row for row in world.summary.changes if row.action == "apply")
    assert (len(world.rules("new")), reasons(world), "not checked" in applied.reason) == (1, [], True)


@pytest.mark.parametrize(
    ("setting", "privilege"),
    [("live_tables", PF_TABLES), ("clear_states", SHOW_STATES), ("verify", FIREWALL_STATISTICS)],
)
def test_the_doctor_checks_the_privilege_of_a_setting_that_is_true(world, setting, privilege):
    grant(world, but=[privilege])
    assert any(privilege in each and each.startswith("error") for each in world.doctor(**{setting: True}))
    grant(world)
    assert world.doctor() == []
