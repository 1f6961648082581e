"""opnsense-lb check, with no cluster, firewall or key."""

import json
import signal

import pytest
import yaml
from deploy.release import CHART, EXAMPLE, helm

from opnsense_lb.cli import main

GOOD = yaml.safe_load(EXAMPLE.read_text())
BAD_POOL = GOOD | {"settings": GOOD["settings"] | {"pools": [{"addresses": ["203.0.113.400"]}]}}
SCHEMA = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]["properties"]
REFUSED = [name for name, schema in SCHEMA.items() if schema.get("$ref") == "#/definitions/refused"]


@pytest.fixture
def check(tmp_path, capsys):
    def run(*contents, encoding="utf-8"):
        paths = [tmp_path / f"{number}.yaml" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_text(content if isinstance(content, str) else yaml.safe_dump(content), encoding=encoding)
        return main(["check", *map(str, paths)]), capsys.readouterr().out.replace(f"{tmp_path}/", "")

    ctrl_c = signal.getsignal(signal.SIGINT)
    yield run
    signal.signal(signal.SIGINT, ctrl_c)


def test_a_settings_file_needs_no_url_and_none_of_the_files_that_it_names(check):
    files = "".join(f"opnsense_lb_{name}: /nonexistent\n" for name in ("api_key_file", "ca_file", "kubeconfig"))
    assert check(files + "opnsense_lb_pools: 203.0.113.{{ 5 + 5 }}", encoding="utf-16") == (
        0,
        "ok      0.yaml: The settings are understood, with 1 pool: default.\n0 errors, 0 warnings.\n",
    )


def test_each_bad_setting_of_each_file_is_named(check):
    status, said = check("opnsense_lb_pools: 203.0.113.400\nopnsense_lb_renumber: maybe", GOOD, "opnsense_lb_pool: x")
    lines = said.splitlines()
    assert (status, lines[-1]) == (2, "3 errors, 0 warnings.")
    assert lines[0].startswith('error   0.yaml: opnsense_lb_pools: pool "default": "203.0.113.400" is not an address')
    assert lines[3] == "error   2.yaml: opnsense_lb_pool is not a setting; did you mean opnsense_lb_pools?"


@pytest.mark.parametrize(
    ("nest", "topic"),
    [
        (lambda values: values, "0.yaml"),
        (lambda values: {"opnsense-lb": values, "settings": {"theme": "dark"}}, "0.yaml, under opnsense-lb"),
        (
            lambda values: {"global": {}, "net": {"edge": values}, "shop": {"settings": {"url": 1}}},
            "0.yaml, under net.edge",
        ),
        (lambda values: {"kind": "HelmRelease", "spec": {"values": values}}, "0.yaml, under spec.values"),
    ],
)
def test_values_are_found_wherever_they_are_nested(check, nest, topic):
    assert check(nest(GOOD)) == (
        0,
        f"ok      {topic}: The settings are understood, with 1 pool: public.\n0 errors, 0 warnings.\n",
    )
    status, said = check(nest(BAD_POOL))
    assert (status, said.startswith(f"error   {topic}: settings.pools: "), "203.0.113.400" in said) == (2, True, True)


def test_every_copy_of_the_subchart_is_checked_but_for_one_that_is_off(check):
    status, said = check({"a": GOOD, "b": BAD_POOL, "opnsense-lb": {"enabled": False}})
    assert (status, [line.split()[0] for line in said.splitlines()]) == (2, ["ok", "error", "ok", "1"])


def test_what_another_file_may_set_is_only_a_warning_and_the_environment_is_not_the_pods(check, monkeypatch):
    monkeypatch.setenv("VIP_POOL", "203.0.113.10")
    status, said = check({"settings": {"pools": GOOD["settings"]["pools"]}})
    assert (status, "image.repository is not set" in said, "settings.secret_name is not set" in said) == (0, True, True)
    assert check(GOOD | {"settings": {"secret_name": "key"}})[0] == 2


@pytest.mark.parametrize(
    "values",
    [
        {},
        {"mode": "CronJob", "fullnameOverride": "edge", "commonLabels": {"team": "net"}, "global": {"a": 1}},
        {"settings": {"interval": None}},
        {"settings": {"name": "", "node_selector": {"role": "edge"}}, "affinity": None},
        {"mode": "DaemonSet"},
        {"replicas": None},
        {"replicaCount": 2},
        {"fullnameOverride": "Edge.LB"},
        {"commonLabels": {"tier": 1}},
        {"settings": {"pool": []}},
        {"settings": {"pools": []}},
        {"settings": {"pools": "203.0.113.10"}},
        {"settings": {"pools": {"lan": {"addresses": ["203.0.113.10"]}}}},
        {"settings": {"pools": [{"addresses": "203.0.113.10"}]}},
        {"settings": {"interval": "2m"}},
        {"settings": {"url": "https://key:hunter2@firewall.example.org"}},
        {"settings": {"url": ["hunter2"]}},
        *({"settings": {name: "hunter2"}} for name in REFUSED),
        {"caCertificate": "ca.pem"},
        {"caCertificate": "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----hunter2"},
        {"mode": "CronJob", "monitoring": {"serviceMonitor": True}},
        {"monitoring": {"alerts": True}},
        {"monitoring": {"dashboard": True, "dashboardLabels": None, "dashboardAnnotations": {"folder": "Network"}}},
        {"monitoring": {"dashboard": True, "dashboardLabels": {"grafana_dashboard": 1}}},
        {"monitoring": {"dashboard": {"enabled": True}}},
        {"mode": "CronJob", "monitoring": {"dashboard": True}},
    ],
    ids=json.dumps,
)
def test_it_refuses_the_values_that_helm_refuses_and_shows_no_secret(check, values):
    values = GOOD | values | {"settings": GOOD["settings"] | values.get("settings", {})}
    status, said = check(values)
    assert (status, "hunter2" in said) == (2 if helm("template", "lb", CHART, values=values).returncode else 0, False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no settings"),
        ("pools: [203.0.113.10]", "holds neither"),
        ("settings:\n\tpools: []", "line 2"),
        ("settings: {pools: [], pools: []}", "pools is set twice"),
        ("settings: {url: !vault hunter2}", "not plain data"),
        ("settings: &a {pools: [*a]}", "itself"),
    ],
)
def test_a_file_that_is_neither_never_passes(check, text, cause):
    status, said = check(text)
    assert (status, cause in said, "hunter2" in said) == (2, True, False), said


def test_a_file_may_be_named_with_config_and_one_is_needed(capsys):
    assert main(["check", "--config", str(EXAMPLE)]) == 0
    assert "with 1 pool: public" in capsys.readouterr().out
    assert main(["check"]) == 2
