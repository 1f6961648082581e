"""What `explain` says of Services that work, and which Service it takes a name for."""

import pytest

from opnsense_lab.manifests import endpoint_slice, service
from opnsense_lab.simulator import SOURCE_NAT, UNBOUND, User
from opnsense_lb.commands.explain import print_explanation
from support.breakage import LAN, NAMED, WAN, arrives, created, firewall_down
from support.memory_cluster import status
from support.pf import PF_PRIVILEGES, grant
from support.publishing import WAN as PUBLISHING
from support.publishing import ours, theirs


@pytest.fixture
def world(world):
    """web is served and has a pod. new has one too, if a test creates it."""
    world.create(service("web", 80), endpoint_slice("web", "node-1"), endpoint_slice("new", "node-1"))
    world.settle(pools=[WAN])
    return world


def said(explained, step):
    return [f"{each.mark} {each.message}" for each in explained.checks if each.step == step]


def test_a_healthy_service_has_every_step_and_none_is_broken(world):
    with world.nothing_written():
        explained = world.explain("default/web")
    assert explained.broken is None
    assert [(each.step, each.mark) for each in explained.checks] == [
        *((step, "ok") for step in ("class", "firewall", "request", "pool", "pass", "virtual IP")),
        *(("forward", "ok"), ("forward", "ok"), ("earlier rules", "ok"), ("filter", "unknown")),
        *((step, "ok") for step in ("table", "nodes", "endpoints", "status")),
        *[("way back", "unknown")] * 2,
    ]


def test_the_output_ends_with_the_first_broken_step_and_gives_what_it_skipped_one_line(world, capsys):
    print_explanation(world.explain(arrives(loadBalancerIP="junk")(world)))
    lines = capsys.readouterr().out.splitlines()
    assert "skipped  virtual IP, forward, earlier rules, filter, table, nodes" in lines
    assert (lines[-2], "junk" in lines[-1]) == ("The first broken step is: request (NoVIP)", True)


def test_the_other_broken_steps_are_named_before_the_first(world, capsys):
    print_explanation(world.explain(arrives(loadBalancerIP="junk")(world)))
    assert capsys.readouterr().out.splitlines()[-3] == ""
    world.create(endpoint_slice("new", "node-1", ready=False))
    print_explanation(world.explain("new"))
    assert capsys.readouterr().out.splitlines()[-4:-1] == [
        "",
        "2 steps are broken: request, endpoints.",
        "The first broken step is: request (NoVIP)",
    ]


def test_the_service_is_named_once(world, capsys):
    print_explanation(world.explain(created(loadBalancerClass="example.org/lb")(world)))
    assert capsys.readouterr().out.startswith("default/new: It has the class example.org/lb, not")


def test_the_pass_that_it_suggests_is_one_with_the_same_settings(world):
    assert world.explain(created()(world)).broken.message.endswith("`opnsense-lb once` with the same settings.")


@pytest.mark.parametrize("make", [ours, theirs])
def test_a_misspelt_annotation_for_host_names_breaks_that_step(world, make):
    world.use_the_lan()
    world.create(make("new", annotations={"opnsense.org/hostname": "new.home.example"}))
    world.settle(pools=[LAN, WAN | {"name": "old"}, PUBLISHING | {"addresses": "203.0.113.40"}])
    broken = world.explain("new").broken
    assert (broken.step, "Write opnsense.org/hostnames" in broken.message) == ("host names", True)


@pytest.mark.parametrize(
    ("hosts", "told"),
    [
        ("1", "broken It has 1 ready endpoint, but it is on node-1, which is not Ready."),
        ("2", "broken It has 1 ready endpoint, but it is on node-2, which does not answer"),
        ("13", "broken It has 2 ready endpoints, but 1 of them is on node-1, which is not Ready."),
        ("123", "broken It has 3 ready endpoints, but 2 of them are on nodes that are down: node-1, node-2."),
        ("33", "ok It has 2 ready endpoints."),
    ],
)
def test_a_ready_endpoint_on_a_node_that_is_down_loses_traffic(world, hosts, told):
    world.create(endpoint_slice("web", *(f"node-{each}" for each in hosts)))
    world.set_ready("node-1", False)
    world.judge({"node-2": "dead"})
    world.reconcile()
    [line] = said(world.explain("web"), "endpoints")
    assert line.startswith(told)


def test_a_pod_still_answers_on_a_node_that_only_drains(world):
    world.judge({"node-1": "draining"})
    world.reconcile()
    assert world.explain("web").broken is None


def test_hairpin_and_host_names_are_told_from_the_firewall(world):
    world.use_the_lan()
    arrives(8080, annotations=NAMED, settings={"pools": [LAN, WAN]})(world)
    explained = world.explain("new")
    assert explained.broken is None
    assert said(explained, "host names") == ["ok The firewall resolves new.home.example to 192.0.2.100."]
    assert said(explained, "way back")[-1] == "ok Clients on lan reach it by hairpin."


def test_a_key_with_no_optional_privilege_finds_nothing_broken(world):
    world.use_the_lan()
    grant(world)
    arrives(8080, annotations=NAMED, settings={"pools": [LAN, WAN], "verify": True, "live_tables": True})(world)
    had = world.firewall.users["key"].privileges
    world.firewall.users["key"] = User("key", "secret", had - PF_PRIVILEGES - {SOURCE_NAT, UNBOUND})
    explained = world.explain("new")
    assert explained.broken is None
    assert "cannot be created or changed" in said(explained, "host names")[0]
    assert [UNBOUND in each and each.startswith("unknown") for each in said(explained, "host names")] == [True]


def test_a_name_that_the_firewall_refused_is_not_blamed_on_the_pass(world):
    world.use_the_lan()
    world.firewall.refuse("unbound/settings")
    broken = world.explain(arrives(annotations=NAMED)(world)).broken
    assert (broken.step, broken.reason, "Not now" in broken.message) == ("host names", "HostnameRefused", True)


def test_a_live_table_that_is_ahead_of_its_saved_list_is_well(world):
    grant(world)
    world.settle(live_tables=True)
    world.set_ready("node-2", False)
    world.reconcile()
    explained = world.explain("web")
    assert explained.broken is None
    assert [each.endswith("holds 192.0.2.11, 192.0.2.13.") for each in said(explained, "table")] == [True]
    assert said(explained, "nodes")[-1] == "warning node-2 is not Ready. It gets no traffic."


def test_a_forward_that_pf_has_lost_since_the_last_pass_is_broken(world):
    grant(world)
    world.settle(verify=True)
    world.firewall.applied.rules.clear()
    assert world.explain("web").broken.reason == "ForwardNotLoaded"


def test_another_balancers_published_service_is_followed_to_that_balancer(world):
    world.create(theirs("new"))
    world.settle(pools=[PUBLISHING])
    explained = world.explain("new")
    assert explained.broken is None
    assert said(explained, "table")[0].endswith("holds 192.0.2.200.")
    assert said(explained, "status") == ["ok It is published on 203.0.113.11."]


def test_a_full_pool_breaks_a_served_service_that_asks_to_be_published_there(world):
    world.create(ours("new"))
    world.attempt(pools=[LAN, PUBLISHING | {"addresses": "203.0.113.10"}])
    broken = world.explain("new").broken
    assert (world.addresses()["new"], broken.reason) == (["192.0.2.100"], "PoolFull")


def test_a_pause_breaks_only_what_waits_and_is_named_while_the_firewall_is_down(world):
    world.play("pause", pause_reason="upgrade")
    assert "What waits: create vip" in world.explain(created()(world)).broken.message
    assert world.explain("web").broken is None
    firewall_down(world)
    assert ["(upgrade)" in each for each in said(world.explain("web"), "pass")] == [True]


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


@pytest.mark.parametrize(("source", "step"), [("198.51.100.0/24", None), ("192.0.2.64/26", "way back")])
def test_hairpin_is_missed_only_if_the_nodes_neighbours_may_connect(world, source, step):
    arrives(8080, loadBalancerSourceRanges=[source], settings={"pools": [LAN, WAN], "hairpin": False})(world)
    broken = world.explain("new").broken
    assert (broken and broken.step) == step


def test_a_virtual_ip_that_the_next_pass_makes_is_not_left_to_the_administrator(world):
    world.firewall.saved.vips.clear()
    assert said(world.explain("web"), "virtual IP") == ["warning Missing: 203.0.113.10 on wan."]


def test_a_virtual_ip_that_no_pass_makes_is_broken(world):
    world.settle(pools=["203.0.113.12"])
    world.firewall.saved.vips.clear()
    assert world.explain("web").broken.message.startswith("The firewall does not answer for 203.0.113.10")


def test_a_rule_that_takes_its_port_on_another_interface_is_not_denied_in_the_next_line(world):
    arrives(8080, settings={"pools": [LAN | {"reachable_from": ["opt1"]}, WAN], "hairpin": False})(world)
    world.admin.add_rule(interface="opt1", destination="192.0.2.100", port=8080, descr="theirs")
    lines = said(world.explain("new"), "earlier rules")
    assert lines
    assert all('"theirs"' in line for line in lines)


def test_a_service_that_another_instance_publishes_is_left_to_that_one(world):
    world.create(theirs("new"))
    world.settle(pools=[PUBLISHING])
    world.settings |= {"class": "example.org/lb", "name": "other"}
    assert world.explain("new").broken.message.startswith("Another instance")
