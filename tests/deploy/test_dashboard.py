"""The dashboard's ConfigMap, and the page that describes it. `make alerts-test` runs its queries."""

import json
import re
import shlex
from itertools import product

import pytest
import yaml
from deploy.release import NAMESPACE, dashboard_map, only, pod_template, render

from opnsense_lb.loop.metrics import Metrics
from support.scene import ROOT

PAGE = (ROOT / "docs/monitoring.md").read_text()
ON = {"dashboard": True}


def test_it_is_off_by_default_and_turning_it_on_replaces_no_pod():
    assert "grafana" not in str(only("ConfigMap", render()))
    assert pod_template(render(monitoring=ON)) == pod_template(render())
    assert render(monitoring=ON, enabled=False) == []


@pytest.mark.parametrize(
    ("given", "labels"),
    [({}, {"grafana_dashboard": "1"}), (None, {"grafana_dashboard": "1"}), ({"boards": "010"}, {"boards": "010"})],
)
def test_the_api_server_takes_it_with_the_sidecars_label(lab, release, given, labels):
    folder = {"grafana_folder": "{{ .Release.Name }}: no"}
    release.install(monitoring=ON | {"dashboardLabels": given, "dashboardAnnotations": folder})

    stored = lab.cluster.get(f"/api/v1/namespaces/{NAMESPACE}/configmaps/opnsense-lb-lb-dashboard")["metadata"]

    assert {name: value for name, value in stored["labels"].items() if "kubernetes.io" not in name} == labels
    assert folder.items() <= stored["annotations"].items()


def test_the_page_lists_each_metric_and_each_alert_that_its_values_give():
    values = yaml.safe_load(re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    [group] = only("PrometheusRule", render(**values))["spec"]["groups"]
    families = [each for each in Metrics().registry.collect() if each.name.startswith("opnsense_lb_")]

    assert set(re.findall(r"^\| `(OpnsenseLb\w+)`", PAGE, re.MULTILINE)) == {each["alert"] for each in group["rules"]}
    assert [each.name for each in families if f"`{each.name.removeprefix('opnsense_lb_')}" not in PAGE] == []


def test_the_pages_command_prints_a_dashboard(lab, release):
    release.install("opnsense-lb", monitoring=ON)
    command = re.search(r"^kubectl (.*)", PAGE, re.MULTILINE)[1].replace("-n opnsense-lb", f"-n {NAMESPACE}")

    assert json.loads(lab.kubectl(*shlex.split(command)))["title"] == f"opnsense-lb ({NAMESPACE}/opnsense-lb)"


def test_two_releases_share_no_file_uid_or_title():
    def names(release):
        [(file, text)] = dashboard_map(render(release, monitoring=ON))["data"].items()
        dashboard = json.loads(text)
        assert (file.endswith(".json"), len(dashboard["uid"]) <= 40) == (True, True)
        return {file, dashboard["uid"], dashboard["title"]}

    assert not names("east") & names("w" * 53)


def test_panels_fill_grafanas_grid_without_overlap_and_use_the_chosen_data_source():
    [text] = dashboard_map(render(monitoring=ON))["data"].values()
    panels = json.loads(text)["panels"]

    places = [each["gridPos"] for each in panels]
    cells = [
        cell for at in places for cell in product(range(at["y"], at["y"] + at["h"]), range(at["x"], at["x"] + at["w"]))
    ]
    assert sorted(cells) == list(product(range(len(cells) // 24), range(24)))
    assert len({each["id"] for each in panels}) == len(panels)
    assert {each["datasource"]["uid"] for each in panels} == {"${datasource}"}
