"""Each way in which a Service can break, and that `explain` names that cause."""

from typing import get_args

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.model.events import Reason
from opnsense_lab.manifests import endpoint_slice, node, service
from support.memory_cluster import status

WAN = {"name": "wan", "addresses": "203.0.113.10-203.0.113.12"}
LAN = {"name": "lan", "addresses": "192.0.2.100-192.0.2.109", "interface": "lan"}


@pytest.fixture
def world(world):
    """web is served and has a pod. new has one too, if a test creates it."""
    world.create(service("web", 80), endpoint_slice("web", "node-1"), endpoint_slice("new", "node-1"))
    world.settle(pools=[WAN])
    return world


def test_a_healthy_service_has_every_step_and_none_is_broken(world):
    with world.nothing_written():
        explained = world.explain("default/web")
    assert explained.broken is None
    assert [(each.step, each.mark) for each in explained.checks] == [
        *((step, "ok") for step in ("class", "firewall", "request", "pool", "pass", "virtual IP")),
        *(("forward", "ok"), ("forward", "ok"), ("earlier rules", "ok"), ("filter", "unknown")),
        *((step, "ok") for step in ("table", "nodes", "endpoints", "status")),
        ("way back", "unknown"),
    ]


def arrives(*ports, settings=None, **spec):
    """A Service named new comes, and a pass runs."""

    def act(world):
        world.create(service("new", *ports, **spec))
        world.attempt(**settings or {})
        return "new"

    return act


def then(*acts):
    def act(world):
        for each in acts[:-1]:
            each(world)
        return acts[-1](world)

    return act


def a_pass(**settings):
    return lambda world: world.attempt(**settings) and "web"


def edit_rule(**fields):
    return lambda world: world.admin.edit(next(iter(world.firewall.saved.rules)), fields)


def deny(method, part_of_path):
    return lambda world: world.deny(method, part_of_path)


def firewall(fault, *arguments, **options):
    return lambda world: getattr(world.firewall, fault)(*arguments, **options)


def pass_in_an_outage(world):
    world.create(service("new"))
    with world.outage():
        world.attempt()
    return "new"


def firewall_down(world):
    world.firewall.calls_left = 0


def move_a_pool_whose_address_is_in_use(world):
    routed = {"name": "routed", "addresses": "198.18.0.10"}
    arrives(annotations={"opnsense.org/pool": "routed"}, settings={"pools": [WAN, routed]})(world)
    world.admin.add_rule(destination="198.18.0.10", port=25)
    world.attempt(pools=[WAN, routed | {"interface": "opt1"}])
    return "new"


def unwatched_namespace(world):
    world.create(service("new", namespace="shop"))
    world.settings["namespaces"] = ["default", "shop"]
    return "shop/new"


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
    "PublishRefused": (arrives(annotations={"opnsense.org/publish": "wan"}), "request", "publish: true"),
    "SettingAbsent": (
        then(a_pass(pools=[WAN | {"source_ranges": "10.0.0.0/8"}]), a_pass(pools=[WAN])),
        "pool",
        "source_ranges",
    ),
    "LeftOnFirewall": (move_a_pool_whose_address_is_in_use, "virtual IP", "stays on wan"),
    "MemoryUnavailable": (then(deny("GET", "-state"), a_pass()), "pass", "Grant get, create and update"),
    "SyncFailed": (
        then(firewall("fail", "hasync_status"), arrives(settings={"ha_sync": True})),
        "firewall",
        "High Availability",
    ),
    "ForeignFault": (then(lambda w: w.admin.add_unloadable_alias(), arrives()), "firewall", "Countries"),
}


def test_every_reason_has_a_case():
    assert {*BREAKS, *MENTIONS, "Synced"} == set(get_args(Reason))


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


def created(*ports, **spec):
    return lambda world: world.create(service("new", *ports, **spec)) or "new"


def hold_the_lock(world):
    [lock] = (each for name, each in world.cluster.objects["Lease"].items() if name.endswith("-lock"))
    lock["spec"]["holderIdentity"] = "laptop_41"


def rewrite_the_status(world):
    world.write_status("web", "192.0.2.11")
    fields = {"f:status": {"f:loadBalancer": {}}}
    world.services["web"]["metadata"]["managedFields"] = [{"manager": "k3s", "fieldsV1": fields}]
    return "web"


def delete_with_a_former_finalizer(world):
    world.services["web"]["metadata"]["finalizers"].append("service.kubernetes.io/load-balancer-cleanup")
    world.delete("web")
    return a_pass()(world)


def remove(kind):
    def act(world):
        world.admin.delete(next(iter(getattr(world.firewall.saved, kind))))
        return "web"

    return act


def take_the_address_down(world):
    world.firewall.network.to_remove.add("203.0.113.10")
    world.firewall.network.reconfigure({})
    return "web"


def as_another_cluster(world):
    world.cluster.uid = "rebuilt"
    return "web"


SYMPTOMS = {
    "no class": (created(loadBalancerClass=None), "class", "lacks the loadBalancerClass"),
    "another class": (created(loadBalancerClass="example.org/lb"), "class", "has the class example.org/lb"),
    "another type": (created(type="NodePort"), "class", "Its type is NodePort"),
    "another namespace": (lambda w: w.settings.update(namespaces=["shop"]) or "default/web", "class", "namespaces"),
    "no pass runs": (created(), "pass", "Check that the Deployment or CronJob runs"),
    "paused": (then(lambda w: w.play("pause", pause_reason="upgrade"), created()), "pass", "(upgrade)"),
    "the lock is held": (then(hold_the_lock, created()), "pass", '"laptop_41" holds the lock'),
    "a second writer": (rewrite_the_status, "status", '"k3s" wrote it last'),
    "a former finalizer": (delete_with_a_former_finalizer, "class", "load-balancer-cleanup"),
    "a mistyped class": (lambda w: w.settings.update({"class": "typo"}) or "web", "firewall", "for another class"),
    "another cluster": (as_another_cluster, "firewall", "another cluster named"),
    "the firewall is down": (then(firewall_down, created()), "firewall", "firewall.invalid"),
    "a deleted rule": (remove("rules"), "pass", "create rule default/web 203.0.113.10 80/tcp"),
    "an edited rule": (then(edit_rule(**{"local-port": "22"}), lambda w: "web"), "pass", "update rule default/web"),
    "an address that is not up": (take_the_address_down, "virtual IP", "not on the interface"),
    "nobody answers for it": (
        arrives(
            loadBalancerIP="203.0.113.15",
            settings={"pools": [WAN, {"name": "theirs", "addresses": "203.0.113.15", "mode": "existing"}]},
        ),
        "virtual IP",
        "does not answer for 203.0.113.15",
    ),
    "anti-lockout": (arrives(443, settings={"pools": [LAN, WAN]}), "earlier rules", "Anti-Lockout"),
    "no pod": (lambda w: w.create(endpoint_slice("web", "node-1", ready=False)) or "web", "endpoints", "readiness"),
    "no way back": (arrives(8080, settings={"pools": [LAN, WAN]}), "way back", "opnsense_lb_hairpin"),
}


@pytest.mark.parametrize("symptom", SYMPTOMS)
def test_a_symptom_with_no_event_has_its_cause_named(world, symptom):
    act, step, words = SYMPTOMS[symptom]
    broken = world.explain(act(world)).broken
    assert broken.step == step
    assert words in broken.message


def test_a_failure_that_is_over_is_not_blamed(world):
    world.firewall.refuse("d_nat/set")
    arrives()(world)
    world.firewall.behave()
    world.settle()
    assert world.explain("new").broken is None


def test_a_finalizer_that_was_taken_off_is_a_warning(world):
    world.services["web"]["metadata"]["finalizers"].clear()
    explained = world.explain("web")
    assert explained.broken is None
    assert [each.step for each in explained.checks if "GitOps" in each.message] == ["pass"]


def test_the_rights_that_plan_needs_are_enough(world):
    def only_lists(request, proceed):
        is_extra = any(word in request.path for word in ("events", "leases", "endpointslices"))
        return status(403, "forbidden") if is_extra else proceed()

    world.cluster.intercept = only_lists
    explained = world.explain("web")
    assert (explained.broken, [each.mark for each in explained.checks if each.step == "endpoints"]) == (
        None,
        ["unknown"],
    )


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("default/wbe", "default/web"), ("default/cart", "shop/cart"), ("shp/crat", "shop/cart"), ("../{{ 1 }}?", "")],
)
def test_an_unknown_name_gets_the_nearest(world, typed, meant):
    world.create(service("cart", namespace="shop"))
    world.reset_counters()
    assert f"no such Service. Did you mean {meant}" in world.explain(typed).broken.message
    assert not [path for _, path in world.cluster.requests if typed in path]


@pytest.mark.parametrize("typed", ["cart", " Shop/Cart "])
def test_a_name_may_go_without_its_namespace(world, typed):
    world.create(service("cart", namespace="shop"))
    assert world.explain(typed).service == "shop/cart"


@pytest.mark.parametrize(("typed", "words"), [("web", "default/web, shop/web"), ("", "NAMESPACE/NAME")])
def test_a_name_that_says_too_little_is_refused(world, typed, words):
    world.create(service("web", namespace="shop"))
    assert words in world.play("explain", explain_service=typed).failed["msg"]
