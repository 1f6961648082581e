"""The dashboard's and the alerts' queries, on a real Prometheus that scrapes two real replicas.

`make alerts-test` runs this file, and `make test` does not.
"""

import json
import math
from contextlib import ExitStack
from statistics import mean
from unittest.mock import ANY

import pytest
from alerts.prometheus import Dashboard, Prometheus
from deploy.release import NAMESPACE, dashboard_map, only, render

from opnsense_lab.health_ports import UNAVAILABLE, HealthPorts
from opnsense_lab.manifests import service
from support.loop import Replica
from support.pf import PF_PRIVILEGES

POOLS = [
    {"name": "public", "addresses": ["203.0.113.10-203.0.113.19"]},
    {"name": "small", "addresses": ["203.0.113.20-203.0.113.21"], "auto_assign": False},
]
SMALL = {"opnsense.org/pool": "small"}


@pytest.fixture
def objects():
    return render(monitoring={"serviceMonitor": True, "alerts": True, "dashboard": True}, settings={"pools": POOLS})


@pytest.fixture
def ports(lab):
    """Those of four nodes. The last has never answered."""
    with HealthPorts(4) as started:
        started.cut(started.addresses[3])
        lab.replace_nodes(started.addresses)
        yield started


@pytest.fixture
def replicas(lab, ports):
    lab.grant(*PF_PRIVILEGES)
    lab.create(service("web"), service("a", annotations=SMALL), service("b", annotations=SMALL))
    settings = {"pools": POOLS, "verify": True, "health_checks": True, "health_check_port": ports.port}
    with ExitStack() as running:
        leader = running.enter_context(Replica(lab, **settings))
        leader.wait_until(leader.causes)
        standby = running.enter_context(Replica(lab, **settings))
        for each in (leader, standby):
            each.wait_until(lambda each=each: each.metric("node_health", node="node-4", state="never_answered"))
        leader.settle()
        yield leader, standby


@pytest.fixture
def prometheus(replicas, objects, tmp_path):
    """It also scrapes the leader as two other releases, for the variables to choose from."""
    leader, standby = map(address, replicas)
    ours = {"namespace": NAMESPACE, "job": only("Service", objects)["metadata"]["name"]}
    targets = [
        (leader, ours | {"pod": "first"}),
        (standby, ours | {"pod": "second"}),
        (leader, ours | {"pod": "third", "job": "neighbour"}),
        (leader, {"pod": "fourth", "namespace": "other", "job": "stranger"}),
    ]
    with Prometheus(tmp_path, targets) as started:
        yield started


def address(replica):
    return next(line["metrics"] for line in replica.log() if "metrics" in line)


def test_the_queries_show_what_happens_in_the_lab(lab, ports, replicas, prometheus, objects):
    leader, standby = replicas
    [text] = dashboard_map(objects)["data"].values()
    dashboard = Dashboard(json.loads(text), prometheus)

    def alerts(at):
        """Those whose condition holds. with_promtool.py tests how long it must."""
        rules = only("PrometheusRule", objects)["spec"]["groups"][0]["rules"]
        found = {rule["alert"]: prometheus.query(rule["expr"], at) for rule in rules}
        return {name: sorted(sorted(labels.values()) for labels, _ in rows) for name, rows in found.items() if rows}

    first = prometheus.catch_up()
    start = prometheus.catch_up()
    assert dashboard.choices() == {"namespace": [NAMESPACE, "other"], "job": ["neighbour", dashboard.chosen["job"]]}
    calm = dashboard.shown(first, start)
    assert (calm["Degraded Services"], calm["Degraded now"], calm["Pause"]) == ({"": 0}, {}, {"": 0})

    lab.reset_counters()
    lines_before = len(leader.log())
    lab.firewall.faults.failed_loads = math.inf
    ports.answers[ports.addresses[1]] = UNAVAILABLE
    lab.create(service("new", 80, 443, "9/sctp"), service("sctp", 80, "9/sctp"), service("c", annotations=SMALL))
    leader.wait_until(lambda: leader.said("default/c: PoolFull") and ports.addresses[1] not in lab.backends("web"))
    leader.settle()
    saves = lab.firewall.saves  # `pause` saves the live tables' lists itself.
    assert lab.run("opnsense-lb", "pause").returncode == 0
    leader.wait_until(lambda: leader.metric("paused"))
    leader.settle()
    end = prometheus.catch_up()

    def a_minute(count):
        return pytest.approx(60 * count / (end - start), rel=0.2)  # rate() extrapolates to the ends of its range.

    log = leader.log()[lines_before:]
    seconds = [line["seconds"] for line in log if "seconds" in line]
    shown = dashboard.shown(start, end)
    assert shown == {
        "Leader": {f"first {address(leader)}": 1},
        "Pause": {"": 1},
        "Since the last good pass": {"": pytest.approx(end - leader.metric("last_success_timestamp_seconds"), abs=0.1)},
        "Degraded Services": {"": 2},
        "Forwards that pf lacks": {"": 3},
        "Services by state": {"served": 5, "pending": 1, "leaving": 0},
        "Degraded Services by reason": {"ForwardNotLoaded": 2, "PortRefused": 2},
        "Degraded now": {
            f"Namespace: default, Reason: {reason}, Service: {name}": 1
            for reason in ("ForwardNotLoaded", "PortRefused")
            for name in ("new", "sctp")
        },
        "Pool use": {"public": 0.3, "small": 1},
        "Addresses in use": {"public": 3, "small": 2},
        "Passes a minute": {"success": a_minute(len(seconds)), "failure": 0},
        "Pass duration": {"mean": pytest.approx(mean(seconds), abs=0.01), "95th percentile": ANY},
        "Firewall writes a minute": {
            "saves": a_minute(saves),
            "passes that applied": a_minute(sum(line.get("action") == "apply" for line in log)),
        },
        "Nodes by health": {"alive": 2, "draining": 1, "never_answered": 1},
        "Nodes that are not alive": {"Node: node-2, State: draining": 1, "Node: node-4, State: never_answered": 1},
        "Node failures a minute": {"failures": a_minute(1)},
    }
    # It lies in the bucket of the slowest pass, and no bucket ends above 2.5 times its start.
    assert shown["Pass duration"]["95th percentile"] == pytest.approx(max(seconds), rel=1.5, abs=1)
    assert shown["Pass duration"]["95th percentile"] > max(seconds) / 2.5
    for elsewhere in ({"namespace": "other"}, {"job": "stranger"}):
        assert dashboard.shown(start, end, **elsewhere) == {title: {} for title in shown}
    assert alerts(end) == {
        "OpnsenseLbStaysPaused": [[]],
        "OpnsenseLbServicesPending": [[]],
        "OpnsenseLbPoolNearlyFull": [["small"]],
        "OpnsenseLbServiceDegraded": [
            [reason, "default", name] for reason in ("ForwardNotLoaded", "PortRefused") for name in ("new", "sctp")
        ],
        "OpnsenseLbNodeUnhealthy": [["node-2"]],
        "OpnsenseLbNodesUnreachable": [[]],
    }
    # The passes are three minutes old a little before the scrapes are.
    assert "OpnsenseLbPassesFail" in alerts(leader.metric("last_success_timestamp_seconds") + 180.01)

    assert lab.run("opnsense-lb", "resume").returncode == 0
    leader.process.terminate()
    standby.settle()
    after = dashboard.shown(start, prometheus.catch_up(gone=3))
    assert (after["Leader"], after["Pause"]) == ({f"second {address(standby)}": 1}, {"": 0})
    lasting = [title for title in shown if title.startswith(("Degraded", "Forwards", "Services", "Pool", "Nodes"))]
    assert {title: after[title] for title in lasting} == {title: shown[title] for title in lasting}
