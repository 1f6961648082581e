"""Of two of our instances in one cluster, exactly one publishes a Service."""

import pytest

from opnsense_lab.manifests import LOAD_BALANCER_CLASS
from support.publishing import CLASS, FINALIZER, LAN, WAN, ours, published, theirs

SECOND = "example.com/second"
FIRSTS = {"class": LOAD_BALANCER_CLASS, "name": "first", "pools": [LAN, WAN]}
SECONDS = {
    "class": SECOND,
    "name": "second",
    "pools": [LAN | {"addresses": "192.0.2.210"}, WAN | {"addresses": "203.0.113.50"}],
}
either_order = pytest.mark.parametrize("order", [(FIRSTS, SECONDS), (SECONDS, FIRSTS)], ids=["1, 2", "2, 1"])


def publishers(world):
    return [rule["descr"].split(":")[1] for rule in world.rules() if "@" in rule["descr"]]


def take_turns(world, order, rounds=1):
    for settings in order * rounds:
        world.reconcile(**settings)
        assert len(publishers(world)) <= 1
    with world.nothing_written():
        for settings in order:
            world.reconcile(**settings)


@either_order
@pytest.mark.parametrize(
    ("make", "options", "publisher"),
    [
        (theirs, {}, "first"),
        (theirs, {"annotations": {CLASS: SECOND}}, "second"),
        (ours, {"annotations": {CLASS: SECOND}}, "first"),
        (ours, {"loadBalancerClass": SECOND}, "second"),
        (ours, {"loadBalancerClass": SECOND, "annotations": {CLASS: LOAD_BALANCER_CLASS}}, "second"),
        (ours, {"loadBalancerClass": SECOND, "loadBalancerIP": "10.0.0.1"}, "second"),
    ],
    ids=["default", "named", "the first's", "the second's", "the second's, naming the first", "the second's, pending"],
)
def test_its_own_instance_does_it_else_the_named_one_else_the_default(world, order, make, options, publisher):
    world.create(make("web", **options))
    take_turns(world, order)
    assert publishers(world) == [publisher]
    assert published(world) == {"web": "203.0.113.10" if publisher == "first" else "203.0.113.50"}


@either_order
def test_one_lets_go_before_the_other_begins(world, order):
    world.create(theirs("web"))
    take_turns(world, order)
    world.edit("web", annotations={CLASS: SECOND})
    take_turns(world, order, rounds=2)
    assert (publishers(world), published(world)) == (["second"], {"web": "203.0.113.50"})
    assert world.services["web"]["metadata"]["finalizers"] == ["publish.opnsense.org/example-com-second"]


def test_one_that_waits_for_an_instance_that_is_gone_names_the_finalizer(world):
    world.create(theirs("web"))
    world.settle(**FIRSTS)
    world.edit("web", annotations={CLASS: SECOND})
    world.settle(**SECONDS)
    assert f"remove the finalizer {FINALIZER}" in world.warnings("web")[-1]


def test_one_that_claimed_it_at_the_same_moment_leaves_the_others_annotations(world):
    world.create(theirs("web", annotations={CLASS: SECOND}))
    world.settle(**SECONDS)
    world.services["web"]["metadata"]["finalizers"].append(FINALIZER)
    take_turns(world, (FIRSTS,))
    assert published(world) == {"web": "203.0.113.50"}
    assert FINALIZER not in world.services["web"]["metadata"]["finalizers"]
