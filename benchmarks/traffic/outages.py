"""How long traffic fails after a node's link is cut."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import NamedTuple

from benchmarks.traffic import heartbeats
from benchmarks.traffic.rig import NODES, POD_HOST, Rig, address_of
from benchmarks.traffic.timing import Stream, wait_until
from opnsense_lab.manifests import Manifest, service

# Under a second, after which TCP would try again and might hide a failure.
ANSWER_SECONDS = 0.9
_QUIET_SECONDS = 3  # without a failure, after which new connections count as mended
_GIVE_UP_SECONDS = 15  # after that, for a flow


class Outage(NamedTuple):
    seconds: float
    has_ended: bool = True


def new_connections(rig: Rig, web: Manifest) -> Stream:
    return Stream(partial(rig.network.client.ask, address_of(web), 80, seconds=ANSWER_SECONDS), per_second=50)


@contextmanager
def web_service(rig: Rig) -> Iterator[Manifest]:
    """Every node takes its connections, and hands them to a pod on a node that is never cut off."""
    with rig.serving([service("web", 80, "53/udp")], POD_HOST) as (web,):
        yield web


def cut(rig: Rig, web: Manifest, node: str, *, with_flow: bool = False) -> dict[str, Outage]:
    """`with_flow`, a steady UDP flow is put on the node first."""
    wait_until(lambda: len(rig.backends(web)) == len(NODES), "every node is a backend")
    rig.rest()
    with ExitStack() as running:
        pinned = {"flow": _flow_on(rig, node, web, running)} if with_flow else {}
        connections = running.enter_context(new_connections(rig, web))
        time.sleep(1)
        if not rig.is_on:
            # Kubernetes counts from the last heartbeat, so halfway between two gives its average in one trial.
            time.sleep((rig.heartbeats.last + heartbeats.SECONDS / 2 - time.monotonic()) % heartbeats.SECONDS)
        if any(stream.failures() for stream in (connections, *pinned.values())):
            raise SystemExit("Traffic failed before any link was cut. Is the machine busy?")
        cut_at = time.monotonic()
        rig.cut(node)
        wait_until(connections.failures, "a connection fails")
        wait_until(lambda: time.monotonic() - connections.failures()[-1] > _QUIET_SECONDS, "no connection fails")
        give_up_at = time.monotonic() + _GIVE_UP_SECONDS
        wait_until(lambda: all(map(Stream.resumed, pinned.values())) or time.monotonic() > give_up_at, "the end")
        outages = {"connections": Outage(connections.failures()[-1] - cut_at)}
        for name, stream in pinned.items():
            resumed = stream.resumed()
            outages[name] = Outage((resumed or time.monotonic()) - cut_at, has_ended=bool(resumed))
    rig.reconnect(node)
    return outages


def _flow_on(rig: Rig, node: str, web: Manifest, running: ExitStack) -> Stream:
    # A pod sees the address of the node that took the connection. The firewall gives the nodes turns.
    address, tries = rig.network.nodes[node].addresses[4], range(3 * len(NODES))
    flows = (running.enter_context(closing(rig.network.client.flow(address_of(web), 53))) for _ in tries)
    flow = next(flow for flow in flows if (answer := flow.ask()) and answer.client == address)
    return running.enter_context(Stream(partial(flow.ask, 0.09), per_second=10, at_once=1))
