"""Whatever a pass would warn of, `doctor`, `plan`, `status` and `explain` each show, once."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.notices import REASONS, Effect
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import from_plain
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.summary import Summary
from opnsense_lab.manifests import endpoint_slice, service
from opnsense_lab.simulator import (
    ALIASES,
    DESTINATION_NAT,
    FIREWALL_STATISTICS,
    INTERFACE_STATUS,
    PF_TABLES,
    SHOW_STATES,
    SOURCE_NAT,
    UNBOUND,
    VIRTUAL_IPS,
    User,
)
from opnsense_lb.commands.status import print_overview
from opnsense_lb.playbooks import Target
from support.breakage import (
    BREAKS,
    LAN,
    MENTIONS,
    NAMED,
    WAN,
    created,
    exists,
    firewall_down,
    lose_the_address,
    then,
)
from support.old_balancer import classless
from support.pf import grant

# Only a pass that writes, or the loop's health checks, can find these.
NOT_FROM_A_PLAN = {
    "ClaimFailed",
    "StatusPatchFailed",
    "EnsureVIPFailed",
    "ApplyNATRulesFailed",
    "CleanupBlocked",
    "SyncFailed",
    "ForeignFault",
    "StatesLeft",
    "NodeNotJudged",
}
CASES = {reason: case[0] for reason, case in (BREAKS | MENTIONS).items()} | {
    # These two are over once a pass has run.
    "AddressLost": then(lose_the_address, created()),
    "HairpinOff": exists(classless("new", showing="192.0.2.100"), default_class=True, pools=[LAN, WAN]),
}
WARNINGS = {name for name, reason in REASONS.items() if Effect.WARNS in reason.effect}


@pytest.fixture
def world(world):
    world.create(service("web", 80), endpoint_slice("web", "node-1"), endpoint_slice("new", "node-1"))
    world.settle(pools=[WAN])
    return world


@pytest.mark.parametrize("reason", sorted(WARNINGS - NOT_FROM_A_PLAN - {"FirewallUnavailable"}))
def test_each_command_shows_the_warning_of_the_next_pass_once(world, capsys, reason):
    name = CASES[reason](world)
    planned = from_plain(Summary, world.play(check=True).results["summary"]).problems
    findings, overview, checks = world.findings(), world.status(), world.explain(name).checks
    world.attempt()
    warnings = [problem for problem in world.summary.problems if problem.reason == reason]
    assert warnings
    assert [problem for problem in planned if problem.reason == reason] == warnings

    # An optional kind that the key cannot read is one fault, however many Services a pass tells of it.
    times = 1 if reason == "HairpinFailed" else len(warnings)
    print_overview(overview, Target())
    printed = capsys.readouterr().out.splitlines()
    assert sum(any(warning.message in line for warning in warnings) for line in printed) == times
    assert sum(problem.reason == reason for problem in overview.problems) == times
    assert sum(finding.reason == reason for finding in findings) == times
    assert sum(check.reason == reason for check in checks) == 1


def test_a_fault_that_closes_two_frontends_is_shown_once(world):
    world.create(service("new", 443, annotations={"opnsense.org/publish": "edge", "opnsense.org/allow-from": "Gone"}))
    edge = {"name": "edge", "interface": "wan", "mode": "interface", "ports": [443], "publish": True}
    world.settle(pools=[WAN, edge])
    for shown in (world.status().problems, world.findings(), world.explain("new").checks):
        assert sum(line.reason == "SourceRangesRefused" for line in shown) == 1


def test_each_command_names_a_firewall_that_is_down(world):
    firewall_down(world)
    [finding] = world.doctor()
    failures = (world.play(check=True).failed, world.play("status").failed)
    messages = {world.explain("web").broken.message, *(failure["msg"] for failure in failures)}
    assert messages == {finding.removeprefix("error firewall: ")}


def test_the_doctor_names_a_forward_that_pf_has_lost_since_the_last_pass(world):
    grant(world)
    world.settle(verify=True)
    world.firewall.applied.rules.clear()
    [line] = world.doctor()
    assert line.startswith("warning services: default/web: ForwardNotLoaded")


def test_the_doctor_names_hairpin_before_a_takeover_even_with_reflection(world):
    CASES["HairpinOff"](world)
    assert [finding.topic for finding in world.findings(reflection="enable") if finding.reason == "HairpinOff"] == [
        "opnsense_lb_hairpin"
    ]


@pytest.mark.parametrize("basic", [(), [ALIASES], [VIRTUAL_IPS], [DESTINATION_NAT], [INTERFACE_STATUS]], ids=str)
def test_the_doctor_names_each_missing_privilege_once_and_goes_on(world, basic):
    world.use_the_lan()
    grant(world)
    world.create(service("new", annotations=NAMED))
    world.settle(verify=True, live_tables=True, clear_states=True)
    had = world.firewall.users["key"].privileges
    missing = {*basic, SOURCE_NAT, UNBOUND, PF_TABLES, SHOW_STATES, FIREWALL_STATISTICS}
    world.firewall.users["key"] = User("key", "secret", had - missing)
    lines = world.doctor(pools=[WAN, LAN | {"interface": "opt9"}])
    assert {name: sum(f'"{name}"' in line for line in lines) for name in missing} == dict.fromkeys(missing, 1)
    # The interfaces' names come with the privilege for destination NAT.
    assert any('no interface "opt9"' in line for line in lines) == (DESTINATION_NAT not in basic)
