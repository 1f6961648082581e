"""The state always fits its Lease, is shared fairly, and is left alone by a pass that finds nothing new."""

import math
import random
from collections import Counter
from ipaddress import ip_address, ip_network

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import AddressSet, Port
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.pf import (
    PfState,
    StaleFlows,
    UnsavedTable,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.site import Interface, Site
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state import (
    Backup,
    Flapping,
    NodeHealth,
    Pause,
    Remembered,
    State,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state_format import (
    ADDRESSES,
    from_annotations,
    to_annotations,
    updated,
)
from opnsense_lab.manifests import service
from support.pf import ONE, THREE, TWO, grant, move_pods, reasons, saved_backends
from support.publishing import LAN, PUBLISH, WAN

STATE = "kube-system/opnsense-org-opnsense-lb-state"
LIMIT = 262_144
FIRST = ip_address("10.0.0.1")
LONGEST_PAUSE = State(pause=Pause("2027-01-05T09:14:02Z", "\U0001f6a7" * 500))
MANY_VERDICTS = State(health=NodeHealth(1_800_000_000, {f"{n:063}": "draining" for n in range(1000)}))


def size(annotations):
    return sum(len(name.encode()) + len(text.encode()) for name, text in annotations.items())


def gone(namespace, count):
    """The first went last."""
    return [Remembered(f"{namespace}/{n:063}", 1_800_000_000 - n, (FIRST + n,)) for n in range(count)]


def existing(name, ports, frontend_name=""):
    return Remembered(name, 1, (FIRST,), "uid", tuple(Port(10_000 + n, "tcp") for n in range(ports)), frontend_name)


def stale(name, count, **fields):
    return [StaleFlows(name, FIRST, Port(n + 1, "tcp"), 30_000 + n, **fields) for n in range(count)]


def stored(state):
    return from_annotations(updated({}, state, "pass"))


def everything(count):
    digests = tuple(f"{n:08x}" for n in range(count))
    return State(
        addresses=tuple(gone("team", count)),
        kinds=("host", "snat"),
        flapping=tuple(Flapping(f"{n:063}", 2, True, 5) for n in range(count)),
        site=Site({f"opt{n}": Interface(f"opt{n}", subnets=(ip_network(FIRST + n),)) for n in range(min(count, 500))}),
        backup=Backup(True, AddressSet.of(FIRST + 2 * n for n in range(count))),
        pf=PfState(
            differences=tuple(UnsavedTable(f"lb_{n:026}", 1, 2, "abcdef12") for n in range(count)),
            nodes=AddressSet.of(FIRST + 2 * n for n in range(count)),
            stale_flows=tuple(stale("team/web", count, backends=AddressSet.of([FIRST]))),
            clear_after=7,
            unloaded=digests,
            load_error="é" * 300,
            stopped=digests,
        ),
    )


def test_a_state_that_fits_is_read_back_whole():
    read = stored(everything(20))
    assert read == replace(everything(20), room=read.room)


@pytest.mark.parametrize("others", [{}, {"example.com/note": "x" * 100_000}], ids=["alone", "beside a long note"])
def test_the_fullest_state_leaves_room_for_a_pause_and_for_verdicts(others):
    of_a_pass = updated(others, everything(3000), "pass")
    whole = updated(updated(of_a_pass, LONGEST_PAUSE, "pause"), MANY_VERDICTS, "leader")
    assert LIMIT - 1000 < size(whole) <= LIMIT
    assert of_a_pass.items() | others.items() <= whole.items()
    assert updated(whole, everything(3000), "pass") == whole


def test_no_other_part_takes_room_from_the_addresses():
    assert stored(everything(3000)).addresses == stored(State(addresses=everything(3000).addresses)).addresses


def test_a_lease_that_an_earlier_release_filled_loads_whole_and_takes_a_pause():
    lines = [f"team/{n:063} since=1 addresses=10.0.0.1" for n in range(2000)]
    full = {ADDRESSES: "\n".join(lines), "opnsense.org/stopped-forwards": " ".join(f"{n:08x}" for n in range(7780))}
    assert size(full) <= LIMIT
    assert (len(from_annotations(full).addresses), len(from_annotations(full).pf.stopped)) == (2000, 7780)
    paused = updated(full, LONGEST_PAUSE, "pause")
    assert (size(paused) <= LIMIT, from_annotations(paused).pause) == (True, LONGEST_PAUSE.pause)
    assert paused[ADDRESSES] == full[ADDRESSES]


def test_a_namespace_that_overflows_loses_only_its_own_oldest_addresses():
    crowd, neighbour = [existing("crowd/web", 1), *gone("crowd", 3000)], Remembered("small/web", 1, (FIRST,))
    *kept, last = stored(State(addresses=(*crowd, neighbour))).addresses
    assert (kept, last) == (crowd[: len(kept)], neighbour)
    assert 1800 < len(kept) < 3000


def test_namespaces_that_overflow_get_equal_bytes():
    lines = updated({}, State(addresses=(*gone("a", 3000), *gone("b" * 63, 3000))), "pass")[ADDRESSES].splitlines()
    shares = Counter()
    for line in lines:
        shares[line[0]] += len(line) + 1
    assert shares == pytest.approx({"a": 100_000, "b": 100_000}, abs=200)


def test_large_services_lose_ports_before_anyone_loses_an_address():
    large = [existing(f"crowd/{n}", 1000) for n in range(21)]
    others = (existing("small/web", 1000), *gone("small", 500))
    kept = stored(State(addresses=(*large, *others))).addresses
    assert kept[21:] == others
    assert [entry.service for entry in kept[:21]] == [entry.service for entry in large]
    assert {len(entry.ports) for entry in kept[:21]} == {10, 1000}


def test_a_namespace_does_not_push_out_anothers_states_to_clear():
    neighbour = stale("small/web", 1, is_narrowed=True)
    pf = PfState(stale_flows=(*stale("crowd/web", 1000, is_narrowed=True), *neighbour))
    assert stored(State(pf=pf)).pf.stale_flows[-1:] == tuple(neighbour)


def test_the_lost_nodes_of_states_that_do_not_fit_stay_remembered():
    lost = AddressSet.of([FIRST])
    few, many = (stored(State(pf=PfState(stale_flows=tuple(stale("a/b", n, backends=lost))))).pf for n in (10, 1000))
    assert (few.nodes, many.nodes) == (AddressSet(), lost)


@pytest.mark.parametrize("seed", range(50))
def test_published_lines_that_were_left_out_change_nothing_when_they_are_offered_again(seed):
    dice = random.Random(seed)
    names = [f"{dice.choice('abc')}/{n}{'x' * dice.randrange(60)}" for n in range(40)]
    entries = [existing(name, dice.choice([1, 12, 40]), dice.choice(["", "wan"])) for name in names[:30]]
    entries += (Remembered(name, dice.randrange(99), (FIRST,)) for name in names[30:])
    room = dice.randrange(500, 8000)
    first = to_annotations(State(addresses=tuple(entries), room=room), "pass")
    kept = {entry.service: entry for entry in from_annotations(first).addresses}
    again = (entry if entry.frontend_name else kept.get(entry.service) for entry in entries)
    assert to_annotations(State(addresses=tuple(filter(None, again)), room=room), "pass") == first


def annotations(world):
    return world.cluster.objects["Lease"][STATE]["metadata"]["annotations"]


def leave_room(world, room):
    """Someone else's annotation takes the rest, so that a few Services fill the Lease."""
    note = {"example.com/note": ""}
    note["example.com/note"] = "x" * (from_annotations(note).room - room)
    metadata = {"name": STATE.partition("/")[2], "namespace": "kube-system", "resourceVersion": "1"}
    world.cluster.objects["Lease"][STATE] = {"metadata": {**metadata, "annotations": note}}


def stays_quiet(world):
    for _ in range(2):
        world.clock.sleep(100)
        with world.nothing_written():
            world.reconcile()


@pytest.mark.parametrize(("room", "lines"), [(400, 2), (700, 4)], ids=["lines left out", "ports left out"])
def test_a_pass_is_quiet_when_the_published_addresses_do_not_fit(world, room, lines):
    leave_room(world, room)
    world.create(*(service(name, *range(60, 100, 2), annotations={PUBLISH: WAN["name"]}) for name in "abcd"))
    world.reconcile(pools=[LAN, WAN | {"addresses": "203.0.113.10-20", "ports": []}])
    assert (len(world.forwards()), len(annotations(world)[ADDRESSES].splitlines())) == (160, lines)
    stays_quiet(world)


def test_an_outage_of_a_tenants_large_services_costs_a_neighbour_no_address(world):
    leave_room(world, 620)
    world.create(service("first"), service("second"))
    world.reconcile()
    had = world.addresses()["second"]
    world.delete("second")
    world.create(*(service(name, *range(80, 140, 2), namespace="crowd") for name in "abcd"))
    world.reconcile()
    with world.outage():
        world.attempt()
    world.create(service("newcomer"))
    world.reconcile()
    world.create(service("second"))
    world.settle()
    assert world.addresses()["second"] == had


@pytest.mark.parametrize(("room", "saved"), [(400, ONE), (200, TWO)])
def test_live_tables_that_cannot_all_be_remembered_are_saved_at_once(world, room, saved):
    grant(world)
    for name in "abc":
        world.create(service(name, externalTrafficPolicy="Local"))
        move_pods(world, name, "node-1")
    world.reconcile(live_tables=True)
    site = to_annotations(world.snapshot(world.checked_settings()).cluster.state, "pass")["opnsense.org/site"]
    leave_room(world, room + len(site))
    for name in "abc":
        move_pods(world, name, "node-2")
    world.reconcile()
    assert [(world.backends(name), saved_backends(world, name)) for name in "abc"] == [([TWO], [saved])] * 3
    stays_quiet(world)


def test_more_unloaded_forwards_than_can_be_listed_are_not_applied_again_and_again(world):
    grant(world)
    leave_room(world, 200)
    world.create(service("web", *range(80, 140, 2)))
    world.firewall.faults.failed_loads = math.inf
    world.reconcile(verify=True)
    stays_quiet(world)
    assert (set(reasons(world)), world.summary.pf.unloaded_forwards) == ({"ForwardNotLoaded"}, 30)


def test_with_more_stopped_forwards_than_can_be_listed_a_new_stop_still_ends_its_connections(world):
    grant(world)
    leave_room(world, 100)
    world.create(service("large", *range(60, 100, 2)), service("web"))
    world.reconcile(clear_states=True)
    [rule] = world.rules("web")
    state = world.firewall.states.connect(
        "198.51.100.7", world.addresses()["web"][0], 80, THREE, int(rule["local-port"])
    )
    for name, is_connected in (("large", True), ("web", False)):
        for saved in world.firewall.saved.rules.values():
            if saved["descr"].endswith(f"/{name}"):
                saved["disabled"] = "1"
        world.reconcile()
        assert (state in world.firewall.states) == is_connected
        stays_quiet(world)
