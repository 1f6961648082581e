"""The values that go into the pod as they are."""

import json

import pytest
import yaml
from deploy.release import CHART, EXAMPLE, helm, only, pod_template, render

from opnsense_lb import chart_values

DIGEST = "sha256:" + "0123456789abcdef" * 4
NAME_RESOLUTION = {
    "hostAliases": [{"ip": "192.0.2.1", "hostnames": ["firewall.example.org"]}],
    "dnsPolicy": "None",
    "dnsConfig": {"nameservers": ["192.0.2.1"], "searches": ["lan"], "options": [{"name": "ndots", "value": "1"}]},
}
VARIABLES = [
    {"name": "NOTE", "value": "{{ .Release.Name }}: 010\n"},
    {"name": "OPNSENSE_API_KEY", "valueFrom": {"secretKeyRef": {"name": "firewall", "key": "key"}}},
]


@pytest.mark.parametrize("mode", ["Deployment", "CronJob"])
def test_the_api_server_takes_the_pod_with_all_of_them(release, mode):
    image = {"tag": "1.2", "digest": DIGEST}
    release.install(mode=mode, image=image, extraEnv=VARIABLES, podLabels={"egress": "010"}, **NAME_RESOLUTION)

    pod = release.admit(pod_template(release.objects))

    [container] = pod["spec"]["containers"]
    assert container["image"] == f"registry.example.org/opnsense-lb:1.2@{DIGEST}"
    assert [each["name"] for each in container["env"][:3]] == ["TMPDIR", "OPNSENSE_LB_CHART", "OPNSENSE_CA_FILE"]
    own_node = {
        "name": "OPNSENSE_LB_NODE",
        "valueFrom": {"fieldRef": {"apiVersion": "v1", "fieldPath": "spec.nodeName"}},
    }
    assert container["env"][3:] == [own_node] * (mode == "Deployment") + VARIABLES
    assert {name: pod["spec"][name] for name in NAME_RESOLUTION} == NAME_RESOLUTION
    assert pod["metadata"]["labels"]["egress"] == "010"


@pytest.mark.parametrize(
    "image",
    [
        {"repository": "registry.example.org:5000/opnsense-lb", "tag": "1.2"},
        {"repository": "opnsense-lb", "tag": f"1.2@{DIGEST}"},
        {"repository": "opnsense-lb:1.2@sha256", "tag": DIGEST.removeprefix("sha256:")},
    ],
    ids=["a port", "a digest in the tag", "a digest across both"],
)
def test_other_ways_to_write_a_valid_image_still_work(image):
    _, findings = chart_values.read(yaml.safe_load(EXAMPLE.read_text()) | {"image": image})

    assert pod_template(render(image=image))["spec"]["containers"][0]["image"] == "{repository}:{tag}".format_map(image)
    assert findings == []


def test_an_upgrade_spreads_the_new_pods_whatever_nodes_the_old_ones_are_on(release):
    release.install()
    template = pod_template(release.objects)
    template["metadata"]["labels"]["pod-template-hash"] = "new"

    [spread] = release.admit(template)["spec"]["topologySpreadConstraints"]

    assert (spread["topologyKey"], spread["matchLabelKeys"]) == ("kubernetes.io/hostname", ["pod-template-hash"])
    too_old = helm("template", "lb", CHART, "--values", EXAMPLE, "--kube-version", "1.26.15+k3s1")
    assert (too_old.returncode, "matchLabelKeys" in too_old.stdout) == (0, False)


def test_values_from_a_chart_that_lacked_them_give_the_same_pod():
    absent = dict.fromkeys(("podLabels", "extraEnv", *NAME_RESOLUTION))

    assert render(image={"digest": None}, **absent) == render()
    assert not pod_template(render())["spec"].keys() & NAME_RESOLUTION.keys()


@pytest.mark.parametrize("theirs", ["theirs", ""])
def test_pod_labels_are_only_on_pods_and_change_no_selector(theirs):
    common = {"commonLabels": {"team": "all"}, "monitoring": {"serviceMonitor": True}}
    plain = render(**common)
    selector = only("Deployment", plain)["spec"]["selector"]["matchLabels"]

    objects = render(**common, podLabels=dict.fromkeys([*selector, "team"], theirs))

    pod_template(plain)["metadata"]["labels"]["team"] = theirs
    assert objects == plain


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"image": {"digest": "0123abcd"}}, "digest"),
        ({"image": {"digest": DIGEST, "tag": f"1@{DIGEST}"}}, "two digests"),
        ({"image": {"repository": "registry.example.org:5000/opnsense-lb:1.2"}}, "image.tag"),
        ({"image": {"repository": f"opnsense-lb@{DIGEST}"}}, "image.digest"),
        ({"image": {"tag": DIGEST}}, "image.digest"),
        ({"podLabels": {"tier": 1}}, "podLabels"),
        ({"extraEnv": {"NAME": "value"}}, "extraEnv"),
        ({"extraEnv": [{"name": "PORT", "value": 80}]}, "extraEnv"),
        ({"extraEnv": [{"value": "x"}]}, "extraEnv"),
        ({"extraEnv": [{"name": "TMPDIR", "value": "/var/tmp"}]}, "only /tmp is writable"),
        ({"extraEnv": [{"name": "OPNSENSE_CA_FILE"}], "caCertificate": "BEGIN CERTIFICATE"}, "remove caCertificate"),
        ({"extraEnv": [{"name": "OPNSENSE_API_SECRET", "value": "hunter2"}]}, "the API key in a Secret"),
        ({"hostAliases": [{"ip": "192.0.2.1", "hostname": "firewall"}]}, "hostname"),
        ({"dnsPolicy": "none"}, "ClusterFirst"),
        ({"dnsPolicy": "None"}, "dnsConfig.nameservers"),
        ({"dnsConfig": {"nameserver": ["192.0.2.1"]}}, "nameserver"),
    ],
    ids=json.dumps,
)
def test_helm_and_the_check_command_refuse_a_bad_one(values, said):
    by_helm = helm("template", "lb", CHART, "--values", EXAMPLE, values=values)
    _, findings = chart_values.read(yaml.safe_load(EXAMPLE.read_text()) | values)

    assert by_helm.returncode != 0
    for text in (by_helm.stderr, str([each for each in findings if each.level == "error"])):
        assert (said in text, "hunter2" in text) == (True, False), text
