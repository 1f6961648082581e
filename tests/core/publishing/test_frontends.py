"""What opnsense.org/publish opens, for our own Services and for another load balancer's."""

from copy import deepcopy

import pytest

from opnsense_lab.manifests import endpoint_slice, service
from support.publishing import (
    BACKUP,
    CLAIM,
    CLASS,
    FINALIZER,
    LAN,
    PORTS,
    PUBLISH,
    SHOWN,
    TARGETS,
    WAN,
    ours,
    published,
    routes,
    showing,
    theirs,
)
from support.scene import on

DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "RequireDualStack"}
NODES = "192.0.2.11,192.0.2.12,192.0.2.13"


@pytest.fixture(autouse=True)
def _pools(world):
    world.settings |= {"pools": [LAN, WAN, BACKUP], "hairpin": False}


def test_our_service_answers_on_the_lan_and_on_two_wans_and_its_status_shows_the_lan(world):
    world.create(ours("web", annotations={PUBLISH: "WAN, backup"}))
    world.settle()
    assert world.forwards("web") == ["192.0.2.240 8080/tcp", "203.0.113.10 8080/tcp", "opt1ip 8080/tcp"]
    assert routes(world) == [f"{at} 8080/tcp -> {NODES} 30000" for at in ("203.0.113.10", "opt1ip")]
    assert (world.addresses(), world.claim("web")) == ({"web": ["192.0.2.240"]}, "192.0.2.240")
    assert published(world) == {"web": "198.51.100.1,203.0.113.10"}
    assert world.events("web") == ["Synced: The firewall forwards 192.0.2.240, 198.51.100.1, 203.0.113.10."]


def test_our_local_service_is_published_to_the_nodes_that_run_it(world):
    world.create(ours("web", externalTrafficPolicy="Local"), endpoint_slice("web", "node-2"))
    world.settle()
    assert routes(world) == ["203.0.113.10 8080/tcp -> 192.0.2.12 30000"]


@pytest.mark.parametrize("its_class", [None, "io.cilium/l2-announcer"])
def test_another_balancers_service_is_reached_on_its_own_address_and_port(world, its_class):
    world.create(theirs("dns", 53, "53/udp", loadBalancerClass=its_class, allocateLoadBalancerNodePorts=False))
    world.settle()
    assert routes(world) == [f"203.0.113.10 53/{each} -> 192.0.2.200 53" for each in ("tcp", "udp")]
    assert (published(world), world.summary.states["served"]) == ({"dns": "203.0.113.10"}, 1)
    assert world.events("dns") == ["Synced: The firewall forwards 203.0.113.10."]


@pytest.mark.parametrize("ending", ["annotation", "teardown"])
def test_what_the_other_balancer_keeps_on_its_service_is_never_touched(world, ending):
    world.create(theirs("web", annotations={"metallb.io/address-pool": "first", "kube-vip.io/servicevlan": "5"}))
    web = world.services["web"]
    web["metadata"]["finalizers"] += ["service.kubernetes.io/load-balancer-cleanup", "opnsense.org/theirs"]
    web["status"]["conditions"] = [{"type": "Ready", "status": "True", "reason": "Theirs", "message": "ok"}]
    before = deepcopy(web)
    world.cluster.intercept = on("/status", lambda *_: pytest.fail("its status was written"))
    world.settle(ready_condition=True)
    assert (published(world), web["metadata"]["finalizers"][2:]) == ({"web": "203.0.113.10"}, [FINALIZER])
    with world.outage():
        world.attempt()
    if ending == "annotation":
        world.edit("web", annotations={PUBLISH: None})
        del before["metadata"]["annotations"][PUBLISH]
        world.settle()
    else:
        assert not world.play("teardown", teardown_confirmed=True).failed
    del web["metadata"]["resourceVersion"]
    assert (web, world.rules(), world.vips()) == (before, [], [])


def test_the_forward_follows_the_status_and_the_published_address_stays(world):
    world.create(theirs("a"), theirs("web", at=["192.0.2.201"]))
    world.settle()
    world.delete("a")
    world.services["web"]["status"] = showing()
    world.settle()
    assert (routes(world), published(world), world.summary.states["pending"]) == ([], {}, 1)
    assert "its status shows no IP address" in world.warnings("web")[-1]
    world.services["web"]["status"] = showing("192.0.2.202")
    world.settle()
    assert routes(world) == ["203.0.113.11 8080/tcp -> 192.0.2.202 8080"]
    world.services["web"]["status"] = showing("192.0.2.203")
    world.settle()
    assert routes(world) == ["203.0.113.11 8080/tcp -> 192.0.2.203 8080"]
    assert len([each for each in world.firewall.saved.aliases.values() if each["name"].startswith("lb_")]) == 1


def test_neither_external_ips_nor_a_requested_address_is_a_target(world):
    asks = {"metallb.io/loadBalancerIPs": "192.0.2.201"}
    world.create(theirs("web", at=[], externalIPs=["192.0.2.200"], loadBalancerIP="192.0.2.202", annotations=asks))
    world.services["web"]["status"] = {"loadBalancer": {"ingress": [{"hostname": "192.0.2.203"}]}}
    world.settle()
    assert (world.rules(), world.vips(), world.services["web"]["metadata"]["finalizers"]) == ([], [], [])


@pytest.mark.parametrize("make", [ours, theirs])
def test_each_pool_gives_the_families_that_it_has(world, make):
    both = WAN | {"name": "both", "addresses": ["203.0.113.50", "2001:db8:1::50"]}
    at = {"at": ["192.0.2.200", "2001:db8:2::200"]} if make is theirs else {}
    world.create(make("web", annotations={PUBLISH: "wan,both"}, **DUAL, **at))
    world.settle(pools=[LAN, WAN, both])
    assert (published(world), world.warnings("web")) == ({"web": "203.0.113.50,2001:db8:1::50,203.0.113.10"}, [])


def test_publish_ports_narrows_only_the_published_ports_and_never_widens(world):
    world.create(
        ours("web", 8080, 8443, 9000, annotations={PORTS: "tcp-8443, 9000", "opnsense.org/ports": "8080,8443"})
    )
    world.settle()
    assert world.forwards("web") == ["192.0.2.240 8080/tcp", "192.0.2.240 8443/tcp", "203.0.113.10 8443/tcp"]


@pytest.mark.parametrize("make", [ours, theirs])
def test_each_frontend_has_the_services_sources_within_those_of_its_own_pool(world, make):
    world.create(make("web", annotations={PUBLISH: "wan,backup"}, loadBalancerSourceRanges=["10.0.0.0/8"]))
    backup = BACKUP | {"publish_targets": TARGETS, "source_ranges": "10.2.0.0/16"}
    world.settle(pools=[LAN, WAN | {"source_ranges": ["10.1.0.0/16", "172.16.0.0/12"]}, backup])
    sources = {rule["destination.network"]: world.members(rule["source.network"]) for rule in world.rules("web")}
    primary = {"192.0.2.240": ["10.0.0.0/8"]} if make is ours else {}
    assert sources == primary | {"203.0.113.10": ["10.1.0.0/16"], "opt1ip": ["10.2.0.0/16"]}


def test_a_sharing_key_shares_the_published_address_and_draws_no_partner_to_the_wan(world):
    key = {"metallb.io/allow-shared-ip": "dns"}
    world.create(theirs("tcp", 53, annotations=key), theirs("udp", "53/udp", annotations=key))
    world.settle()
    world.create(service("private", 8053, annotations=key))
    world.settle()
    assert published(world) == {"tcp": "203.0.113.10", "udp": "203.0.113.10"}
    assert world.addresses()["private"] == ["192.0.2.240"]


def test_a_reservation_in_the_pool_chooses_the_published_address(world):
    world.create(ours("web"))
    reserving = WAN | {"reservations": {"default/web": "203.0.113.15"}}
    world.settle(pools=[LAN, reserving | {"publish": False}])
    assert world.forwards() == ["192.0.2.240 8080/tcp"]
    world.settle(pools=[LAN, reserving])
    assert (world.addresses(), published(world)) == ({"web": ["192.0.2.240"]}, {"web": "203.0.113.15"})


def test_unpublishing_our_service_leaves_its_own_address_claim_and_finalizer(world):
    world.create(ours("web"))
    world.settle()
    world.edit("web", annotations={PUBLISH: None})
    world.settle()
    metadata = world.services["web"]["metadata"]
    assert (world.forwards(), world.vips()) == (["192.0.2.240 8080/tcp"], ["192.0.2.240"])
    assert (metadata["finalizers"], metadata["annotations"].keys() & {CLAIM, SHOWN}) == (
        ["opnsense.org/opnsense-lb"],
        set(),
    )


@pytest.mark.parametrize("make", [ours, theirs])
def test_a_deleted_service_waits_until_its_published_rules_are_gone(world, make):
    world.create(make("web"))
    world.settle()
    world.delete("web")
    with world.outage():
        world.attempt()
    assert FINALIZER in world.warnings("web")[-1]
    world.settle()
    assert (world.services, world.rules(), world.vips()) == ({}, [], [])


def test_publishing_is_told_as_a_change_of_exposure(world):
    world.create(theirs("web"))
    world.reconcile()
    world.edit("web", annotations={PUBLISH: None})
    world.reconcile()
    where = "8080/tcp at 203.0.113.10 on wan, from anyone"
    told = [f"Before: closed. Now: {where}.", f"Before: {where}. Now: closed."]
    assert world.events("web", exposure=True) == [f"ExposureChanged: {each}" for each in told]


def test_a_plan_shows_it_and_writes_nothing(world):
    world.create(theirs("web"))
    with world.nothing_written():
        world.attempt(check=True)
    [row] = world.summary.services
    shown = (row.state, row.addresses, *map(str, (*row.published_addresses, *row.backends)))
    assert shown == ("served", (), "203.0.113.10", "192.0.2.200")
    assert [str(each) for each in world.summary.changes if each.kind in ("service", "status", "rule")] == [
        "claim service default/web: 203.0.113.10@wan",
        "create rule default/web 203.0.113.10 8080/tcp: to its own load balancer",
        "update service default/web: published on 203.0.113.10",
    ]


def test_a_pause_holds_it(world):
    world.create(theirs("old"))
    world.settle()
    assert not world.play("pause").failed
    world.create(theirs("new", at=["192.0.2.201"]))
    with world.nothing_written():
        world.attempt()
    assert world.summary.states == {"served": 1, "pending": 1, "leaving": 0}


def test_a_quiet_pass_still_asks_the_firewall_four_things(world):
    world.create(ours("a"), theirs("b"), theirs("refused", at=["192.0.2.99"]), theirs("c", annotations={PUBLISH: "x"}))
    world.settle(pools=[LAN, WAN])
    assert (len(world.firewall.requests), len(routes(world))) == (4, 2)


def test_the_doctor_does_not_advise_a_published_service_to_change_its_class(world):
    world.create(theirs("web"), theirs("stray", at=["192.0.2.99"]))
    world.reconcile()
    [line] = (line for line in world.doctor() if "services:" in line)
    assert "default/stray: PublishRefused" in line


@pytest.mark.parametrize(
    ("manifest", "settings", "advice"),
    [
        (theirs("web", annotations={CLASS: "opnsense-lb"}), {}, 'the instance of class "opnsense-lb" would do that'),
        (theirs("web"), {"class": "example.org/lb"}, "set opnsense.org/publish-class to example.org/lb"),
        (theirs("web", at=[]), {}, "has given it no address to forward to"),
        (ours("web", loadBalancerClass="opnsense.org/opnsense_lb"), {}, "has the class opnsense.org/opnsense_lb, not"),
    ],
    ids=["a misspelt publish-class", "our class is not the default", "no address", "a misspelt class"],
)
def test_the_doctor_names_a_service_that_asks_and_that_nobody_publishes(world, manifest, settings, advice):
    world.create(manifest)
    [line] = (line for line in world.doctor(**settings) if "services:" in line)
    assert "default/web asks to be published" in line
    assert advice in line


def test_the_doctor_leaves_a_service_to_the_instance_that_publishes_it(world):
    world.create(theirs("web"))
    world.settle()
    assert [line for line in world.doctor(**{"class": "example.org/lb", "name": "other"}) if "services:" in line] == []


def test_status_and_explain_know_another_balancers_service(world):
    world.create(theirs("web"), endpoint_slice("web", "node-1"), theirs("waits", at=[]))
    world.use_the_lan()
    world.settle()
    [row] = world.status().frontends
    assert (str(row.address), row.state, row.healthy_backends, row.backends) == ("203.0.113.10", "served", 1, 1)
    explained = world.explain("web")
    assert [each for each in explained.checks if each.mark in ("broken", "warning")] == []
    assert "It is published on 203.0.113.10." in [each.message for each in explained.checks]
    assert "its own load balancer has given it no address" in world.explain("waits").broken.message
