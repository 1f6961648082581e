"""The chart, rendered or installed by the real helm."""

import json
import os
import subprocess
from contextlib import suppress

import yaml

from opnsense_lab.errors import ApiError
from opnsense_lab.programs import locate
from support.loop import secret
from support.scene import ROOT

CHART = ROOT / "deploy/chart"
EXAMPLE = CHART / "ci/example-values.yaml"
NAMESPACE = "edge"


def helm(*arguments, values=None, kubeconfig=os.devnull):
    """Run helm, with `values` over those of any file among the arguments."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HELM_")}
    return subprocess.run(
        [locate("helm"), *arguments, "--namespace", NAMESPACE, *([] if values is None else ["--values", "-"])],
        input=json.dumps(values, ensure_ascii=False),
        env=environment | {"KUBECONFIG": str(kubeconfig)},
        capture_output=True,
        text=True,
        timeout=300,
    )


def render(name="lb", **values):
    """The objects of the example with these values over it."""
    return _objects(helm("template", name, CHART, "--values", EXAMPLE, values=values))


def only(kind, objects):
    [found] = [each for each in objects if each["kind"] == kind]
    return found


def dashboard_map(objects):
    return only("ConfigMap", [each for each in objects if each["metadata"]["name"].endswith("-dashboard")])


def pod_template(objects):
    [workload] = [each["spec"] for each in objects if each["kind"] in ("Deployment", "CronJob")]
    return (workload["jobTemplate"]["spec"] if "jobTemplate" in workload else workload)["template"]


class Release:
    """The example for the lab's firewall, in a namespace that enforces the Pod Security level `restricted`."""

    def __init__(self, lab):
        self._lab, self.objects = lab, []
        self.add_namespace(NAMESPACE, {"pod-security.kubernetes.io/enforce": "restricted"})

    def install(self, name="lb", settings=None, **values):
        lab, self._name = self._lab, name
        # No test owns the addresses of the lab's nodes, so no pod may probe them. And its key has only four privileges.
        settings = dict.fromkeys(("health_checks", "live_tables", "clear_states", "verify"), False) | (settings or {})
        values = {
            "caCertificate": lab.firewall.ca_file.read_text(),
            "settings": {"url": lab.firewall.url, "interval": 3600, **settings},
            **values,
        }
        done = self._helm("upgrade", "--install", name, CHART, "--values", EXAMPLE, values=values)
        assert done.returncode == 0, done.stderr
        self.objects = _objects(self._helm("get", "manifest", name))

    def uninstall(self):
        if self.objects:
            done = self._helm("uninstall", self._name)
            assert done.returncode == 0, done.stderr

    def add_namespace(self, name, labels=None):
        with suppress(ApiError):  # The lab keeps namespaces from test to test.
            self._lab.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})

    def add_secret(self, name="opnsense-api-key", namespace=NAMESPACE):
        self._lab.create(secret(self._lab.user, name, namespace))

    def token(self):
        return self._lab.cluster.service_account_token(
            NAMESPACE, pod_template(self.objects)["spec"]["serviceAccountName"]
        )

    def admit(self, template):
        """Return the Pod as the API server would store it. No controller runs here to ask for it."""
        pod = {"metadata": template["metadata"] | {"generateName": "pod-"}, "spec": template["spec"]}
        return self._lab.cluster.post(f"/api/v1/namespaces/{NAMESPACE}/pods?dryRun=All&fieldValidation=Strict", pod)

    def _helm(self, *arguments, values=None):
        return helm(*arguments, values=values, kubeconfig=self._lab.cluster.kubeconfig)


def _objects(done):
    assert done.returncode == 0, done.stderr
    return [each for each in yaml.safe_load_all(done.stdout) if each]
