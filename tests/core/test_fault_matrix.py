"""Fail each request of a busy pass in turn, in each way. Later passes must end where an undisturbed one does."""

import re
from contextlib import suppress
from copy import deepcopy

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from opnsense_lab.simulator import FIREWALL_STATISTICS, PF_TABLES, SHOW_STATES, SOURCE_NAT, User
from support.memory_cluster import status
from support.pf import MIXED_POOLS, ONE, POOL, THREE, grant
from support.world import World

pytestmark = pytest.mark.sweep

WAYS = ("error before the effect", "answer lost", "server gone", "killed")
# With the requests that need each.
OPTIONAL = {
    PF_TABLES: "alias_util",
    SHOW_STATES: "_state",
    FIREWALL_STATISTICS: "pf_statistics",
    SOURCE_NAT: "source_nat",
}


class Killed(BaseException):
    pass


def pinned(name, number, port=80, protocol="TCP", **options):
    return service(name, ports=[{"port": port, "protocol": protocol, "nodePort": 30000 + number}], **options)


def revoke(world, privilege):
    users = world.firewall.users
    users["key"] = User("key", "secret", users["key"].privileges - {privilege})


def staged(lacking=None):
    """Services are about to appear, change, move and go, among them some with twins and guards. A node has gone."""
    world = World()
    grant(world)
    world.firewall.allow(SOURCE_NAT)
    revoke(world, lacking)
    world.admin.set_outbound_mode("hybrid")
    world.admin.add_vip("203.0.113.14", descr="theirs")
    world.admin.add_rule(destination="203.0.113.14", port=25, descr="theirs")
    world.create(pinned("narrows", 1, protocol="UDP"), pinned("moves", 2, loadBalancerIP="203.0.113.18"))
    world.create(pinned("goes", 3, annotations={POOL: "in"}), pinned("home", 4, 8443, annotations={POOL: "home"}))
    world.reconcile(pools=MIXED_POOLS)
    world.delete("goes")
    world.edit("narrows", loadBalancerSourceRanges=["198.18.0.0/24"])
    world.edit("moves", loadBalancerIP="203.0.113.20")
    world.edit("home", ports=[{"port": 8444, "protocol": "TCP", "nodePort": 30004}])
    world.create(pinned("new", 5, protocol="UDP", loadBalancerIP="192.0.2.105", annotations={POOL: "in"}))
    del world.cluster.objects["Node"]["node-3"]
    for client, node in (("198.18.0.7", ONE), ("198.18.0.7", THREE), ("198.18.1.7", ONE)):
        world.firewall.states.connect(client, "203.0.113.10", 80, node, 30001, "udp")
    world.reset_counters()
    return world


def end_state(world, lacking):
    """What a lost privilege kept up is left out."""
    firewall = world.firewall
    assert (firewall.saved.rules, firewall.saved.vips) == (firewall.applied.rules, firewall.applied.vips)
    skipped = {"tag", "interface"} if lacking == SOURCE_NAT else ()
    rules = [sorted(each for each in rule.items() if each[0] not in skipped) for rule in firewall.saved.rules.values()]
    named = {rule[field] for rule in firewall.saved.rules.values() for field in ("target", "source.network")}
    return (
        sorted(rules),
        {name: members for name, members in firewall.tables.contents().items() if name in named},
        len(firewall.saved.aliases) if lacking != PF_TABLES else None,
        firewall.live_addresses,
        world.addresses(),
        len(firewall.states) if lacking != SHOW_STATES else None,
    )


class Fault:
    """Counts the requests to both servers, and strikes one."""

    def __init__(self, world, at=None, way=None):
        self._world, self._at, self._way, self._struck, self.seen = world, at, way, None, []
        world.firewall.intercept = lambda *given: self._answer("firewall", *given)
        world.cluster.intercept = lambda *given: self._answer("cluster", *given)

    def _answer(self, server, request, proceed):
        asked, is_first = (server, request.method, request.path), len(self.seen) == self._at
        self.seen.append(asked)
        self._struck = asked if is_first else self._struck
        if not self._struck:
            return proceed()
        if self._way in OPTIONAL:
            revoke(self._world, self._way)
            return proceed()
        if self._way == "error before the effect":
            # Its retries fail too, or they would hide it.
            error = Response(500, {"errorMessage": "injected"}) if server == "firewall" else status(500, "injected")
            return error if asked == self._struck else proceed()
        if is_first:
            proceed()
        if self._way == "killed":
            raise Killed
        return None if is_first or (self._way == "server gone" and server == self._struck[0]) else proceed()


def survives(world, at, way, expected, lacking):
    before, fault = world.addresses(), Fault(world, at, way)
    with suppress(Killed):
        world.play()
    where = way, at, fault.seen[at]
    world.firewall.intercept = world.cluster.intercept = None
    live = {rule["descr"].partition("default/")[2].partition("#")[0] for rule in world.firewall.applied.rules.values()}
    assert live - {""} <= set(world.services), f"released too early: {where}"
    for name, shown in world.addresses().items():
        if shown and shown != before[name]:
            assert shown[0] in {rule["destination.network"] for rule in world.rules(name)}, where
            assert world.firewall.answers_for(shown[0]), where
    # As if a killed holder's minute had nearly passed.
    [lock] = (lease for name, lease in world.cluster.objects["Lease"].items() if name.endswith("-lock"))
    lock["spec"]["leaseDurationSeconds"] = 1
    world.reconcile()
    assert end_state(world, lacking) == expected, where


def run_matrix(ways, is_chosen, lacking=None, lost=None):
    start = staged(lacking)
    world = copied(start)
    requests = Fault(world).seen
    world.reconcile()
    assert sorted(world.services) == ["home", "moves", "narrows", "new"]
    expected, chosen = end_state(world, lost), [at for at, asked in enumerate(requests) if is_chosen(*asked)]
    assert chosen
    for turn, at in enumerate(chosen):
        survives(copied(start), at, ways[turn % len(ways)], expected, lost)


def copied(world):
    """Much quicker than staging it again. Locks cannot be copied, and one world runs at a time."""
    locks = (lock for name, lock in vars(world.firewall).items() if name in ("lock", "_reloading", "_saving"))
    world.playing = None
    return deepcopy(world, {id(lock): lock for lock in locks})


def is_write(_, method, path):
    return method != "GET" and not re.search("search|list|query_states", path)


@pytest.mark.parametrize("way", WAYS)
def test_every_request(way):
    """A kill after a read leaves what a kill after the write before it does."""
    run_matrix([way], lambda *asked: way != "killed" or is_write(*asked))


@pytest.mark.parametrize("lacking", OPTIONAL)
def test_every_write_to_the_firewall_without_a_privilege(lacking):
    """The ways take turns."""
    run_matrix(WAYS, lambda *asked: asked[0] == "firewall" and is_write(*asked), lacking=lacking)


@pytest.mark.parametrize("lost", OPTIONAL)
def test_a_privilege_that_is_taken_away_in_mid_pass(lost):
    """Taking it away before any other request shows only at the next that needs it."""
    run_matrix([lost], lambda server, _, path: server == "firewall" and OPTIONAL[lost] in path, lost=lost)
