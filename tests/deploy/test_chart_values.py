"""What helm makes of values, with no cluster."""

import json
from importlib.metadata import version

import pytest
import yaml
from deploy.pod import CONTAINERFILE
from deploy.release import CHART, EXAMPLE, helm, only, pod_template, render

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.init_files import Folder
from opnsense_lb import chart_values
from opnsense_lb.shutdown import DRAIN_SECONDS
from support.scene import ROOT

ROLE = yaml.safe_load((ROOT / "roles/opnsense_lb/meta/argument_specs.yml").read_text())["argument_specs"]["main"]
DECLARED = {name.removeprefix("opnsense_lb_"): spec for name, spec in ROLE["options"].items()}
SCHEMA = json.loads((CHART / "values.schema.json").read_text())["properties"]["settings"]["properties"]
REFUSED = [name for name, schema in SCHEMA.items() if schema.get("$ref") == "#/definitions/refused"]


def refusal(**values):
    done = helm("template", "lb", CHART, "--values", EXAMPLE, values=values)
    assert done.returncode != 0
    return done.stderr


def test_the_chart_assumes_the_roles_defaults():
    defaults = {name: spec["default"] for name, spec in DECLARED.items() if "default" in spec}
    del defaults["secret_namespace"]  # The chart's is the release's namespace.

    def apart_from_the_settings_file(objects):
        pod_template(objects)["metadata"].pop("annotations")
        return [manifest for manifest in objects if manifest["kind"] != "ConfigMap"]

    for values in ({"mode": "CronJob"}, {"monitoring": {"serviceMonitor": True, "alerts": True}}):
        spelled_out, left_out = render(settings=defaults, **values), render(**values)
        assert apart_from_the_settings_file(spelled_out) == apart_from_the_settings_file(left_out)


@pytest.mark.parametrize("mode", ["Deployment", "CronJob"])
def test_the_example_passes_helms_linter(mode):
    done = helm("lint", "--strict", CHART, "--values", EXAMPLE, values={"mode": mode})

    assert done.returncode == 0, done.stdout


def test_an_install_without_values_names_all_that_is_missing_and_what_to_do():
    done = helm("template", "lb", CHART)

    assert done.returncode != 0
    assert "image.repository is not set. No image is published: build deploy/Containerfile" in done.stderr
    assert "settings.secret_name is not set. Create a Secret" in done.stderr
    assert "settings.pools is empty. List a pool" in done.stderr


@pytest.mark.parametrize("name", REFUSED)
def test_a_setting_that_is_not_for_a_pod_is_refused_without_showing_its_value(name):
    said = refusal(settings={name: "hunter2"})

    assert f"settings.{name} does not belong in values" in said
    assert "hunter2" not in said


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"mode": "DaemonSet"}, "CronJob"),
        ({"replicaCount": 2}, "replicaCount"),
        ({"settings": {"pool": []}}, "pool"),
        ({"settings": {"opnsense_lb_url": "x"}}, "opnsense_lb_url"),
        ({"settings": {"api_secret": "x"}}, "Put the API key in a Secret"),
        ({"settings": {"url": "https://key:secret@firewall.example.org"}}, "Put the API key in a Secret"),
        ({"settings": {"namespaces": ["shop, games"]}}, "namespaces"),
        ({"caCertificate": "ca.pem"}, "--set-file caCertificate=FILE"),
        ({"caCertificate": "-----BEGIN CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----"}, "no private key"),
        ({"mode": "CronJob", "monitoring": {"serviceMonitor": True}}, "A CronJob has no metrics"),
        ({"monitoring": {"alerts": True}}, "Set monitoring.serviceMonitor too"),
    ],
)
def test_bad_values_are_refused(values, said):
    assert said in refusal(**values)


@pytest.mark.parametrize("text", ["{{ .Release.Name }}", "no", "1e3", 'a: "b"\n---\n# c', "$(HOME) é\t<&>"])
def test_helm_leaves_text_alone(text):
    objects = render(settings={"node_selector": text}, podAnnotations={"note": text})

    settings = only("ConfigMap", objects)["data"]["settings.yml"].removeprefix("--- !unsafe")
    assert yaml.safe_load(settings)["opnsense_lb_node_selector"] == text
    assert pod_template(objects)["metadata"]["annotations"]["note"] == text


def test_new_settings_or_a_new_authority_replace_the_pods():
    changes = ({}, {"settings": {"interval": 30}}, {"caCertificate": "-----BEGIN CERTIFICATE-----"})

    checksums = {pod_template(render(**change))["metadata"]["annotations"]["checksum/settings"] for change in changes}

    assert len(checksums) == len(changes)


def test_the_pod_fits_the_image_and_has_time_to_finish_its_pass():
    pod = pod_template(render())["spec"]

    assert pod["containers"][0]["image"] == f"registry.example.org/opnsense-lb:{version('opnsense-lb')}"
    assert "USER {runAsUser}:{runAsGroup}\n".format_map(pod["securityContext"]) in CONTAINERFILE
    assert pod["terminationGracePeriodSeconds"] >= DRAIN_SECONDS + 10


@pytest.mark.parametrize(("keys", "verbs"), [({}, []), ({"host_ports": ["49152-65535/udp"]}, [["get"]])])
def test_pods_may_be_read_only_where_a_pool_has_host_ports(keys, verbs):
    objects = render(settings={"pools": [{"addresses": ["203.0.113.10"], **keys}]})
    assert [rule["verbs"] for each in objects for rule in each.get("rules", ()) if "pods" in rule["resources"]] == verbs


def test_one_shared_address_reaches_the_pod_as_init_writes_it(tmp_path):
    folder, pools = Folder(tmp_path), {"vip": "203.0.113.10"}
    folder.write_values({"pools": pools})
    flags = "image.repository=lb,monitoring.serviceMonitor=true,monitoring.alerts=true"

    done = helm("template", "lb", CHART, "--values", folder.values, "--set", flags)

    assert done.returncode == 0, done.stderr
    text = only("ConfigMap", filter(None, yaml.safe_load_all(done.stdout)))["data"]["settings.yml"]
    assert json.loads(text.removeprefix("--- !unsafe"))["opnsense_lb_pools"] == pools
    assert chart_values.read(yaml.safe_load(folder.values.read_text()))[0].pools[0].may_exist


def test_by_default_a_replica_is_left_when_a_node_dies():
    assert "replicas" not in yaml.safe_load(EXAMPLE.read_text())
    assert only("Deployment", render())["spec"]["replicas"] == 2
