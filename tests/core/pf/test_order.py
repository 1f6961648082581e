"""While a live Service changes, whoever is allowed before and after never fails, and nobody else gets in."""

from itertools import product

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds.port_forward import PortForward
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import Port
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from opnsense_lab.manifests import service
from support.pf import MIXED_POOLS, POOL, after_each_request, grant, move_pods
from support.world import World

A, B, C = (f"198.18.{n}.0/24" for n in (1, 2, 3))
CLIENTS, PORTS = ("198.18.1.1", "198.18.2.1", "198.18.3.1"), (80, 81, 8443, 8444)
ADDRESSES = "203.0.113.2", "203.0.113.10", "203.0.113.11"


def ranges(*networks):
    return lambda world: world.edit("web", loadBalancerSourceRanges=list(networks) or None)


def policy(name):
    return lambda world: world.edit("web", externalTrafficPolicy=name)


def ports(*numbers, name="web", first=31000):
    listed = [{"name": f"p{n}", "port": n, "protocol": "TCP", "nodePort": first + n % 100} for n in numbers]
    return lambda world: world.edit(name, ports=listed)


def setting(**settings):
    return lambda world: world.settings.update(settings)


def home(world):
    world.create(service("home", 8443, annotations={POOL: "home"}))


def together(*steps):
    return lambda world: [step(world) for step in steps]


WIDER_POOLS = [MIXED_POOLS[0] | {"addresses": "203.0.113.10-30"}, *MIXED_POOLS[1:]]
# The steps that lead up to a change, the change, and its most saves and reloads.
CHANGES = {
    "first ranges": ([], ranges(A), 2, 2),
    "other ranges": ([ranges(A, B)], ranges(B, C), 1, 1),
    "no ranges": ([ranges(A)], ranges(), 2, 2),
    "a table that lingers": ([ranges(A), ranges()], ranges(B), 2, 2),
    "to Local": ([], policy("Local"), 5, 3),
    "to Cluster": ([policy("Local")], policy("Cluster"), 5, 3),
    "a port added": ([], ports(80, 81), 1, 1),
    "a port removed": ([ports(80, 81)], ports(80), 1, 1),
    "another node port": ([], ports(80, first=32000), 1, 1),
    "a port added for fewer": ([ranges(A, B)], together(ports(80, 81), ranges(A)), 2, 2),
    "a port removed for more": ([ranges(A), ports(80, 81)], together(ports(80), ranges(A, B)), 2, 2),
    "another port for others": ([ranges(A)], together(ports(81), ranges(B)), 3, 2),
    "live tables on": ([setting(live_tables=False)], setting(live_tables=True), 2, 1),
    "live tables off": ([], setting(live_tables=False), 2, 1),
    "a guard added": ([], home, 3, 3),
    "a guard's port": ([home], ports(8444, name="home", first=32000), 3, 3),
    "a guard's list": ([home], setting(pools=WIDER_POOLS), 1, 1),
    "a guard removed": ([home], lambda world: world.delete("home"), 3, 3),
    "an address beside a guard": ([home], lambda world: world.create(service("new", 81)), 3, 2),
}


def serving(release):
    world = World(release)
    grant(world)
    world.create(service("web"))
    ports(80)(world)
    move_pods(world, "web", "node-1")
    world.reconcile(pools=MIXED_POOLS, hairpin=False)
    return world


def admitted(world):
    """Who gets through to a node, by where they call."""
    traces = {call: world.firewall.trace("wan", *call) for call in product(CLIENTS, ADDRESSES, PORTS)}
    return {call for call, trace in traces.items() if trace.passed and trace.forwarded_to}


def check_every_moment(world):
    before, seen, firewall = admitted(world), [], world.firewall
    firewall.on_apply = lambda: seen.append(admitted(world))
    after_each_request(world, firewall.on_apply)
    world.reset_counters()
    world.reconcile()
    after = admitted(world)
    assert before
    assert [(before & after) - now for now in seen if (before & after) - now] == [], "allowed, and failed"
    assert [now - before - after for now in seen if now - before - after] == [], "forbidden, and got in"
    costs = firewall.saves, firewall.reloads
    firewall.behave()
    with world.nothing_written():
        world.reconcile()
    return costs


@pytest.mark.parametrize("release", ["26.1.6", "26.7.2"])
@pytest.mark.parametrize("name", CHANGES)
def test_every_moment_of_a_change(name, release):
    world, (earlier, change, most_saves, most_reloads) = serving(release), CHANGES[name]
    for step in earlier:
        step(world)
        world.reconcile()
    change(world)
    saves, reloads = check_every_moment(world)
    assert saves
    assert release == "26.1.6" or (saves <= most_saves and reloads <= most_reloads), (saves, reloads)


class Range(Port):
    last: int = 0


def test_forwards_that_are_folded_into_one_go_only_once_it_is_saved(monkeypatch):
    world = serving("26.7.2")
    ports(80, 81)(world)
    world.reconcile()
    desire, encode, decode, both = PortForward.desire, PortForward.encode, PortForward.decode, Range(80, "tcp", 81)
    folded = {"destination.port": "80-81"}
    monkeypatch.setattr(PortForward, "desire", lambda *given: [replace(next(desire(*given)), port=both)])
    monkeypatch.setattr(PortForward, "encode", lambda own: encode(own) | (folded if own.port == both else {}))
    monkeypatch.setattr(
        PortForward,
        "decode",
        lambda row, mark: replace(decode(row, mark), **{"port": both} if folded.items() <= row.items() else {}),
    )
    ranges(A)(world)
    check_every_moment(world)
    assert ([rule["destination.port"] for rule in world.rules()], world.summary.problems) == (["80-81"], ())


def test_a_forward_is_not_pointed_at_a_table_that_could_not_be_filled():
    world = serving("26.7.2")
    world.reconcile(live_tables=False)
    before = admitted(world)
    policy("Local")(world)
    world.firewall.faults.skipped_refreshes = 100
    world.attempt()
    assert admitted(world) == before
