"""The chart inside a parent chart, twice."""

import json
import shutil

import pytest
import yaml
from deploy.release import CHART, EXAMPLE, helm, only, pod_template, render

OURS = yaml.safe_load(EXAMPLE.read_text()) | {"monitoring": {"serviceMonitor": True, "alerts": True}}


@pytest.fixture
def parent(tmp_path):
    dependencies = [{"name": "opnsense-lb", "version": "*", "alias": alias} for alias in ("east", "west")]
    about = {"apiVersion": "v2", "name": "platform", "version": "1.0.0", "dependencies": dependencies}
    (tmp_path / "Chart.yaml").write_text(json.dumps(about))
    shutil.copytree(CHART, tmp_path / "charts/opnsense-lb")

    def objects(**values):
        done = helm("template", "platform", tmp_path, values=values)
        assert done.returncode == 0, done.stderr
        return [each for each in yaml.safe_load_all(done.stdout) if each]

    return objects


def test_when_it_is_not_enabled_it_needs_no_values_and_makes_nothing(parent):
    assert parent(east={"enabled": False}, west=OURS | {"enabled": False}) == []
    assert render(enabled=False, mode="CronJob") == []


def test_two_copies_share_no_name_and_select_only_their_own_pods(parent):
    objects = parent(east=OURS, west=OURS | {"fullnameOverride": "no"})

    names = [(each["kind"], each["metadata"].get("namespace"), each["metadata"]["name"]) for each in objects]
    assert len(set(names)) == len(names)
    deployments = {each["metadata"]["name"]: each["spec"] for each in objects if each["kind"] == "Deployment"}
    assert sorted(deployments) == ["no", "opnsense-lb-platform"]
    for name, spec in deployments.items():
        selector, pod = spec["selector"]["matchLabels"].items(), spec["template"]["spec"]
        assert [
            key for key, each in deployments.items() if selector <= each["template"]["metadata"]["labels"].items()
        ] == [name]
        assert pod["serviceAccountName"] == pod["volumes"][0]["configMap"]["name"] == name


def test_the_parents_globals_are_accepted_and_its_pull_secrets_are_the_default(parent):
    shared = {"domain": "example.org", "imagePullSecrets": ["one", {"name": "two"}]}

    def secrets(**own):
        objects = parent(**{"global": shared}, east=OURS | own, west={"enabled": False})
        return [each["name"] for each in pod_template(objects)["spec"]["imagePullSecrets"]]

    assert (secrets(), secrets(imagePullSecrets=[{"name": "own"}])) == (["one", "two"], ["own"])


@pytest.mark.parametrize("values", [{"mode": "CronJob"}, OURS], ids=["CronJob", "Deployment"])
def test_common_labels_are_on_everything_and_in_no_selector(values):
    objects = render(**values, commonLabels={"team": "010", "app.kubernetes.io/name": "theirs"})

    for each in [*objects, pod_template(objects)]:
        assert {"team": "010", "app.kubernetes.io/name": "opnsense-lb"}.items() <= each["metadata"]["labels"].items()
    assert not any("team" in str(each.get("spec", {}).get("selector")) for each in objects)


def test_a_monitoring_label_wins_over_a_common_one():
    monitoring = {"serviceMonitor": True, "labels": {"release": "prometheus"}}
    objects = render(commonLabels={"release": "platform"}, monitoring=monitoring)
    labels = [only(kind, objects)["metadata"]["labels"]["release"] for kind in ("ServiceMonitor", "Service")]
    assert labels == ["prometheus", "platform"]
