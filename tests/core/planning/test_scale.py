"""A plan's work grows in step with the Services, and not at all with a pool's size. It is counted, never timed."""

import sys
from ipaddress import ip_address

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.plan import plan_pass
from opnsense_lab.manifests import service
from support.world import World

POOL, KEY = "opnsense.org/pool", "opnsense.org/sharing-key"
LARGE = {"name": "large", "addresses": "198.18.0.0/16"}
OTHER = {"name": "other", "addresses": "198.19.0.0/16"}


def work(world, most=float("inf")):
    """The calls that one plan makes. Past `most` it is stopped, since expanding a pool would never end."""
    settings, calls = world.checked_settings(), 0
    snapshot = world.snapshot(settings)

    def count(*_):
        nonlocal calls
        calls += 1
        assert calls <= most

    former = sys.getprofile()
    sys.setprofile(count)
    try:
        plan_pass(snapshot)
    finally:
        sys.setprofile(former)
    return calls


@pytest.mark.parametrize("options", [{}, {"shared": True}, {"mode": "existing"}], ids=["alias", "shared", "existing"])
@pytest.mark.parametrize(
    ("rule", "served"),
    [
        pytest.param({"destination": "2001:db8:7::1"}, True, id="free"),
        pytest.param({"destination": "any", "ipprotocol": "inet46"}, False, id="a rule on any"),
        pytest.param({"destination": "2001:db8:9::/64"}, False, id="a rule on all of it"),
        pytest.param({"destination": "2001:db8:7::1", "destination.not": True}, False, id="a negated rule"),
    ],
)
def test_a_pool_of_a_whole_64_costs_what_sixteen_addresses_do(world, options, rule, served):
    world.admin.add_rule(port=80, **rule)
    world.create(*(service(name, 80, ipFamilies=["IPv6"]) for name in "abcde"))
    world.settings["pools"] = [{"addresses": "2001:db8:9::/124", **options}]
    allowance = work(world) * 1.01
    world.settings["pools"] = [{"addresses": "2001:db8:9::/64", **options}]
    assert work(world, most=allowance) <= allowance
    world.settle()
    assert len(world.forwards()) == (5 if served else 0)


def test_the_first_free_address_is_found_beyond_half_a_64_that_is_taken(world):
    world.admin.add_rule(destination="2001:db8:9::/65", port=80)
    world.create(service("web", ipFamilies=["IPv6"]))
    world.settings["pools"] = "2001:db8:9::/64"
    work(world, most=100_000)
    world.settle()
    assert world.addresses()["web"] == ["2001:db8:9:0:8000::"]


def add(world, size, ports=lambda n: [80], **annotations):
    world.create(*(service(f"s{n}", *ports(n), annotations=annotations) for n in range(size)))


def an_exclusive_pool(world, size):
    add(world, size)


def one_shared_address(world, size):
    add(world, size, lambda n: [1000 + n])
    world.settings["pools"] = [LARGE | {"shared": True}]


def a_shared_pool_where_all_want_one_port_and_their_own(world, size):
    add(world, size, lambda n: [80, 1000 + n])
    world.settings["pools"] = [LARGE | {"shared": True}]


def a_pool_that_is_no_longer_shared(world, size):
    one_shared_address(world, size)
    world.reconcile()
    world.settings["pools"] = [LARGE]


def one_sharing_key(world, size):
    add(world, size, lambda n: [1000 + n], **{KEY: "k"})


def one_sharing_key_and_one_port(world, size):
    add(world, size, **{KEY: "k"})


def renumbering_all(world, size):
    add(world, size)
    world.reconcile()
    world.settings |= {"pools": [OTHER], "renumber": True}


def all_asking_for_another_pool(world, size):
    add(world, size)
    world.reconcile(pools=[LARGE, OTHER])
    for name in world.services:
        world.edit(name, annotations={POOL: "other"})


def each_asking_for_the_next_address(world, size):
    add(world, size)
    world.reconcile()
    for name, [address] in world.addresses().items():
        world.edit(name, loadBalancerIP=str(ip_address(address) + 1))


def a_full_pool_with_as_many_waiting(world, size):
    add(world, size)
    world.settings["pools"] = f"198.18.0.1-{ip_address('198.18.0.0') + size // 2}"


def ever_more_foreign_rules(world, size):
    add(world, size)
    for n in range(size // 5):
        world.admin.add_rule(destination=str(ip_address("198.18.0.0") + 2 * n), port=80)
    world.settings["pools"] = [LARGE | {"mode": "existing"}]


def ever_more_full_pools(world, size):
    add(world, size)
    world.settings["pools"] = [{"name": f"p{n}", "addresses": f"198.18.0.{n + 1}"} for n in range(size // 2)]


def a_foreign_rule_on_each_services_port(world, size):
    add(world, size, lambda n: [1000 + 32 * n])
    for n in range(size):
        world.admin.add_rule(destination=str(ip_address("198.18.0.1") + 2 * n), port=1000 + 32 * n)
    world.settings["pools"] = [LARGE | {"mode": "existing"}]


def newcomers_in_a_pool_of_addresses_that_wait(world, size):
    world.create(*(service(f"gone{n}") for n in range(size)))
    world.reconcile(pools=f"198.18.0.1-198.18.0.{size}")
    world.services.clear()
    add(world, size)


def newcomers_on_their_own_ports_in_a_pool_of_addresses_that_wait(world, size):
    newcomers_in_a_pool_of_addresses_that_wait(world, size)
    add(world, size, lambda n: [1000 + n])


def a_shared_pool_at_its_quota(world, size):
    add(world, size)
    world.settings["pools"] = [LARGE | {"shared": True, "max_per_namespace": size // 2}]


def one_sharing_key_with_a_common_port_and_an_own_one(world, size):
    add(world, size, lambda n: [80, 1000 + n], **{KEY: "k"})


def one_service_with_all_the_ports(world, size):
    world.create(service("big", *range(1, size + 1)))


CROWDS = [
    an_exclusive_pool,
    one_shared_address,
    a_shared_pool_where_all_want_one_port_and_their_own,
    a_pool_that_is_no_longer_shared,
    one_sharing_key,
    one_sharing_key_and_one_port,
    renumbering_all,
    all_asking_for_another_pool,
    each_asking_for_the_next_address,
    a_full_pool_with_as_many_waiting,
    ever_more_foreign_rules,
    ever_more_full_pools,
    a_foreign_rule_on_each_services_port,
    newcomers_in_a_pool_of_addresses_that_wait,
    newcomers_on_their_own_ports_in_a_pool_of_addresses_that_wait,
    a_shared_pool_at_its_quota,
    one_sharing_key_with_a_common_port_and_an_own_one,
    one_service_with_all_the_ports,
]


def work_before_and_after_a_pass(crowd, size):
    world = World()
    world.settings["pools"] = [LARGE]
    crowd(world, size)
    before = work(world)
    world.reconcile()
    return before, work(world)


@pytest.mark.parametrize("crowd", CROWDS)
@pytest.mark.sweep
def test_each_further_service_costs_what_the_last_did(crowd):
    sizes = (work_before_and_after_a_pass(crowd, size) for size in (10, 30, 50))
    for few, more, most in zip(*sizes, strict=True):
        # With any part that is quadratic, the second twenty would cost more than the first.
        assert most - more <= (more - few) * 1.02
