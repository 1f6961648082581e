"""Each way in which a Service can break, and that `explain` names that cause."""

import re

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.notices import REASONS
from opnsense_lab.manifests import endpoint_slice, node, service
from support.breakage import (
    LAN,
    NAMED,
    WAN,
    a_pass,
    a_pass_for_new,
    arrives,
    as_another_cluster,
    created,
    delete_the_override,
    delete_with_a_former_finalizer,
    deny,
    edit_rule,
    exists,
    fail_every_load,
    fight_over_the_status,
    firewall,
    firewall_down,
    flap,
    hold_the_lock,
    lose_a_node_whose_states_cannot_be_cleared,
    move_a_pool_whose_address_is_in_use,
    pass_in_an_outage,
    remove,
    reset_a_live_table,
    rewrite_the_status,
    stop_unbound,
    take_the_address_down,
    the_loop_finds,
    then,
    unwatched_namespace,
    use_the_lan,
    web,
)
from support.old_balancer import classless
from support.pf import grant
from support.publishing import CLASS, theirs
from support.publishing import WAN as PUBLISHING
from support.scene import ROOT


@pytest.fixture
def world(world):
    """web is served and has a pod. new has one too, if a test creates it."""
    world.create(service("web", 80), endpoint_slice("web", "node-1"), endpoint_slice("new", "node-1"))
    world.settle(pools=[WAN])
    return world


def come_back_too_late(world):
    arrives()(world)
    world.delete("new")
    world.settle()
    world.create(service("other", loadBalancerIP="203.0.113.11"))
    world.settle()
    return arrives()(world)


# By Event reason: how to break a Service that way, its step, and words of the cause or the fix.
BREAKS = {
    "NoVIP": (arrives(loadBalancerIP="junk"), "request", '"junk" is not an IP address'),
    "SourceRangesRefused": (arrives(loadBalancerSourceRanges=["junk"]), "request", "Write it like"),
    "PoolFull": (arrives(settings={"pools": ["203.0.113.10"]}), "pool", "default/web holds it"),
    "QuotaReached": (arrives(settings={"pools": [WAN | {"max_per_namespace": 1}]}), "pool", "max_per_namespace"),
    "PoolUnusable": (
        arrives(annotations={"opnsense.org/pool": "lan"}, settings={"pools": [WAN, LAN | {"interface": "opt9"}]}),
        "pool",
        "opt9",
    ),
    "PortRefused": (arrives(80, "9/sctp"), "forward", "9/sctp"),
    "NoBackends": (
        then(lambda w: w.create(node("node-1", "192.0.2.11", ready=False)), arrives(externalTrafficPolicy="Local")),
        "nodes",
        "node-1, which is not Ready",
    ),
    "ForeignRule": (
        then(lambda w: w.admin.add_rule(destination="wanip", port=80, descr="Intranet", sequence=1), a_pass()),
        "earlier rules",
        '"Intranet" comes first',
    ),
    "RuleDisabled": (then(edit_rule(disabled="1"), a_pass()), "forward", "Enable it"),
    "NotAllowed": (then(a_pass(), a_pass(pools=[WAN | {"namespaces": "team"}])), "pool", "closed to namespace"),
    "LeftOnFirewall": (move_a_pool_whose_address_is_in_use, "virtual IP", "stays on wan"),
    "ClaimFailed": (then(deny("PATCH", "/services/new"), arrives()), "pass", "A policy denies it"),
    "StatusPatchFailed": (then(deny("PATCH", "/new/status"), arrives()), "status", "A policy denies it"),
    "EnsureVIPFailed": (then(firewall("refuse", "vip_settings/set"), arrives()), "virtual IP", "Not now"),
    "ApplyNATRulesFailed": (then(firewall("refuse", "d_nat/set"), arrives()), "forward", "Not now"),
    "FirewallUnavailable": (pass_in_an_outage, "firewall", "firewall.invalid"),
    "CleanupBlocked": (
        then(firewall("refuse", "del_rule"), lambda w: w.delete("web"), a_pass()),
        "pass",
        "kubectl -n default patch service web",
    ),
    "OrphansCleaned": (lambda w: w.delete("web", force=True) or "web", "class", "its rules are still open"),
    "NamespaceUnreadable": (then(deny("GET", "/shop/"), unwatched_namespace), "class", "A policy denies it"),
    "PublishRefused": (arrives(annotations={"opnsense.org/publish": "wan"}), "request", "publish: true"),
    "NotTakenOver": (
        then(exists(classless("new", showing=["203.0.113.11", "203.0.113.12"]), default_class=True), a_pass_for_new),
        "status",
        "one address of each",
    ),
    "StatusConflict": (fight_over_the_status, "class", "Stop that load balancer"),
    "HairpinFailed": (
        then(use_the_lan, lambda w: w.admin.set_outbound_mode("automatic"), a_pass()),
        "way back",
        "set the mode to Hybrid",
    ),
    "HostnameRefused": (
        then(use_the_lan, arrives(annotations={"opnsense.org/hostnames": "new.example.org"})),
        "host names",
        "outside opnsense_lb_dns_domains",
    ),
    "ForwardNotLoaded": (then(grant, fail_every_load, arrives(settings={"verify": True})), "forward", "syntax error"),
}
# These leave a Service working.
MENTIONS = {
    "ExposureChanged": (
        then(lambda w: w.edit("web", loadBalancerSourceRanges=["10.0.0.0/8"]), a_pass()),
        "forward",
        "from anyone. Now: 80/tcp at 203.0.113.10 on wan, from 10.0.0.0/8",
    ),
    "AddressOutsidePools": (a_pass(pools=["203.0.113.12"]), "pool", "No pool holds 203.0.113.10"),
    "AddressInUse": (
        then(lambda w: w.create(service("old", type="ClusterIP", externalIPs=["203.0.113.10"])), a_pass()),
        "pool",
        "default/old",
    ),
    "RequestUnmet": (arrives(externalIPs=["203.0.113.12"]), "request", "externalIPs"),
    "AddressLost": (come_back_too_late, "pool", "default/other holds that now"),
    "MemoryUnavailable": (then(deny("GET", "-state"), a_pass()), "pass", "Grant get, create and update"),
    "SyncFailed": (
        then(firewall("fail", "hasync_status"), arrives(settings={"ha_sync": True})),
        "firewall",
        "High Availability",
    ),
    "ForeignFault": (then(lambda w: w.admin.add_unloadable_alias(), arrives()), "firewall", "Countries"),
    "Synced": (web, "status", "203.0.113.10"),
    "NodeUnhealthy": (then(lambda w: w.judge({"node-2": "dead"}), a_pass()), "nodes", "node-2 does not answer"),
    "NodeHealthy": (the_loop_finds("dead", "alive"), "nodes", "node-2 passes"),
    "NodeNotJudged": (the_loop_finds("never_answered"), "nodes", "port 10256"),
    "HealthChecksLapsed": (
        then(lambda w: w.judge({"node-2": "dead"}), lambda w: w.clock.sleep(60), a_pass()),
        "nodes",
        "which node-2 had failed",
    ),
    "NodeWaiting": (flap, "nodes", "node-2 has flapped"),
    "LiveTablesUnavailable": (a_pass(live_tables=True), "table", "privilege"),
    "VerifyUnavailable": (a_pass(verify=True), "forward", "privilege"),
    "StatesLeft": (lose_a_node_whose_states_cannot_be_cleared, "forward", "to 192.0.2.12"),
}


def test_every_reason_has_a_case():
    assert {*BREAKS, *MENTIONS, "HairpinOff"} == set(REASONS)


def test_hairpin_off_is_named_before_a_takeover_and_breaks_the_way_back_after_it(world):
    exists(classless("new", showing="192.0.2.100"), default_class=True, pools=[LAN, WAN])(world)
    assert [each.step for each in world.explain("new").checks if each.reason == "HairpinOff"] == ["way back"]
    assert world.explain(a_pass_for_new(world)).broken.message.endswith("Set opnsense_lb_hairpin: true.")


@pytest.mark.parametrize("reason", BREAKS)
def test_the_first_broken_step_is_the_cause(world, reason):
    act, step, words = BREAKS[reason]
    broken = world.explain(act(world)).broken
    assert (broken.step, broken.reason) == (step, reason)
    assert words in broken.message


@pytest.mark.parametrize("reason", MENTIONS)
def test_what_leaves_a_service_working_is_named_and_breaks_nothing(world, reason):
    act, step, words = MENTIONS[reason]
    explained = world.explain(act(world))
    assert explained.broken is None
    assert [each.step for each in explained.checks if each.reason == reason and words in each.message] == [step]


# By the symptom as the troubleshooting page words it, and then by cause.
SYMPTOMS = {
    "The address stays `<pending>`, with no Event": {
        "no class": (created(loadBalancerClass=None), "class", "lacks the loadBalancerClass"),
        "another class": (created(loadBalancerClass="example.org/lb"), "class", "has the class example.org/lb"),
        "another type": (created(type="NodePort"), "class", "Its type is NodePort"),
        "another namespace": (lambda w: w.settings.update(namespaces=["shop"]) or "default/web", "class", "namespaces"),
        "no pass runs": (created(), "pass", "Check that the Deployment or CronJob runs"),
        "the firewall is down": (then(firewall_down, created()), "firewall", "firewall.invalid"),
    },
    "`opnsense.org/publish` does nothing": {
        "no address to publish": (exists(theirs("new", at=())), "class", "has given it no address"),
        "another publisher": (exists(theirs("new", annotations={CLASS: "x.org/lb"})), "class", "publish-class"),
        "no pass publishes": (exists(theirs("new"), pools=[PUBLISHING]), "pass", "waits for a pass"),
    },
    "It has an address, and nobody gets an answer": {
        "no pod": (lambda w: w.create(endpoint_slice("web", "node-1", ready=False)) or "web", "endpoints", "readiness"),
        "a deleted rule": (remove("rules"), "pass", "create rule default/web 203.0.113.10 80/tcp"),
        "an edited rule": (then(edit_rule(**{"local-port": "22"}), web), "pass", "update rule default/web"),
        "an address that is not up": (take_the_address_down, "virtual IP", "not on the interface"),
        "nobody answers for it": (
            arrives(
                loadBalancerIP="203.0.113.15",
                settings={"pools": [WAN, {"name": "theirs", "addresses": "203.0.113.15", "mode": "existing"}]},
            ),
            "virtual IP",
            "does not answer for 203.0.113.15",
        ),
    },
    "Some connections hang, and others work": {
        "a node went": (then(lambda w: w.set_ready("node-2", False), web), "pass", "update alias"),
        "a live table was reset": (reset_a_live_table, "pass", "update the live table"),
    },
    "Clients on the nodes' subnet hang": {
        "no hairpin": (arrives(8080, settings={"pools": [LAN, WAN]}), "way back", "opnsense_lb_hairpin"),
    },
    "The firewall's own login page answers": {
        "anti-lockout": (arrives(443, settings={"pools": [LAN, WAN]}), "earlier rules", "Anti-Lockout"),
    },
    "Its host name does not resolve": {
        "Unbound has stopped": (then(use_the_lan, arrives(annotations=NAMED), stop_unbound), "host names", "running"),
        "a deleted override": (then(use_the_lan, arrives(annotations=NAMED), delete_the_override), "pass", "new.home"),
    },
    "Nothing follows any change": {
        "paused": (then(lambda w: w.play("pause", pause_reason="upgrade"), created()), "pass", "(upgrade)"),
    },
    "A deleted Service stays `Terminating`, with no Warning": {
        "a former finalizer": (delete_with_a_former_finalizer, "class", "load-balancer-cleanup"),
    },
    'The log says "Waiting for the lock" or "is still held by"': {
        "the lock is held": (then(hold_the_lock, created()), "pass", '"laptop_41" holds the lock'),
    },
    'The log says "Something keeps changing the finalizer, claim or status"': {
        "a second writer": (rewrite_the_status, "status", '"k3s" wrote it last'),
    },
    'The log says "for another class"': {
        "a mistyped class": (lambda w: w.settings.update({"class": "typo"}) or "web", "firewall", "for another class"),
    },
    'The log says "another cluster named"': {
        "another cluster": (as_another_cluster, "firewall", "another cluster named"),
    },
}
CAUSES = {cause: case for cases in SYMPTOMS.values() for cause, case in cases.items()}


def test_every_symptom_in_the_manual_has_a_case():
    section = (ROOT / "docs/troubleshooting.md").read_text().split("\n## By symptom\n")[1].split("\n#")[0]
    assert re.findall(r"^\| (.+?) \|", section, re.M)[1:] == list(SYMPTOMS)


@pytest.mark.parametrize("cause", CAUSES)
def test_a_symptom_with_no_event_has_its_cause_named(world, cause):
    act, step, words = CAUSES[cause]
    broken = world.explain(act(world)).broken
    assert broken.step == step
    assert words in broken.message
