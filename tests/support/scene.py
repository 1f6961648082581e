"""A lab as tests talk to it: run the real playbook, then look at what a user would see."""

import os
import re
import subprocess
import sysconfig
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import yaml

from opnsense_lab import Lab
from opnsense_lab.manifests import node
from opnsense_lab.programs import locate
from opnsense_lab.relay import Relay
from opnsense_lb.playbooks import Target, run_playbook

ROOT = Path(__file__).parents[2]
SCRIPTS = Path(sysconfig.get_path("scripts"))
FINALIZER = "opnsense.org/opnsense-lb"
CLAIM = "opnsense.org/assigned-addresses"
NO_KEY_FILE = {"OPNSENSE_API_KEY_FILE": ""}
LOCK = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/opnsense-org-opnsense-lb-lock"
RECORDS = "/api/v1/namespaces/kube-system/configmaps"


class Scene(Lab):
    """The product reaches the cluster through `relay`, which counts its requests and can make them fail."""

    def __enter__(self):
        super().__enter__()
        self.relay = self._running.enter_context(Relay(self.cluster))
        self.settings = {}
        return self

    def reset(self):
        super().reset()
        self.relay.reset()
        self.settings = {}

    def environment(self):
        return super().environment() | {"KUBECONFIG": str(self.relay.kubeconfig)}

    def config(self, **settings):
        """A settings file: `self.settings` and these, named without their prefix."""
        path = self.directory / f"settings-{uuid4().hex}.yml"
        # With one setting of the policy in it, it ranks as a file even if the pools come from the environment.
        given = {"renumber": False, **self.settings, **settings}
        named = {f"opnsense_lb_{name}": value for name, value in given.items()}
        path.write_text(yaml.safe_dump(named))
        return path

    def attempt(self, *, check=False, env=None, **settings):
        """Run one pass and return its Outcome, failed or not."""
        target = Target(self.config(**settings), environment=self.environment() | (env or {}))
        [outcome] = run_playbook("reconcile", target, check=check)
        return outcome

    def reconcile(self, **options):
        """Run one pass that must complete, and return its Summary."""
        outcome = self.attempt(**options)
        assert outcome.failure is None, outcome.failure
        return outcome.summary

    def start(self, program, *arguments, env=None, **options):
        """Start `opnsense-lb`, `ansible-playbook` or the like in the checkout, with the lab's environment."""
        environment = os.environ | self.environment() | (env or {})
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(
            [SCRIPTS / program, *map(str, arguments)], env=environment, text=True, **{"cwd": ROOT, **pipes, **options}
        )

    def run(self, program, *arguments, typed="", **options):
        with self.start(program, *arguments, **options) as process:
            try:
                stdout, stderr = process.communicate(typed, timeout=300)
            finally:
                process.kill()
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def kubectl(self, *arguments):
        command = [
            locate("kubectl"),
            "--kubeconfig",
            self.cluster.kubeconfig,
            "--cache-dir",
            self.directory,
            *arguments,
        ]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def service(self, name):
        """The stored Service, or None. A name is `name` or `namespace/name`."""
        namespace, name = _split(name)
        found = self.cluster.get(f"/api/v1/namespaces/{namespace}/services")["items"]
        return next((each for each in found if each["metadata"]["name"] == name), None)

    def edit(self, name, *, annotations=None, **spec):
        """Merge these into a Service. None removes one."""
        patch = {"metadata": {"annotations": annotations} if annotations else {}, "spec": spec}
        return self.cluster.patch(_service_path(name), patch)

    def delete(self, name):
        self.cluster.delete(_service_path(name))

    def replace_nodes(self, addresses):
        """Health checks may go only to addresses that the test has bound."""
        for each in self.cluster.get("/api/v1/nodes")["items"]:
            self.cluster.delete(f"/api/v1/nodes/{each['metadata']['name']}")
        self.create(*(node(f"node-{n}", address) for n, address in enumerate(addresses, 1)))

    def node_events(self, name):
        events = self.cluster.get(f"/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={name}")
        return [each["reason"] for each in events["items"]]

    def set_ready(self, node, ready):
        conditions = [{"type": "Ready", "status": str(ready)}]
        self.cluster.patch(f"/api/v1/nodes/{node}/status", {"status": {"conditions": conditions}})

    def events(self, name):
        """Our Events on a Service, oldest first. The API server adds one of its own now and then."""
        namespace, name = _split(name)
        path = f"/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name={name},source=opnsense-lb"
        return sorted(self.cluster.get(path)["items"], key=lambda event: int(event["metadata"]["resourceVersion"]))

    def warnings(self, name):
        return [f"{event['reason']}: {event['message']}" for event in self.events(name) if event["type"] == "Warning"]

    def rules(self, name=None, role=""):
        """Our live forwards, of one Service or of all. With a `role`, their twins or guards."""
        key = name and "/".join(_split(name))
        rules = [rule for rule in self.firewall.applied.rules.values() if rule["descr"].startswith("opnsense-lb:")]
        rules = [rule for rule in rules if rule["descr"].partition("#")[2] == role]
        return [rule for rule in rules if not key or re.split("[@#]", rule["descr"])[0].endswith(f" {key}")]

    def forwards(self, name=None):
        """What those rules match, as sorted "address port/protocol"."""
        return sorted(f"{r['destination.network']} {r['destination.port']}/{r['protocol']}" for r in self.rules(name))

    def members(self, alias):
        """What a live alias lists, or for a group what pf's table holds."""
        [row] = (each for each in self.firewall.applied.aliases.values() if each["name"] == alias)
        return sorted(self.firewall.tables.live[alias]) if row["type"] == "networkgroup" else row["content"].split()

    def backends(self, name):
        return sorted({address for rule in self.rules(name) for address in self.members(rule["target"])})

    def vips(self):
        return sorted(vip["subnet"] for vip in self.firewall.applied.vips.values())

    def cluster_writes(self):
        """The product's writes to the cluster since the counters were reset, Leases aside."""
        return [(method, path) for method, path in self.relay.requests if method != "GET" and "/leases/" not in path]

    def reset_counters(self):
        self.firewall.reset_counters()
        self.relay.requests.clear()

    @contextmanager
    def nothing_written(self):
        self.reset_counters()
        yield
        assert (self.firewall.saves, self.firewall.applies, self.cluster_writes()) == (0, 0, [])


def key_of(user):
    return {"OPNSENSE_API_KEY": user.key, "OPNSENSE_API_SECRET": user.secret}


def on(part_of_path, intercept):
    """Intercept only the requests with this in their path."""
    return lambda request, proceed: intercept(request, proceed) if part_of_path in request.path else proceed()


def _split(name):
    namespace, _, name = name.rpartition("/")
    return namespace or "default", name


def _service_path(name):
    return "/api/v1/namespaces/{}/services/{}".format(*_split(name))
