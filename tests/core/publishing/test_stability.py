"""A published address stays, is never taken for the Service's own, and goes only when that is asked for."""

from hashlib import sha256
from itertools import product

import pytest

from opnsense_lab.manifests import service
from support.publishing import CLAIM, LAN, PUBLISH, SHOWN, UNSET, WAN, ours, published, routes, showing, theirs
from support.scene import CLAIM as PRIMARY_CLAIM
from support.world import ID

STATE = "kube-system/opnsense-org-opnsense-lb-state"
either = pytest.mark.parametrize("make", [ours, theirs])


def publish_on_the_second_address(world, make):
    """So that starting afresh would show. The first address is free, and not remembered for anyone."""
    world.create(make("web"))
    world.settle(pools=[LAN, WAN | {"addresses": "203.0.113.11"}])
    world.settle(pools=[LAN, WAN])


def lose(world, what):
    if "firewall" in what:
        for table in (world.firewall.saved.rules, world.firewall.saved.vips):
            for uuid in list(table):
                world.admin.delete(uuid)
    if "annotations" in what:
        world.edit("web", annotations={CLAIM: None, SHOWN: None})
    if "memory" in what:
        del world.cluster.objects["Lease"][STATE]


@either
@pytest.mark.parametrize("lost", ["firewall annotations", "firewall memory", "annotations memory"])
def test_any_one_record_of_it_is_enough(world, make, lost):
    publish_on_the_second_address(world, make)
    lose(world, lost)
    world.settle()
    assert published(world) == {"web": "203.0.113.11"}


def test_after_a_restore_it_goes_neither_to_an_older_forger_nor_with_a_lowered_quota(world):
    world.create(theirs("forger", at=["192.0.2.201"], annotations={PUBLISH: ""}))
    publish_on_the_second_address(world, theirs)
    claim = f"uid={world.services['forger']['metadata']['uid']} addresses=203.0.113.11@wan"
    world.edit("forger", annotations={PUBLISH: "wan", CLAIM: claim})
    lose(world, "firewall")
    world.settle(pools=[LAN, WAN | {"max_per_namespace": 0}])
    assert published(world) == {"web": "203.0.113.11"}


@either
def test_it_stays_through_an_outage_and_a_week_of_rest(world, make):
    publish_on_the_second_address(world, make)
    with world.outage():
        world.attempt()
    assert published(world) == {"web": "203.0.113.11"}
    world.settle()
    world.clock.now += 8 * 86400
    with world.nothing_written():
        world.reconcile()
    assert published(world) == {"web": "203.0.113.11"}


@either
@pytest.mark.parametrize("force", [False, True])
def test_it_waits_for_a_service_that_comes_back(world, make, force):
    world.create(make("web"))
    world.settle(pools=[LAN, WAN])
    world.delete("web", force=force)
    world.settle()
    assert world.rules() == []
    world.create(make("newcomer"), make("web"))
    world.settle()
    assert published(world) == {"newcomer": "203.0.113.11", "web": "203.0.113.10"}


def test_it_is_never_restored_into_the_status(world):
    world.create(ours("web"))
    world.settle(pools=[WAN | {"auto_assign": True}, LAN | {"name": "other"}])
    assert (world.addresses(), published(world)) == ({"web": ["203.0.113.10"]}, {"web": "203.0.113.11"})
    [primary] = (uuid for uuid, rule in world.firewall.saved.rules.items() if "@" not in rule["descr"])
    world.admin.delete(primary)
    world.edit("web", annotations={PRIMARY_CLAIM: None, PUBLISH: None})
    world.services["web"]["status"] = showing()
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.10"]}


@pytest.mark.parametrize("lost", ["", "memory"])
@pytest.mark.parametrize(
    ("make", "pools"),
    [
        *product([ours, theirs], [[LAN, UNSET], [LAN], [LAN, WAN | {"addresses": "203.0.113.10"}]]),
        (ours, [LAN, WAN | {"publish": False}]),
        (theirs, [LAN, WAN | {"namespaces": "team"}]),
        (theirs, [LAN, UNSET | {"publish": True}]),
    ],
)
def test_it_closes_with_its_setting_and_comes_back_on_its_address(world, make, pools, lost):
    publish_on_the_second_address(world, make)
    lose(world, lost)
    plan = world.settle(pools=pools)
    assert (routes(world), published(world), "203.0.113.11" in world.vips()) == ([], {}, False)
    assert [(surprise.service, surprise.widens) for surprise in plan.surprises] == [("default/web", False)]
    world.settle(pools=[LAN, WAN])
    assert published(world) == {"web": "203.0.113.11"}


def rename_the_pool(world):
    world.settings["pools"] = [LAN, WAN | {"name": "public", "addresses": "203.0.113.10-203.0.113.11"}]


def rename_the_annotations(world):
    for name in world.services:
        world.edit(name, annotations={PUBLISH: "public"})


@either
@pytest.mark.parametrize("first", [None, rename_the_pool, rename_the_annotations])
def test_renaming_a_full_pool_moves_no_address(world, make, first):
    world.create(make("admin", annotations={PUBLISH: ""}), make("shop"))
    world.settle(pools=[LAN, WAN | {"addresses": "203.0.113.10-203.0.113.11"}])
    world.edit("admin", annotations={PUBLISH: "wan"})
    world.settle()
    before, uuids = routes(world), set(world.firewall.saved.rules)
    if first:
        first(world)
        world.settle()
        assert routes(world) == (before if first is rename_the_pool else [])
    rename_the_pool(world)
    rename_the_annotations(world)
    world.settle()
    assert (published(world), routes(world)) == ({"shop": "203.0.113.10", "admin": "203.0.113.11"}, before)
    assert {rule["descr"].partition("@")[2] for rule in world.rules()} - {""} == {"public"}
    assert first is rename_the_annotations or set(world.firewall.saved.rules) == uuids


def test_a_service_that_comes_back_to_a_renamed_pool_gets_its_address(world):
    publish_on_the_second_address(world, theirs)
    world.delete("web")
    world.settle()
    rename_the_pool(world)
    world.create(theirs("web", annotations={PUBLISH: "public"}))
    world.settle()
    assert published(world) == {"web": "203.0.113.11"}


def test_the_pool_that_holds_the_address_judges_it_whatever_its_name(world):
    publish_on_the_second_address(world, theirs)
    other = WAN | {"name": "other", "addresses": "203.0.113.11", "publish_targets": "192.0.2.210"}
    world.settle(pools=[WAN | {"addresses": "203.0.113.10"}, other])
    assert (world.rules(), published(world)) == ([], {})


@pytest.mark.parametrize("written", ["80:3000", "80: 3000", "80 : 3000/tcp", "80 -> 3000", "80=3000"])
def test_a_mapping_of_ports_is_not_taken_for_a_range(world, written):
    annotation = "opnsense.org/ports" if ":" in written else "opnsense.org/publish-ports"
    world.create(theirs("web", 443, 3000, annotations={annotation: written}))
    world.settle(pools=[WAN])
    assert world.rules() == []
    assert f"in {annotation} matches no port" in world.warnings("web")[0]


def test_a_service_that_asks_for_the_address_does_not_get_it(world):
    world.create(theirs("web"))
    world.settle(pools=[LAN, WAN])
    world.create(service("other", loadBalancerIP="203.0.113.10"))
    world.settle()
    assert "default/web holds it" in world.warnings("other")[0]


def test_it_stays_when_the_service_is_taken_over(world):
    publish_on_the_second_address(world, theirs)
    world.settle(pools=[LAN | {"addresses": "192.0.2.200"}, WAN], default_class=True)
    assert routes(world) == ["203.0.113.11 8080/tcp -> 192.0.2.11,192.0.2.12,192.0.2.13 30000"]
    assert (world.addresses(), published(world)) == ({"web": ["192.0.2.200"]}, {"web": "203.0.113.11"})


def test_it_stays_when_a_rebuilt_cluster_adopts_it(world):
    publish_on_the_second_address(world, theirs)
    world.cluster.uid = "another"
    world.cluster.objects["Lease"].clear()
    world.create(theirs("web"))
    world.settle(adopt=[ID])
    assert routes(world) == ["203.0.113.11 8080/tcp -> 192.0.2.200 8080"]


def test_the_stored_forms(world):
    world.create(theirs("web", loadBalancerSourceRanges=["10.0.0.0/8"]))
    world.settle(pools=[WAN])
    [rule], metadata = world.rules(), world.services["web"]["metadata"]
    sources, targets = (sha256(f"default/web@wan{more}".encode()).hexdigest()[:14] for more in ("", " 192.0.2.200"))
    assert rule["descr"] == f"opnsense-lb:k8s:{ID} default/web@wan"
    assert (rule["source.network"], rule["target"]) == (f"lb_{ID}_{sources}_s4", f"lb_{ID}_{targets}_t4")
    assert metadata["annotations"][CLAIM] == f"uid={metadata['uid']} addresses=203.0.113.10@wan"
    remembered = world.cluster.objects["Lease"][STATE]["metadata"]["annotations"]["opnsense.org/remembered-addresses"]
    assert remembered == f"default/web@wan since=1800001000 addresses=203.0.113.10 uid={metadata['uid']} ports=8080/tcp"


@either
@pytest.mark.parametrize("place", [{}, {"sequence": 1}])
def test_a_hand_made_rule_in_place_of_its_forward_moves_it_no_more_than_a_primary_address(world, make, place):
    world.create(service("primary", 8080, annotations={"opnsense.org/addresses": "203.0.113.15"}), make("web"))
    world.settle(pools=[LAN, WAN])
    world.edit("primary", annotations={"opnsense.org/addresses": None})
    for uuid, row in list(world.firewall.saved.rules.items()):
        if row["interface"] == "wan":
            world.admin.delete(uuid)
            world.admin.add_rule(destination=row["destination.network"], port=22, **place)
    world.settle()
    assert (world.addresses()["primary"], published(world)) == (["203.0.113.15"], {"web": "203.0.113.10"})


def test_an_address_whose_only_forward_the_administrator_adopts_is_given_up(world):
    world.create(service("primary", 8080, annotations={"opnsense.org/pool": "wan"}), theirs("web"))
    world.settle(pools=[LAN, WAN])
    held = {*world.addresses()["primary"], published(world)["web"]}
    for uuid in list(world.firewall.saved.rules):
        world.admin.edit(uuid, {"descr": "now mine"})
    world.settle()
    assert held == {"203.0.113.10", "203.0.113.11"}
    assert {*world.addresses()["primary"], published(world)["web"]} == {"203.0.113.12", "203.0.113.13"}
