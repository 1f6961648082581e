"""The pool keys service_selector and share_across_namespaces."""

import pytest

from opnsense_lab.manifests import service
from support.old_balancer import classless

EDGE = {"name": "edge", "addresses": "203.0.113.10-203.0.113.19", "service_selector": "tier=edge"}
REST = {"name": "rest", "addresses": "203.0.113.20-203.0.113.29"}
WIDE = REST | {"share_across_namespaces": True}
KEY = {"opnsense.org/sharing-key": "dns"}


def label(world, name, **labels):
    world.services[name]["metadata"]["labels"] = labels


def test_labels_choose_the_pool_and_a_change_moves_nobody(world):
    world.create(service("edge"), service("asks", annotations={"opnsense.org/pool": "edge"}), service("plain"))
    label(world, "edge", tier="edge")
    label(world, "asks", tier="edge")
    world.settle(pools=[EDGE, REST])
    before = world.addresses()
    assert before == {"edge": ["203.0.113.10"], "asks": ["203.0.113.11"], "plain": ["203.0.113.20"]}

    label(world, "edge")
    label(world, "asks")
    label(world, "plain", tier="edge")
    with world.nothing_written():
        world.reconcile()
    with world.outage():
        world.attempt()
    world.settle()
    assert world.addresses() == before


@pytest.mark.parametrize(
    "asked", [{}, {"opnsense.org/pool": "edge"}, {"opnsense.org/addresses": "203.0.113.10"}], ids=str
)
def test_one_without_the_label_is_told_and_is_served_once_it_has_it(world, asked):
    world.create(service("web", annotations=asked))
    world.settle(pools=[EDGE])
    assert world.addresses() == {"web": []}
    assert 'pool "edge" is for Services whose labels match "tier=edge". Label the Service' in world.warnings("web")[0]
    label(world, "web", tier="edge")
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.10"]}


def test_a_reserved_address_and_one_that_is_taken_over_need_no_label(world):
    world.create(service("web"), classless("old", showing="203.0.113.15"))
    world.settle(default_class=True, pools=[EDGE | {"reservations": {"default/web": "203.0.113.12"}}])
    assert world.vips() == ["203.0.113.12", "203.0.113.15"]


@pytest.mark.parametrize(("pool", "second"), [(WIDE, "203.0.113.20"), (REST, "203.0.113.21")])
def test_a_key_counts_across_namespaces_only_where_the_pool_says_so(world, pool, second):
    world.create(service("tcp", 53, annotations=KEY), service("udp", "53/udp", namespace="team", annotations=KEY))
    world.settle(pools=[pool])
    assert world.addresses() == {"tcp": ["203.0.113.20"], "team/udp": [second]}


def test_it_still_takes_the_key_and_a_free_port(world):
    there = {"namespace": "team", "loadBalancerIP": "203.0.113.20"}
    world.create(service("tcp", 53, annotations=KEY, loadBalancerIP="203.0.113.20"))
    world.create(service("keyless", 80, **there), service("clash", 53, annotations=KEY, **there))
    world.create(service("udp", "53/udp", annotations=KEY, **there))
    world.settle(pools=[WIDE])
    assert [name for name, addresses in world.addresses().items() if addresses] == ["tcp", "team/udp"]
    assert "give both Services the annotation" in world.warnings("team/keyless")[0]
    assert world.settle(pools=[REST]).changes == ()


def test_only_a_partner_of_its_own_namespace_draws_a_service_into_a_pool(world):
    world.create(service("first", 53, annotations=KEY | {"opnsense.org/pool": "rest"}))
    world.create(service("near", 54, annotations=KEY), service("far", 55, namespace="team", annotations=KEY))
    world.settle(pools=[WIDE | {"auto_assign": False}, {"addresses": "203.0.113.30"}])
    assert world.addresses() == {"first": ["203.0.113.20"], "near": ["203.0.113.20"], "team/far": ["203.0.113.30"]}


def test_namespaces_that_shared_under_metallb_are_taken_over_together(world):
    shared = {"showing": "203.0.113.25", "annotations": {"metallb.io/allow-shared-ip": "dns"}}
    world.create(classless("tcp", 53, **shared), classless("udp", "53/udp", namespace="team", **shared))
    world.settle(default_class=True, pools=[REST])
    assert "share_across_namespaces: true" in world.warnings("team/udp")[0]
    world.settle(pools=[WIDE])
    assert world.forwards() == ["203.0.113.25 53/tcp", "203.0.113.25 53/udp"]


@pytest.mark.parametrize("closed", [["a"], ["b"], ["a", "b"]], ids="+".join)
def test_a_closed_service_keeps_its_address_when_its_partner_drops_the_key(world, closed):
    world.create(service("a", 80, annotations=KEY), service("b", 81, annotations=KEY))
    world.settle()
    before = world.addresses()
    for name in closed:
        world.edit(name, annotations={"opnsense.org/allow-from": "Missing"})
    world.settle()
    world.edit("a", annotations=dict.fromkeys(KEY))
    world.settle()
    for name in closed:
        world.edit(name, annotations={"opnsense.org/allow-from": None})
    world.settle()
    assert world.addresses() == before == {"a": ["203.0.113.10"], "b": ["203.0.113.10"]}


def test_a_closed_service_that_gave_its_address_up_does_not_claim_its_way_in_beside_the_next(world):
    world.create(service("a", 80))
    world.settle()
    world.edit("a", annotations={"opnsense.org/allow-from": "Missing"})
    world.settle()
    world.edit("a", annotations={"opnsense.org/assigned-addresses": None})
    world.create(service("b", 81, annotations={"opnsense.org/addresses": "203.0.113.10"}))
    world.settle()
    world.edit("a", annotations={"opnsense.org/allow-from": None})
    world.forge_claim("a", "203.0.113.10")
    world.settle()
    assert world.addresses() == {"a": ["203.0.113.11"], "b": ["203.0.113.10"]}
