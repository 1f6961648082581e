"""Through the real playbook, whose tasks run in Ansible's workers."""

import json

from opnsense_lab.manifests import service

MARK_THE_CLIENTS_REQUESTS = """
from ansible.plugins.callback import CallbackBase

class CallbackModule(CallbackBase):
    def v2_playbook_on_start(self, playbook):
        from ansible_collections.kubernetes.core.plugins.module_utils.k8sdynamicclient import K8SDynamicClient
        request = K8SDynamicClient.request

        def marked(self, *arguments, **options):
            self.client.set_default_header("Sent-By", "kubernetes.core")
            return request(self, *arguments, **options)

        K8SDynamicClient.request = marked
"""

DEVICE_LOGIN = """echo Enter WXYZ >&2
sleep 2
echo '{"apiVersion": "client.authentication.k8s.io/v1beta1", "status": {"token": "%s"}}'
"""


def test_every_request_goes_through_kubernetes_cores_client_and_none_is_for_discovery(lab, tmp_path):
    (tmp_path / "mark.py").write_text(MARK_THE_CLIENTS_REQUESTS)
    lab.create(service("web"))
    asked = []
    lab.relay.intercept = lambda request, proceed: asked.append(request) or proceed()

    ran = lab.run("opnsense-lb", "once", env={"ANSIBLE_CALLBACK_PLUGINS": str(tmp_path)})

    assert (ran.returncode, lab.addresses()) == (0, {"web": ["203.0.113.10"]}), ran.stderr
    assert {request.headers.get("sent-by") for request in asked} == {"kubernetes.core"}
    assert {request.method for request in asked} >= {"GET", "PATCH"}
    assert [request.path for request in asked if "/v1/" not in request.path] == []


def test_the_command_shows_a_login_commands_prompt(lab, tmp_path):
    document = json.loads(lab.relay.kubeconfig.read_text())
    plugin = {"command": "sh", "args": ["-c", DEVICE_LOGIN % lab.cluster.token]}
    document["users"][0]["user"] = {"exec": {"apiVersion": "client.authentication.k8s.io/v1beta1", **plugin}}
    (tmp_path / "config").write_text(json.dumps(document))

    ran = lab.run("opnsense-lb", "plan", env={"KUBECONFIG": str(tmp_path / "config")})

    assert (ran.returncode, ran.stderr.count("Enter WXYZ")) == (0, 1), ran.stderr
    assert lab.cluster.token not in ran.stdout + ran.stderr
