"""Services with no class, under opnsense_lb_default_class."""

import pytest

from opnsense_lab.manifests import service
from support.memory_cluster import merge
from support.old_balancer import OldBalancer, classless, status_showing
from support.scene import FINALIZER

LAN = {"name": "lan", "addresses": "192.0.2.240-192.0.2.249, 2001:db8:2::f0/124", "interface": "lan"}
WAN = {"name": "wan", "addresses": "203.0.113.10-203.0.113.19, 2001:db8:1::10/124"}
OLD, OLD6, FIRST = "192.0.2.245", "2001:db8:2::f5", "192.0.2.240"
DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}
MARK, REWRITES = "opnsense.org/taken-over", "opnsense.org/status-rewrites"
KEY = {"metallb.io/allow-shared-ip": "dns"}


@pytest.fixture(autouse=True)
def _settings(world):
    world.settings |= {"pools": [WAN, LAN], "default_class": True, "hairpin": False}


def watch(world, name="web"):
    """Every list of addresses that the Service shows from now on."""
    seen, earlier = {tuple(world.addresses()[name])}, world.cluster.intercept or (lambda _, proceed: proceed())

    def look(request, proceed):
        answer = earlier(request, proceed)
        seen.add(tuple(world.addresses()[name]))
        return answer

    world.cluster.intercept = look
    return seen


def reasons(world, name="web"):
    return [event.partition(":")[0] for event in world.warnings(name)]


def is_untouched(world, name="web"):
    metadata = world.services[name]["metadata"]
    ours = [each for each in metadata["annotations"] if each.startswith("opnsense.org/") and "pool" not in each]
    return not (ours or metadata["finalizers"] or world.rules(name))


def served(world):
    world.create(classless("web", showing=OLD))
    world.settle()


def test_a_service_keeps_its_addresses_and_newcomers_get_others(world):
    world.create(
        classless("new"), service("classed", loadBalancerIP=OLD), classless("web", showing=[OLD, OLD6], **DUAL)
    )
    seen = watch(world)
    world.settle()
    assert (seen, world.addresses()["new"], world.addresses()["classed"]) == ({(OLD, OLD6)}, [FIRST], [])
    assert (len(world.rules("web")), sorted(world.vips())) == (2, [FIRST, OLD, OLD6])
    assert {each["ipMode"] for each in world.services["web"]["status"]["loadBalancer"]["ingress"]} == {"Proxy"}
    assert (world.warnings("web"), world.services["web"]["metadata"]["finalizers"]) == ([], [FINALIZER])


def test_a_quiet_pass_after_it_asks_the_firewall_four_things(world):
    served(world)
    assert len(world.firewall.requests) == 4


def test_services_that_share_an_address_go_on_sharing_it(world):
    world.create(*(classless(n, port, showing=OLD, annotations=KEY) for n, port in (("web", 53), ("udp", "53/udp"))))
    world.settle()
    assert [(len(world.rules(n)), world.addresses()[n], world.warnings(n)) for n in world.services] == [
        (1, [OLD], [])
    ] * 2


@pytest.mark.parametrize("calls", range(14))
def test_the_status_stays_wherever_the_firewall_goes_down(world, calls):
    world.create(classless("web", showing=OLD))
    seen = watch(world)
    for after_calls in (calls, 0):
        if not world.events("web")[-1:] or world.warnings("web"):
            with world.outage(after_calls):
                world.attempt()
    world.settle()
    assert (seen, world.vips()) == ({(OLD,)}, [OLD])


@pytest.mark.parametrize("way", ["refuse", "pretend"])
@pytest.mark.parametrize("endpoint", ["d_nat/set", "vip_settings/set", "alias/set"])
@pytest.mark.parametrize("what", ["", "2001:db8"])
def test_the_status_stays_if_the_firewall_refuses(world, way, endpoint, what):
    world.create(classless("web", showing=[OLD, OLD6], **DUAL))
    seen = watch(world)
    getattr(world.firewall, way)(endpoint, what)
    world.attempt()
    world.attempt()
    assert reasons(world)
    world.firewall.behave()
    world.settle()
    assert (seen, len(world.rules("web"))) == ({(OLD, OLD6)}, 2)


@pytest.mark.parametrize(
    ("options", "pool", "cause"),
    [
        ({"allocateLoadBalancerNodePorts": False}, {}, "there is no node port"),
        ({"loadBalancerSourceRanges": ["junk"]}, {}, "cannot be used"),
        ({"loadBalancerIP": FIRST}, {}, f"It shows {OLD}, but asks for {FIRST}"),
        ({"loadBalancerIP": "2001:db8:1::10", **DUAL}, {}, "on another interface. Request both addresses"),
        ({"annotations": {"metallb.io/address-pool": "former"}}, {}, "does not exist"),
        ({"annotations": {"metallb.io/address-pool": "wan"}}, {}, "it is not in pool"),
        ({"annotations": {"metallb.io/loadBalancerIP": OLD}}, {}, "is not known"),
        ({}, {"namespaces": "team"}, "closed to namespace default"),
        ({}, {"ports": 443}, "8080/tcp is refused"),
        ({}, {"reservations": {"team/a": OLD}}, "reserved for team/a"),
        ({}, {"interface": "opt1"}, "out of use"),
        ({"showing": [OLD, "192.0.2.246"]}, {}, "List all its addresses"),
        ({"showing": [OLD, OLD6], **DUAL}, {"source_ranges": "10.0.0.0/8"}, f"It would lose {OLD6}"),
    ],
)
def test_one_that_would_lose_its_address_is_left_as_it_is(world, options, pool, cause):
    world.create(classless("web", **{"showing": OLD} | options))
    status = str(world.services["web"]["status"])
    world.settle(pools=[WAN, LAN | pool], ready_condition=True)
    assert (is_untouched(world), str(world.services["web"]["status"]), world.vips()) == (True, status, [])
    assert (reasons(world)[-1], cause in str(world.warnings("web"))) == ("NotTakenOver", True)
    assert world.summary.states["pending"] == 1


def test_nobody_gets_the_address_of_one_that_is_left_as_it_is(world):
    world.create(
        service("other", loadBalancerIP=OLD), classless("web", showing=OLD, allocateLoadBalancerNodePorts=False)
    )
    world.settle()
    assert world.addresses() == {"other": [], "web": [OLD]}
    world.edit("web", allocateLoadBalancerNodePorts=True)
    world.settle()
    assert (world.addresses(), len(world.rules("web"))) == ({"other": [], "web": [OLD]}, 1)


def test_one_that_a_hand_made_forward_targets_waits_until_that_is_gone(world):
    rule = world.admin.add_rule(port=81, target=OLD, descr="to the ingress")
    world.create(classless("web", showing=OLD))
    world.settle()
    assert (world.vips(), "to the ingress" in world.warnings("web")[0]) == ([], True)
    world.admin.delete(rule)
    world.settle()
    assert world.vips() == [OLD]


@pytest.mark.parametrize(
    ("ingress", "why"),
    [
        ([{"ip": "192.0.2.77"}], "it shows 192.0.2.77, which no pool holds"),
        ([{"ip": OLD}, {"ip": "fd00::1"}], "it shows fd00::1, which no pool holds"),
        ([{"hostname": "lb.example"}], "its status shows no address"),
    ],
)
def test_one_that_shows_another_address_is_left_alone_with_a_line_in_doctor(world, ingress, why):
    world.create(classless("web", **DUAL) | {"status": {"loadBalancer": {"ingress": ingress}}})
    world.settle()
    assert (is_untouched(world), world.events("web")) == (True, [])
    assert [line for line in world.doctor() if f"default/web has no class and is left alone: {why}" in line]


def test_a_new_one_gets_an_address_on_a_wan_only_if_it_asks(world):
    asks = {"annotations": {"opnsense.org/pool": "wan", **KEY}}
    world.create(classless("asks", 443, **asks), classless("names", loadBalancerIP="203.0.113.15"))
    world.create(classless("web", **DUAL), classless("partner", annotations=KEY), classless("reserved"))
    world.settle(pools=[WAN | {"reservations": {"default/reserved": "203.0.113.19"}}])
    assert world.addresses() == {
        "asks": ["203.0.113.10"],
        "names": ["203.0.113.15"],
        "reserved": ["203.0.113.19"],
        "web": [],
        "partner": [],
    }
    assert (
        'on a WAN unasked, and no other pool assigns it one. Add a pool on a LAN, or ask for "wan"'
        in world.warnings("web")[0]
    )


@pytest.mark.parametrize("change", [{"gateways": ["198.51.100.254"]}, {"addr4": ""}], ids=["a gateway", "no lease yet"])
def test_any_interface_may_be_a_wan(world, change):
    vars(world.firewall.network.interfaces["opt1"]).update(change)
    world.create(classless("web"))
    world.settle(pools=[{"addresses": "198.51.100.10", "interface": "opt1"}, LAN])
    assert world.addresses() == {"web": [FIRST]}


@pytest.mark.parametrize("force", [True, False])
def test_a_new_one_does_not_inherit_a_wan_address_by_its_name(world, force):
    world.create(service("web"))
    world.settle()
    world.delete("web", force=force)
    if not force:
        world.settle()
    world.create(classless("web"))
    world.settle()
    assert world.addresses() == {"web": [FIRST]}


def test_there_is_no_fight_with_a_balancer_that_still_runs(world):
    world.create(classless("web", showing=OLD), service("classed"))
    old, seen = OldBalancer(world, web=[OLD]), watch(world)
    world.reconcile()
    assert (old.rewrites, reasons(world), world.vips()) == (1, ["StatusConflict"], ["203.0.113.10"])
    with world.nothing_written():
        world.reconcile()
    for _ in range(60):
        world.clock.sleep(30)
        world.reconcile()
    assert (old.rewrites, reasons(world), world.firewall.saves, seen) == (8, ["StatusConflict"], 0, {(OLD,)})

    old.stop()
    world.clock.sleep(300)
    world.settle()
    assert (world.addresses()["web"], len(world.rules("web")), world.events("web")[-1][:6]) == ([OLD], 1, "Synced")


@pytest.mark.parametrize("theirs", [[OLD], [], ["192.0.2.11"]], ids=["the same", "none", "a node's"])
@pytest.mark.parametrize("is_quick", [True, False])
def test_the_firewall_lets_go_while_another_controller_is_back(world, theirs, is_quick):
    served(world)
    old = OldBalancer(world, web=theirs)
    if not is_quick:
        old.stop()
    for _ in range(3):
        world.reconcile(ready_condition=True)
        old.rewrite()
    assert (world.vips(), world.rules("web"), reasons(world)[-1]) == ([], [], "StatusConflict")
    assert world.services["web"]["status"]["conditions"][0]["status"] == "False"
    with world.nothing_written():
        world.reconcile()

    old.stop()
    world.create(classless("new", loadBalancerIP=OLD))
    world.clock.sleep(60)
    world.settle()
    assert (world.addresses(), world.vips()) == ({"web": [OLD], "new": []}, [OLD])


def test_no_virtual_ip_returns_while_a_controller_keeps_emptying_the_status(world):
    world.create(classless("web"))
    OldBalancer(world, web=[])
    for _ in range(3):
        world.reconcile()
    world.reset_counters()
    for _ in range(5):
        world.clock.sleep(300)
        world.reconcile()
    assert (world.vips(), world.firewall.saves, reasons(world)) == ([], 0, ["StatusConflict"])


def test_the_command_in_the_warning_ends_the_wait(world):
    world.create(classless("web", showing=OLD))
    old = OldBalancer(world, web=[OLD])
    world.reconcile()
    old.stop()
    assert world.warnings("web")[0].endswith(f"annotate service web {REWRITES}-")
    world.edit("web", annotations={REWRITES: None})
    world.settle()
    assert world.vips() == [OLD]


def test_a_status_that_is_overwritten_now_and_then_is_only_repaired(world):
    served(world)
    for stray in ([], [FIRST], [OLD], ["10.0.0.1"]):
        world.services["web"]["status"] = status_showing(*stray)
        assert (world.settle().changes, world.addresses(), world.warnings("web")) == ((), {"web": [OLD]}, [])
        world.clock.sleep(3600)


def test_our_own_emptying_in_an_outage_is_no_rewrite(world):
    served(world)
    for _ in range(4):
        with world.outage():
            world.attempt()
        assert world.addresses() == {"web": []}
        world.settle()
        assert world.addresses() == {"web": [OLD]}


def test_plan_rehearses_it_while_the_old_balancer_runs(world):
    world.create(classless("web", showing=OLD), classless("bare", showing=FIRST, allocateLoadBalancerNodePorts=False))
    OldBalancer(world, web=[OLD], bare=[FIRST])

    def rehearse(**settings):
        with world.nothing_written():
            return world.play(check=True, **settings).results["summary"]

    summary = rehearse(hairpin="auto")
    assert [(row["service"], row["state"], row["addresses"], row["reasons"]) for row in summary["services"]] == [
        ("default/bare", "pending", [FIRST], ["PortRefused", "NotTakenOver"]),
        ("default/web", "served", [OLD], ["HairpinOff"]),
    ]
    world.use_the_lan()
    assert "HairpinOff" not in str(rehearse(hairpin=True))


def test_without_the_setting_it_is_given_up(world):
    served(world)
    plan = world.settle(default_class=None)
    assert (world.addresses(), world.rules()) == ({"web": []}, [])
    assert "opnsense_lb_default_class is off" in plan.surprises[0].why


def test_one_that_drops_our_class_still_leaves_without_the_setting(world):
    world.create(service("web"))
    world.settle(default_class=None)
    world.edit("web", type="NodePort")
    world.edit("web", type="LoadBalancer")
    world.settle()
    assert is_untouched(world)


@pytest.mark.parametrize(
    "how", [{"default_class": False}, {"tasks_from": "teardown", "teardown_confirmed": True}], ids=str
)
@pytest.mark.parametrize("setting", [True, None])
def test_false_and_teardown_give_them_up_and_empty_only_our_own_status(world, how, setting):
    world.create(classless("web", showing=OLD), classless("handed-back", showing="192.0.2.246"))
    world.settle(ready_condition=True)
    merge(world.services["handed-back"]["status"], status_showing("192.0.2.246"))
    world.create(classless("theirs", showing=FIRST))
    assert not world.play(**{"default_class": setting} | how).failed
    assert world.addresses() == {"web": [], "handed-back": ["192.0.2.246"], "theirs": [FIRST]}
    assert (all(is_untouched(world, name) for name in world.services), world.vips()) == (True, [])
    assert "Ready" not in str(world.services)


def test_one_that_lost_its_mark_is_marked_again(world):
    served(world)
    world.edit("web", annotations={MARK: None})
    assert world.settle(pools=[WAN]).changes == ()
    assert world.services["web"]["metadata"]["annotations"][MARK].endswith(f"shown={OLD}")


def test_a_copied_mark_counts_for_nothing(world):
    served(world)
    world.create(classless("copy", annotations=world.services["web"]["metadata"]["annotations"]))
    world.settle(default_class=None)
    assert world.addresses()["copy"] == []


def test_a_second_instance_leaves_ours_alone(world):
    served(world)
    before = str(world.services)
    world.settle(**{"class": "example.org/second", "name": "second"})
    assert (str(world.services), len(world.rules("web"))) == (before, 1)
    assert 'class "opnsense.org/opnsense-lb" has taken it over' in str(world.doctor())


def test_one_that_cannot_be_taken_over_is_told_nothing_about_the_address_of_an_earlier_namesake(world):
    world.create(service("web", 8080, annotations={"opnsense.org/pool": "lan"}))
    world.settle()
    world.create(classless("web", 443, showing="2001:db8:1::10"))
    world.settle()
    assert [each.partition(":")[0] for each in world.warnings("web")] == ["NoVIP", "NotTakenOver"]
