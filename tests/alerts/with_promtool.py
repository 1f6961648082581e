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


def series(name, values, **labels):
    """One sample a minute. A single number stays for all of HOURS."""
    labels = {"job": "opnsense-lb-lb", "namespace": NAMESPACE, "pod": "a"} | labels
    selector = ", ".join(f"{label}={json.dumps(value)}" for label, value in labels.items())
    values = values if isinstance(values, str) else f"{values}+0x{HOURS * 60}"
    return {f"opnsense_lb_{name}{{{selector}}}": values}


def pool(name, used, size):
    return series("pool_used", used, pool=name) | series("pool_size", size, pool=name)


HEALTHY = (
    series("leader", 1)
    | series("leader", 0, pod="standby")
    | series("last_success_timestamp_seconds", f"0+60x{HOURS * 60}")
    | series("last_success_timestamp_seconds", 0, pod="standby")
    | series("paused", 0)
    | series("services", 0, state="pending")
    | series("services", 8, state="served")
    | pool("public", 8, 10)
)
# What differs from HEALTHY, the minute at which to look, and the one alert that fires then, with its own labels.
FIRING = {
    "OpnsenseLbHasNoLeader": (series("leader", 0), 6, {"severity": "critical"}),
    "OpnsenseLbPassesFail": (series("last_success_timestamp_seconds", 0), 15, {"severity": "critical"}),
    "OpnsenseLbStaysPaused": (series("paused", 1), 121, {"severity": "warning"}),
    "OpnsenseLbServicesPending": (series("services", 1, state="pending"), 16, {"severity": "warning"}),
    "OpnsenseLbPoolNearlyFull": (pool("public", 9, 10), 16, {"severity": "warning", "pool": "public"}),
}
QUIET = {
    "all is well": {},
    "a pool of one address is full": pool("single", 1, 1),
    "a dual-stack interface pool is full": pool(POOLS[2]["name"], 2, 2),
    "an interface pool with no name is full": pool("default", 2, 2),
    "another release is in trouble": series("paused", 1, namespace="other") | series("paused", 1, job="other"),
}


@pytest.fixture(scope="module")
def rules():
    objects = render(monitoring={"serviceMonitor": True, "alerts": True}, settings={"pools": POOLS})
    return only("PrometheusRule", objects)["spec"]


@pytest.fixture
def assert_firing(rules, tmp_path):
    if not shutil.which("promtool"):
        pytest.fail("This test needs promtool on PATH. On Debian: apt-get install prometheus", pytrace=False)

    def check(changes, minute, *alerts):
        expected = [", ".join(f"{name}={json.dumps(value)}" for name, value in each.items()) for each in alerts]
        query = {
            "expr": 'sum without (alertstate) (ALERTS{alertstate="firing"})',
            "eval_time": f"{minute}m",
            "exp_samples": [{"labels": f"{{{labels}}}", "value": 1} for labels in expected],
        }
        samples = [{"series": name, "values": values} for name, values in (HEALTHY | changes).items()]
        test = {"interval": "1m", "input_series": samples, "promql_expr_test": [query]}
        (tmp_path / "rules.json").write_text(json.dumps(rules))
        (tmp_path / "test.json").write_text(json.dumps({"rule_files": ["rules.json"], "tests": [test]}))
        done = subprocess.run(["promtool", "test", "rules", "test.json"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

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
