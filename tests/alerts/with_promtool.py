"""The chart's alerts, as Prometheus evaluates them. `make alerts-test` runs this file, and `make test` does not."""

import json
import shutil
import subprocess

import pytest
from deploy.release import NAMESPACE, only, render

POOLS = [
    {"name": "public", "addresses": ["203.0.113.10-203.0.113.19"]},
    {"name": "single", "addresses": ["203.0.113.20"]},
    {"name": 'wan "1".*', "mode": "interface", "ports": [443]},
    {"mode": "interface", "interface": "opt1", "ports": [443]},
]
HOURS = 3
DEGRADED = {"service_namespace": "shop", "service_name": "web", "reason": "ForwardNotLoaded"}


def series(name, values, **labels):
    """One sample a minute. A single number stays for all of HOURS."""
    labels = {"job": "opnsense-lb-lb", "namespace": NAMESPACE, "instance": "a"} | labels
    selector = ", ".join(f"{label}={json.dumps(value)}" for label, value in labels.items())
    values = values if isinstance(values, str) else f"{values}+0x{HOURS * 60}"
    return {f"opnsense_lb_{name}{{{selector}}}": values}


def pool(name, used, size):
    return series("pool_used", used, pool=name) | series("pool_size", size, pool=name)


def node(state, values=1, **labels):
    return series("node_health", values, **{"node": "n1", "state": state, **labels})


def degraded(values=1, **labels):
    return series("service_degraded", values, **DEGRADED | labels)


def handed_over(changes, minute):
    """The leader dies then. The standby leads a minute later, and has its series after one more."""
    after = {}
    for name, values in (HEALTHY | changes).items():
        if 'instance="a"' in name:
            first, step = map(int, values.partition("x")[0].split("+"))
            gap = minute + (1 if "_leader{" in name else 2)
            after[name] = f"{first}+{step}x{minute - 1} stale"
            after[name.replace('instance="a"', 'instance="standby"')] = f"_x{gap} {first + step * gap}+{step}x60"
    return after


HEALTHY = (
    series("leader", 1)
    | series("leader", 0, instance="standby")
    | series("last_success_timestamp_seconds", f"0+60x{HOURS * 60}")
    | series("last_success_timestamp_seconds", 0, instance="standby")
    | series("paused", 0)
    | series("services", 0, state="pending")
    | series("services", 8, state="served")
    | pool("public", 8, 10)
    | node("alive", node="n0")
)
# What differs from HEALTHY, the minute at which to look, and the one alert that fires then, with its own labels.
FIRING = {
    "OpnsenseLbHasNoLeader": (series("leader", 0), 6, {"severity": "critical"}),
    "OpnsenseLbPassesFail": (series("last_success_timestamp_seconds", 0), 15, {"severity": "critical"}),
    "OpnsenseLbStaysPaused": (series("paused", 1), 121, {"severity": "warning"}),
    "OpnsenseLbServicesPending": (series("services", 1, state="pending"), 16, {"severity": "warning"}),
    "OpnsenseLbPoolNearlyFull": (pool("public", 9, 10), 16, {"severity": "warning", "pool": "public"}),
    "OpnsenseLbServiceDegraded": (degraded(), 11, {"severity": "warning", **DEGRADED}),
    "OpnsenseLbNodeUnhealthy": (node("dead"), 11, {"severity": "warning", "node": "n1"}),
    "OpnsenseLbNodesUnreachable": (node("never_answered") | node("not_judged", node="n2"), 11, {"severity": "warning"}),
}
QUIET = {
    "all is well": {},
    "a pool of one address is full": pool("single", 1, 1),
    "a dual-stack interface pool is full": pool(POOLS[2]["name"], 2, 2),
    "an interface pool with no name is full": pool("default", 2, 2),
    "another release is in trouble": series("paused", 1, namespace="other") | series("paused", 1, job="other"),
    "another release has a degraded Service": degraded(namespace="other") | degraded(job="other"),
    "another release has a dead node": node("dead", namespace="other") | node("not_judged", job="other"),
    "only the standby is cut off": node("dead", instance="standby") | node("not_judged", node="n2", instance="standby"),
}


@pytest.fixture(scope="module")
def rules():
    objects = render(monitoring={"serviceMonitor": True, "alerts": True}, settings={"pools": POOLS})
    return only("PrometheusRule", objects)["spec"]


@pytest.fixture
def promtool(rules, tmp_path):
    if not shutil.which("promtool"):
        pytest.fail("This test needs promtool on PATH. On Debian: apt-get install prometheus", pytrace=False)

    def run(changes, **checks):
        samples = [{"series": name, "values": values} for name, values in (HEALTHY | changes).items()]
        test = {"interval": "1m", "input_series": samples, **checks}
        (tmp_path / "rules.json").write_text(json.dumps(rules))
        (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [test]}))
        done = subprocess.run(["promtool", "test", "rules", "test.json"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


@pytest.fixture
def assert_firing(promtool):
    def check(changes, minute, *alerts):
        expected = [", ".join(f"{name}={json.dumps(value)}" for name, value in each.items()) for each in alerts]
        query = {
            "expr": 'sum without (alertstate) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in expected],
        }
        promtool(changes, promql_expr_test=[query])

    return check


def test_each_alert_has_a_case(rules):
    assert {rule["alert"] for group in rules["groups"] for rule in group["rules"]} == FIRING.keys()


@pytest.mark.parametrize("alert", FIRING)
def test_an_alert_fires_alone_with_the_releases_namespace_and_not_early(assert_firing, alert):
    changes, minute, labels = FIRING[alert]

    assert_firing(changes, minute, {"alertname": alert, "namespace": NAMESPACE, **labels})
    assert_firing(changes, minute - 2)


@pytest.mark.parametrize("case", QUIET)
def test_nothing_fires_when(assert_firing, case):
    assert_firing(QUIET[case], HOURS * 60)


@pytest.mark.parametrize("alert", [name for name in FIRING if name != "OpnsenseLbHasNoLeader"])
def test_an_alert_goes_on_firing_through_a_change_of_leader(assert_firing, alert):
    changes, minute, labels = FIRING[alert]

    assert_firing(handed_over(changes, minute + 1), minute + 5, {"alertname": alert, "namespace": NAMESPACE, **labels})


def test_what_a_dead_leader_last_reported_stops_firing_even_if_prometheus_never_marks_it_stale(assert_firing):
    troubles = degraded("1x20") | node("dead", "1x20") | series("services", "1x20", state="pending")

    assert_firing(handed_over({}, 21) | troubles, 24)


def test_a_service_that_two_leaders_report_at_once_has_one_alert(assert_firing):
    alert = {"alertname": "OpnsenseLbServiceDegraded", "namespace": NAMESPACE, "severity": "warning", **DEGRADED}

    assert_firing(degraded() | degraded(instance="standby"), 11, alert)


def test_a_node_that_drains_and_then_dies_has_one_alert(assert_firing):
    alert = {"alertname": "OpnsenseLbNodeUnhealthy", "namespace": NAMESPACE, "severity": "warning", "node": "n1"}

    assert_firing(node("draining", "1x5 stale") | node("dead", "_x6 1x20"), 11, alert)


def test_a_restart_of_five_minutes_fires_nothing(assert_firing):
    for minute in (10, 11):
        assert_firing(degraded("1x5 stale") | node("dead", "1x5 stale"), minute)


@pytest.mark.parametrize(
    ("alert", "summary"),
    {
        "OpnsenseLbServiceDegraded": "The Service shop/web has its address, but loses traffic (ForwardNotLoaded). "
        "Run opnsense-lb explain shop/web.",
        "OpnsenseLbNodeUnhealthy": "The node n1 fails its health check. Look at the node and its kube-proxy.",
        "OpnsenseLbNodesUnreachable": "Health checks cannot judge 2 of the nodes, and so do not take them out. "
        "Check that those nodes are up, and that the pods of opnsense-lb may reach their health check port.",
        "OpnsenseLbPoolNearlyFull": "The pool public is at least 90% used. Add addresses to it.",
    }.items(),
    ids=lambda text: text[:26],
)
def test_a_summary_names_what_is_wrong(promtool, alert, summary):
    changes, minute, labels = FIRING[alert]
    expected = {"exp_labels": {"namespace": NAMESPACE, **labels}, "exp_annotations": {"summary": summary}}

    promtool(changes, alert_rule_test=[{"alertname": alert, "eval_time": f"{minute}m", "exp_alerts": [expected]}])
