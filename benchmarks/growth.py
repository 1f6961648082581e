"""How the work grows when everything is ten times as large, and how quickly a hostile settings file is refused."""

from __future__ import annotations

import gc
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds.firewall import Firewall, ForeignRule
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model import cluster
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import AddressSet, PortRange
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.site import Survey
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.plan import plan_pass
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.types import Snapshot
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.pools import read_pools
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import Settings
from benchmarks.gauges import seconds

Work = Callable[[], object]
_FIRST = IPv4Address("100.64.0.1")


def _planning(pools: Any, ports: list[int], sharing_key: str = "", rules: tuple[ForeignRule, ...] = ()) -> Work:
    """One new Service for each of `ports`."""
    settings = Settings(pools=read_pools(pools))
    services = tuple(
        cluster.Service(
            cluster.ServiceState(f"default/web-{n}", f"uid-{n}"),
            created="",
            ports=(cluster.ServicePort(port, "tcp", 30000 + n),),
            sharing_key=sharing_key,
        )
        for n, port in enumerate(ports)
    )
    nodes = (cluster.Node("node-1", (IPv4Address("192.0.2.11"),)),)
    firewall = Firewall(foreign_rules=rules, labels={"wan": "WAN"}, is_site_fresh=True, survey=Survey())
    return partial(plan_pass, Snapshot(settings, cluster.Cluster("a1234567", services, nodes), firewall))


def _one_key_and_one_port(tenths: int) -> Work:
    return _planning("100.64.0.0/20", [80] * 100 * tenths, sharing_key="all")


def _full_pools(tenths: int) -> Work:
    count = 256 * tenths // 10
    pools = [{"name": f"pool-{n}", "addresses": f"{_FIRST + 2 * n}-{_FIRST + 2 * n + 1}"} for n in range(count)]
    return _planning(pools, [80] * 4 * count)


def _foreign_rules(tenths: int, mode: str) -> Work:
    ports = list(range(1000, 1000 + 100 * tenths))
    rules = tuple(
        ForeignRule(f"rule {n}", (PortRange(port, port),), addresses=AddressSet.of([_FIRST + 2 * n]))
        for n, port in enumerate(ports)
    )
    return _planning({"addresses": "100.64.0.0/20", "mode": mode}, ports, rules=rules)


def _reading_pools(tenths: int) -> Work:
    pools = [
        {"name": f"pool-{n}", "addresses": [str(_FIRST + 2 * (256 * n + entry)) for entry in range(256)]}
        for n in range(256 * tenths // 10)
    ]
    return partial(read_pools, pools)


JOBS: dict[str, Callable[[int], Work]] = {
    "1,000 new Services with one sharing key, all on port 80": _one_key_and_one_port,
    "256 pools, with twice as many Services as addresses": _full_pools,
    "1,000 new Services beside 1,000 foreign rules, `alias` pool": partial(_foreign_rules, mode="alias"),
    "The same, `existing` pool": partial(_foreign_rules, mode="existing"),
    "Reading 256 pools of 256 entries": _reading_pools,
}


def growth() -> Iterator[tuple[str, float, float]]:
    """Yield each job with its processor seconds at a tenth of the size and at the whole: the least of five runs."""
    for name, job in JOBS.items():
        small, large = job(1), job(10)
        runs = [(_processor_seconds(small), _processor_seconds(large)) for _ in range(5)]
        yield name, min(at_a_tenth for at_a_tenth, _ in runs), min(at_full_size for _, at_full_size in runs)


def _processor_seconds(work: Work) -> float:
    gc.collect()
    started = time.process_time()
    work()
    return time.process_time() - started


_ALIASES = "".join(f"  - &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 9))
HOSTILE = {
    "Eight levels of YAML aliases": f"opnsense_lb_pools:\n  - &a0 203.0.113.10\n{_ALIASES}",
    "Lists nested 600 deep": f"opnsense_lb_pools: {'[' * 600}{']' * 600}\n",
    "A node selector of 22 terms and a bad one": f'opnsense_lb_node_selector: "{"k0= ," * 22}&"\n',
}


def refusals() -> Iterator[tuple[str, float]]:
    """Yield each settings file with the seconds that the whole command takes to refuse it."""
    with TemporaryDirectory() as directory:
        for name, text in HOSTILE.items():
            (path := Path(directory, "settings.yml")).write_text(text)
            yield name, seconds(partial(_refuse, path))


def _refuse(path: Path) -> None:
    command = [sys.executable, "-m", "opnsense_lb", "plan", "--config", str(path)]
    done = subprocess.run(command, capture_output=True, timeout=60, check=False)
    if done.returncode != 2 or b"Traceback" in done.stderr:
        raise RuntimeError(f"the settings were not refused: {done.stderr[-500:]!r}")
