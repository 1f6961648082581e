"""A cluster and a firewall in memory, for whole passes with no server and no Ansible.

Reading, planning, writing and concluding are the product's own code, and the firewall is the simulator's state and
validation. Only the API server is imitated, as far as a plan depends on it.
"""

import json
from base64 import b64encode
from collections import defaultdict
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.config.settings import (
    READERS,
    Given,
    read_settings,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.failures import OutageError, PassError
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.model.cluster import Cluster
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.model.ownership import Owner
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.planning.plan import (
    Plan,
    Snapshot,
    make_plan,
    needs_interfaces,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.planning.status import (
    Claimed,
    Written,
    conclude,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._core.serialization import from_plain, to_plain
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._kube.objects import CONDITION_PREFIX
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._kube.reader import read_nodes, read_services
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._opnsense import reader
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._opnsense.access import Access
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._opnsense.client import Client, RefusedError
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._opnsense.endpoints import ALIASES, RULES, VIPS
from ansible_collections.opnsense_lb.kubernetes.plugins.module_utils._opnsense.writer import Writer
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.variables import declared
from opnsense_lab import manifests
from opnsense_lab.lab import POOL
from opnsense_lab.simulator import DEFAULT_RELEASE, FOUR_PRIVILEGES, RELEASES, Request, User, api
from opnsense_lab.simulator.admin import Admin
from opnsense_lab.simulator.firewall import Firewall
from support.scene import CLAIM, Scene

ID = "a1234567"
_HEADERS = {"authorization": "Basic " + b64encode(b"key:secret").decode(), "content-type": "application/json"}


class DirectClient(Client):
    """Calls the simulator without HTTP. It answers `calls_left` more requests, and is then down."""

    def __init__(self, firewall):
        super().__init__(Access("", "key", "secret"), deadline=0)
        self._firewall = firewall
        self.calls_left = float("inf")

    def patiently(self, work):
        return work()

    def call(self, path, body=None):
        if self.calls_left <= 0:
            raise OutageError("Cannot reach the firewall.")
        self.calls_left -= 1
        request = Request("GET" if body is None else "POST", f"/api/{path}", json.dumps(body).encode(), _HEADERS)
        response = api.answer(self._firewall, request)
        if response.status == 500:
            raise RefusedError(response.body["errorMessage"])
        assert response.status == 200, response
        return response.body


class MemoryCluster:
    """Stores manifests by kind and name, and fills in what an API server would."""

    def __init__(self):
        self.objects = defaultdict(dict)
        self._serial = count(1)
        self._node_ports = count(30000)

    def items(self, path, kind, **query):
        namespace = path.partition("/namespaces/")[2].partition("/")[0]
        return [each for each in self.objects[kind].values() if namespace in ("", each["metadata"].get("namespace"))]

    def create(self, manifest):
        """One of the same name is replaced. Each is a second younger than the last."""
        serial, metadata = next(self._serial), manifest["metadata"]
        created = f"2026-01-01T{serial // 3600:02}:{serial // 60 % 60:02}:{serial % 60:02}Z"
        metadata |= {"uid": f"uid-{serial}", "creationTimestamp": created}
        name = f"{metadata.get('namespace', 'default')}/{metadata['name']}".removeprefix("default/")
        self.objects[manifest["kind"]][name] = manifest
        if manifest["kind"] == "Service":
            metadata |= {"annotations": dict(metadata.get("annotations", {})), "finalizers": []}
            manifest["status"] = {"loadBalancer": {}}
            self.admit(name)

    def admit(self, name):
        """What follows any write to a Service."""
        service = self.objects["Service"][name]
        spec = service["spec"]
        for port in spec["ports"] if spec.get("allocateLoadBalancerNodePorts", True) else ():
            port.setdefault("nodePort", next(self._node_ports))
        if spec["type"] != "LoadBalancer":
            spec.pop("loadBalancerClass", None)
            service["status"]["loadBalancer"] = {}
        if "deletionTimestamp" in service["metadata"] and not service["metadata"]["finalizers"]:
            del self.objects["Service"][name]


class World:
    """Speaks like a Scene. A Service's name is `name` or `namespace/name`; settings go without their prefix."""

    rules, forwards, members, backends, vips = Scene.rules, Scene.forwards, Scene.members, Scene.backends, Scene.vips

    def __init__(self, release=DEFAULT_RELEASE):
        self.firewall = Firewall(RELEASES[release])
        self.firewall.users["key"] = User("key", "secret", FOUR_PRIVILEGES)
        self.admin, self.client = Admin(self.firewall), DirectClient(self.firewall)
        self.cluster, self.id = MemoryCluster(), ID
        self.services = self.cluster.objects["Service"]
        self.settings = {"pools": POOL}
        self.cluster_writes = []
        self.unpatchable = {}  # why a claim fails, by namespace/name
        self._events = defaultdict(list)  # by UID
        self._unapplied = False
        self.create(*(manifests.node(f"node-{n}", f"192.0.2.1{n}", f"2001:db8:2::1{n}") for n in (1, 2, 3)))

    def create(self, *objects):
        for manifest in objects:
            self.cluster.create(manifest)

    def edit(self, name, *, annotations=None, **spec):
        """Merge these into a Service. None removes one."""
        service = self.services[name]
        _merge(service["metadata"]["annotations"], annotations or {})
        _merge(service["spec"], spec)
        self.cluster.admit(name)

    def set_ports(self, name, *ports):
        """Those that it has already keep their node ports."""
        had = {port["name"]: port for port in self.services[name]["spec"]["ports"]}
        self.edit(
            name, ports=[had.get(port["name"], port) for port in manifests.service(name, *ports)["spec"]["ports"]]
        )

    def delete(self, name, *, force=False):
        """`force` strips the finalizers first."""
        metadata = self.services[name]["metadata"]
        metadata |= {"deletionTimestamp": "2026-01-02T00:00:00Z"} | ({"finalizers": []} if force else {})
        self.cluster.admit(name)

    def forge_claim(self, name, addresses):
        self.edit(name, annotations={CLAIM: f"uid={self.services[name]['metadata']['uid']} addresses={addresses}"})

    def addresses(self):
        return {
            name: [entry["ip"] for entry in service["status"]["loadBalancer"].get("ingress", ())]
            for name, service in self.services.items()
        }

    def claim(self, name):
        return self.services[name]["metadata"]["annotations"].get(CLAIM, "").partition("addresses=")[2]

    def events(self, name):
        return [f"{each.reason}: {each.message}" for each in self._events[self.services[name]["metadata"]["uid"]]]

    def warnings(self, name):
        return [event for event in self.events(name) if not event.startswith("Synced")]

    def checked_settings(self):
        typed = {name: declared()[name].get("default") for name in READERS} | self.settings
        return read_settings({name: Given(value, name) for name, value in typed.items()})

    def listing(self):
        return reader.Listing(*map(self.client.search, (RULES, ALIASES, VIPS)), reader.read_labels(self.client))

    def snapshot(self, settings):
        unapplied = "yes" if self._unapplied else "no"
        cluster = Cluster(self.id, read_services(self.cluster, settings), read_nodes(self.cluster, settings), unapplied)
        try:
            firewall = reader.sort_out(self.listing(), Owner(settings.name, self.id, settings.adopt))
            if needs_interfaces(settings, Snapshot(cluster, firewall)):
                firewall = replace(firewall, interfaces=reader.read_interfaces(self.client))
        except PassError as error:
            return Snapshot(cluster, None, error.failure)
        return Snapshot(cluster, firewall)

    def attempt(self, **settings):
        """Run one pass, with these settings from now on. Return its plan and how the writes went."""
        self.settings |= settings
        checked = self.checked_settings()
        snapshot = from_plain(Snapshot, to_plain(self.snapshot(checked)))
        plan, written = from_plain(Plan, to_plain(make_plan(checked, snapshot))), Written()
        left_out = {}
        for service in (each for each in plan.services if each.claim is not None):
            if why := self.unpatchable.get(service.current.key):
                left_out[service.current.key] = why
            else:
                self._set_claim(service.current, service.claim, [checked.finalizer])
        if plan.changes or plan.unapplied:
            written = Writer(self.client, plan.owner, plan.changes, plan.unapplied, left_out).write(ha_sync=False)
            self._unapplied = not written.live
        for report in conclude(checked, plan, Claimed(left_out), written):
            self._publish(report, checked.finalizer)
        return plan, written

    def reconcile(self, **settings):
        """Run one pass that must complete with nothing refused, and return its plan."""
        plan, written = self.attempt(**settings)
        assert (plan.failure, written.failure, written.refused) == (None, None, ())
        return plan

    def settle(self, **settings):
        """Reconcile, and see that one pass was enough."""
        plan = self.reconcile(**settings)
        with self.nothing_written():
            assert self.reconcile().changes == ()
        return plan

    @contextmanager
    def nothing_written(self):
        self.firewall.reset_counters()
        self.cluster_writes.clear()
        yield
        assert (self.cluster_writes, self.firewall.saves, self.firewall.applies) == ([], 0, 0)

    @contextmanager
    def outage(self, after_calls=0):
        self.client.calls_left = after_calls
        yield
        self.client.calls_left = float("inf")

    def _set_claim(self, record, claim, add, remove=()):
        name = record.key.removeprefix("default/")
        metadata = self.services[name]["metadata"]
        metadata["finalizers"] = [each for each in dict.fromkeys(metadata["finalizers"] + add) if each not in remove]
        self.edit(name, annotations={CLAIM: claim or None})
        self.cluster_writes.append((name, "claim", claim))

    def _publish(self, report, finalizer):
        name = report.current.key.removeprefix("default/")
        status = self.services[name]["status"]
        if report.addresses_change:
            status["loadBalancer"] = {"ingress": [{"ip": str(each), "ipMode": "Proxy"} for each in report.addresses]}
        if (ready := report.readiness) != report.current.readiness:
            ours = ready and {"status": str(ready.ready), "reason": ready.reason}
            status["conditions"] = [each for each in status.get("conditions", ()) if each["type"] != "Ready"]
            status["conditions"] += (
                [{"type": "Ready", "message": CONDITION_PREFIX + ready.message, **ours}] if ours else []
            )
        if report.status_changes:
            self.cluster_writes.append((name, "status", report.addresses, ready))
        if report.release:
            self._set_claim(report.current, "", [], [finalizer])
        earlier = self._events[report.current.uid]
        for notice in report.news(earlier):
            self.cluster_writes.append((name, "event", notice, earlier[-1:]))
            earlier.append(notice)


def _merge(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        else:
            target[key] = value
