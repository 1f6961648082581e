"""The measurements. Each leaves the cluster as it found it, and returns its figures by name."""

from __future__ import annotations

import itertools
import os
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import psutil
import requests

from benchmarks.traffic.outages import ANSWER_SECONDS, Outage, cut, new_connections, web_service
from benchmarks.traffic.rig import METRICS, NODES, POD_HOST, REPLICAS, Rig, address_of
from benchmarks.traffic.timing import Stream, every, wait_until
from opnsense_lab.daemon import Daemon
from opnsense_lab.manifests import Manifest, node, service
from opnsense_lab.packets.traffic import BACKEND_PORT

Figures = dict[str, Any]

PROBED_NODES = 200
_GRACE_SECONDS = 3
_STOPPED_POD = f"""table inet stopped {{ chain pod {{
    type filter hook input priority filter; tcp dport {BACKEND_PORT} reject with tcp reset
}}; }}"""


@dataclass(frozen=True)
class Lengths:
    rounds: int = 3
    churn_seconds: int = 240
    load_seconds: int = 600
    probing_seconds: int = 30


@dataclass(frozen=True)
class Failures:
    failed: int = 0
    of: int = 0

    @classmethod
    def among(cls, stream: Stream) -> Failures:
        return cls(len(stream.failures()), len(stream.attempts))

    def __add__(self, other: Failures) -> Failures:
        return Failures(self.failed + other.failed, self.of + other.of)

    def __str__(self) -> str:
        return f"{self.failed} of {self.of} failed"


def dead_node(rig: Rig, lengths: Lengths) -> Figures:
    with web_service(rig) as web:
        return _trials(rig, lengths, lambda: cut(rig, web, next(rig.spares), with_flow=True))


def dead_leader(rig: Rig, lengths: Lengths) -> Figures:
    with web_service(rig) as web:
        return {"leader": _trials(rig, lengths, lambda: cut(rig, web, rig.leader()))["connections"]}


def rolling_update(rig: Rig, lengths: Lengths) -> Figures:
    """Two pods. As soon as a new one is ready, an old one starts to terminate, and it serves until it is killed."""
    nodes = itertools.cycle(NODES)
    old, staying = next(nodes), next(nodes)
    with rig.serving([service("rolling", externalTrafficPolicy="Local")], old, staying) as (rolling,):
        with new_connections(rig, rolling) as connections:
            for new in itertools.islice(nodes, lengths.rounds):
                rig.move_pods(rolling, staying, new, terminating=old)
                time.sleep(_GRACE_SECONDS)
                pod = rig.network.nodes[old].pod.namespace
                pod.nft(_STOPPED_POD)
                rig.move_pods(rolling, staying, new)
                time.sleep(2)  # by when kube-proxy sends it nothing more
                pod.nft("delete table inet stopped")
                old, staying = staying, new
        return {"rolling": Failures.among(connections)}


def new_source_ranges(rig: Rig, lengths: Lengths) -> Figures:
    """In each round, a live Service gets its first ranges. They hold the client, and leave a visitor out."""
    total, visitor = Failures(), rig.visitor()
    for _ in range(lengths.rounds):
        with rig.serving([service("narrowed")], POD_HOST) as (web,):
            total += _failures_of_edit(rig, web, loadBalancerSourceRanges=[f"{rig.network.client.addresses[4]}/32"])
            if visitor.ask(address_of(web), 80, seconds=ANSWER_SECONDS):
                raise SystemExit("A client outside the new source ranges still gets in.")
    return {"sources": total}


def cluster_to_local(rig: Rig, lengths: Lengths) -> Figures:
    """Every node has a pod, since kube-proxy on one without would drop connections before any pass could act."""
    total = Failures()
    for _ in range(lengths.rounds):
        with rig.serving([service("local")], *NODES) as (web,):
            total += _failures_of_edit(rig, web, externalTrafficPolicy="Local")
    return {"local": total}


def _failures_of_edit(rig: Rig, web: Manifest, **spec: object) -> Failures:
    rig.lab.firewall.reset_counters()
    with new_connections(rig, web) as connections:
        rig.lab.cluster.patch(rig.lab.cluster.path(web), {"spec": spec})
        wait_until(lambda: rig.lab.firewall.reloads, "the firewall follows the edit")
        rig.rest()
    return Failures.among(connections)


def churn(rig: Rig, lengths: Lengths) -> Figures:
    with _moving_services(rig) as start:
        rig.lab.firewall.reset_counters()
        start()
        time.sleep(lengths.churn_seconds)
        if not rig.lab.firewall.saves and not _edits(rig):
            raise SystemExit("The firewall never followed the pods.")
        return {"churn": _writes(rig)}


def load(rig: Rig, lengths: Lengths) -> Figures:
    with web_service(rig) as web, ExitStack() as running:
        wait_until(lambda: len(rig.backends(web)) == len(NODES), "every node is a backend")
        seen = [rig.backends(web)]
        for _ in os.sched_getaffinity(0):
            running.callback(Daemon([sys.executable, "-c", "while True: pass"], rig.lab.directory / "busy.log").stop)
        with every(0.2, lambda: seen.append(rig.backends(web))):
            time.sleep(lengths.load_seconds)
    return {"taken out": sum(len(before - after) for before, after in itertools.pairwise(seen))}


def probing(rig: Rig, lengths: Lengths) -> Figures:
    """The further Nodes have addresses that all lead to the kube-proxy of one."""
    host, cluster = rig.network.nodes[POD_HOST], rig.lab.cluster
    host.namespace.ip("route replace local 10.99.0.0/24 dev lo")
    rig.lab.firewall.admin.add_route("10.99.0.0/24", host.addresses[4])
    for name in REPLICAS:
        rig.network.nodes[name].namespace.ip(f"route replace 10.99.0.0/24 via {host.addresses[4]}")
    more = rig.lab.create(
        *(node(f"more-{n}", f"10.99.0.{n + 1}", probed=True) for n in range(PROBED_NODES - len(NODES)))
    )
    for made in more:
        rig.heartbeats.add(made["metadata"]["name"])
    if rig.is_on:
        wait_until(lambda: _nodes_alive(rig) == PROBED_NODES, "every node answers the leader")
    rig.rest()
    leader = psutil.Process(rig.replicas[rig.leader()].pid)
    before = _processor_seconds(leader)
    time.sleep(lengths.probing_seconds)
    share = (_processor_seconds(leader) - before) / lengths.probing_seconds
    for made in more:
        rig.heartbeats.stop(made["metadata"]["name"])
        cluster.delete(cluster.path(made))
    return {"probing": share}


def _trials(rig: Rig, lengths: Lengths, trial: Callable[[], dict[str, Outage]]) -> dict[str, list[Outage]]:
    outages = defaultdict(list)
    for _ in range(lengths.rounds if rig.is_on else 1):
        for name, outage in trial().items():
            outages[name].append(outage)
    return outages


@contextmanager
def _moving_services(rig: Rig) -> Iterator[Callable[[], None]]:
    """Once started, one of ten Services moves its pod each second, to the next node that has a link."""
    manifests = [service(f"moving-{number}", externalTrafficPolicy="Local") for number in range(10)]
    with rig.serving(manifests, POD_HOST) as services, ExitStack() as moving:
        turns = itertools.cycle([(moving, itertools.cycle(NODES)) for moving in services])

        def move() -> None:
            moved, nodes = next(turns)
            rig.move_pods(moved, next(name for name in nodes if name not in rig.without_link))

        yield lambda: moving.enter_context(every(1, move))


def _writes(rig: Rig) -> dict[str, int]:
    return {"saves": rig.lab.firewall.saves, "reloads": rig.lab.firewall.reloads, "edits": _edits(rig)}


def _edits(rig: Rig) -> int:
    return sum("alias_util/add" in path or "alias_util/delete" in path for _, path in rig.lab.firewall.requests)


def _nodes_alive(rig: Rig) -> int:
    with rig.network.nodes[rig.leader()].namespace.entered(), requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://{METRICS}/metrics", timeout=30).text.count('state="alive"')


def _processor_seconds(process: psutil.Process) -> float:
    """Of the loop's own process. Its passes are other processes, which run whether or not it probes."""
    times = process.cpu_times()
    return float(times.user + times.system)
