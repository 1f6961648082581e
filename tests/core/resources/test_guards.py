"""A guard keeps an interface pool's forward off our virtual IPs. It never passes anything, and it fails closed."""

import pytest

from opnsense_lab.manifests import service
from support.world import World

OWN, VIP, OFFICE, STRANGER = "203.0.113.2", "203.0.113.10", "198.18.1.9", "198.18.0.9"
POOLS = [
    {"name": "public", "addresses": "203.0.113.10-203.0.113.20"},
    {"name": "home", "mode": "interface", "ports": [80, 443]},
]
HOME = {"opnsense.org/pool": "home"}
GUARD = "#others"


@pytest.fixture
def release():
    return "26.7.2"


@pytest.fixture
def world(release):
    world = World(release)
    world.settings["pools"] = POOLS
    world.create(service("web", annotations=HOME))
    return world


def uuid_of(world, ending):
    [uuid] = (uuid for uuid, rule in world.firewall.saved.rules.items() if rule["descr"].endswith(ending))
    return uuid


def reached(world, source, address, port=80):
    trace = world.firewall.trace("wan", source, address, port)
    return trace.rule["descr"].rpartition("/")[2] if trace.forwarded_to and trace.passed else None


def with_a_private_service(world):
    world.create(service("private", loadBalancerSourceRanges=[OFFICE + "/32"]))
    world.settle()


def assert_guarded(world):
    assert [reached(world, *each) for each in ((STRANGER, OWN), (STRANGER, VIP))] == ["web", None]
    assert not world.firewall.trace("wan", STRANGER, "192.0.2.77", 80).passed
    assert [(rule["nordr"], rule["pass"]) for rule in world.rules(role="others")] == [("1", "")]


@pytest.mark.parametrize("release", ["26.1.6", "26.1.11", "26.7.2"])
@pytest.mark.parametrize("firewall_pass", ["rule", "pass"])
def test_a_service_answers_only_on_its_own_address(world, firewall_pass):
    world.settings["firewall_pass"] = firewall_pass
    with_a_private_service(world)
    assert_guarded(world)
    assert reached(world, OFFICE, VIP) == "private"


@pytest.mark.parametrize(
    "edit", [{"pass": "rule"}, {"pass": "pass"}, {"disabled": "1"}, {"nordr": "0"}, {"sequence": "999000"}], ids=str
)
def test_an_edit_is_repaired(world, edit):
    with_a_private_service(world)
    world.admin.edit(uuid_of(world, GUARD), edit)
    world.settle()
    assert_guarded(world)
    assert reached(world, OFFICE, VIP) == "private"


@pytest.mark.parametrize("sequence", [1, 2, 50])
def test_a_forward_that_is_moved_before_it_is_guarded_again(world, sequence):
    with_a_private_service(world)
    world.admin.edit(uuid_of(world, "default/web"), {"sequence": sequence})
    assert reached(world, STRANGER, VIP) == "web"
    world.settle()
    assert_guarded(world)
    assert reached(world, OFFICE, VIP) == "private"


def test_one_that_was_given_a_pass_rule_goes_even_if_it_cannot_be_saved_again(world):
    world.settle()
    world.admin.edit(uuid_of(world, GUARD), {"pass": "rule"})
    assert world.firewall.trace("wan", STRANGER, "192.0.2.77", 80).passed
    world.firewall.refuse("d_nat/set", GUARD)
    world.attempt()
    assert (world.firewall.trace("wan", STRANGER, "192.0.2.77", 80).passed, world.forwards()) == (False, [])


def test_it_is_in_force_before_its_forward_and_until_that_is_gone(world):
    seen = set()
    world.firewall.on_apply = lambda: seen.add((len(world.rules(role="others")), len(world.rules())))
    world.settle()
    assert seen - {(0, 0)} == {(1, 0), (1, 1)}
    world.delete("web")
    world.settle()
    assert ((0, 1) in seen, world.firewall.applied.rules) == (False, {})


def test_it_stays_while_a_forward_cannot_be_deleted(world):
    world.settle()
    world.delete("web")
    world.firewall.refuse("d_nat/del_rule", uuid_of(world, "default/web"))
    world.attempt()
    assert (len(world.forwards()), len(world.rules(role="others"))) == (1, 1)


@pytest.mark.parametrize("endpoint", ["d_nat/set", "d_nat/apply"])
def test_while_its_endpoint_fails_each_pass_fails_and_no_forward_is_saved(world, endpoint):
    world.firewall.fail(endpoint)
    for _ in range(2):
        world.attempt()
        assert "d_nat" in world.summary.failure.message
        assert ({rule["nordr"] for rule in world.firewall.saved.rules.values()} - {"1"}) == set()
        assert world.addresses() == {"web": []}

    world.firewall.behave()
    world.settle()
    assert world.addresses() == {"web": [OWN]}


def test_a_refusal_holds_up_only_the_services_that_need_that_guard(world):
    world.create(service("plain"))
    world.firewall.refuse("d_nat/set", GUARD)
    world.attempt()
    assert (world.forwards(), world.addresses()) == ([f"{VIP} 80/tcp"], {"web": [], "plain": [VIP]})


def test_a_served_service_whose_guard_cannot_be_put_back_is_closed(world):
    world.settle()
    world.admin.delete(uuid_of(world, GUARD))
    world.firewall.refuse("d_nat/set", GUARD)
    world.attempt()
    assert (world.forwards(), world.addresses()) == ([], {"web": []})


def test_a_guard_that_lacks_only_a_new_mark_closes_nothing(world):
    world.settle()
    world.firewall.refuse("d_nat/set", GUARD)
    _, outcome = world.attempt(name="renamed")
    assert ([refusal.change.target.kind for refusal in outcome.refused], len(world.forwards())) == (["guard"], 1)
