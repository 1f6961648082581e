"""Each way in which a Service can break, and that `explain` names that cause."""

import re

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.notices import REASONS
from opnsense_lab.manifests import endpoint_slice, service
from support.breakage import (
    BREAKS,
    LAN,
    MENTIONS,
    NAMED,
    WAN,
    a_pass_for_new,
    arrives,
    as_another_cluster,
    created,
    delete_the_override,
    delete_with_a_former_finalizer,
    differ_from_the_chart,
    edit_rule,
    exists,
    firewall_down,
    hold_the_lock,
    remove,
    reset_a_live_table,
    rewrite_the_status,
    stop_unbound,
    take_the_address_down,
    then,
    use_the_lan,
    web,
)
from support.old_balancer import classless
from support.publishing import CLASS, theirs
from support.publishing import WAN as PUBLISHING
from support.scene import ROOT


@pytest.fixture
def world(world):
    """web is served and has a pod. new has one too, if a test creates it."""
    world.create(service("web", 80), endpoint_slice("web", "node-1"), endpoint_slice("new", "node-1"))
    world.settle(pools=[WAN])
    return world


def test_every_reason_has_a_case():
    assert {*BREAKS, *MENTIONS} == set(REASONS)


def test_hairpin_off_is_named_before_a_takeover_and_breaks_the_way_back_after_it(world):
    exists(classless("new", showing="192.0.2.100"), default_class=True, pools=[LAN, WAN])(world)
    assert [each.step for each in world.explain("new").checks if each.reason == "HairpinOff"] == ["way back"]
    assert world.explain(a_pass_for_new(world)).broken.message.startswith("Clients and pods on lan")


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
        "no hairpin": (
            arrives(8080, settings={"pools": [LAN, WAN], "hairpin": False}),
            "way back",
            "opnsense_lb_hairpin",
        ),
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
    'The log says "The settings in force come from"': {
        "outranked settings": (differ_from_the_chart, "pass", "The settings in force come from"),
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
