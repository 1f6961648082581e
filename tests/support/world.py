"""A cluster and a firewall in memory, for whole passes with no server and no Ansible process.

The role's steps are the real ones, and the firewall is the simulator's state and validation. Only the API server
is imitated. Time stands still unless a pass sleeps or a test moves it, and what would run in threads runs in turn.
"""

import operator
from concurrent.futures import Executor, Future
from contextlib import contextmanager

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.read import read_cluster
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.state import read_state, write_verdicts
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.ownership import cluster_id
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import from_plain
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense import read as reader
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import Access
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.client import Client
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.deadline import Deadline
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.outside import outside
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.summary import Summary
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.read import read_and_plan
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.doctor import Doctor
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.output import Explanation, Overview
from opnsense_lab import manifests
from opnsense_lab.lab import POOL
from opnsense_lab.simulator import DEFAULT_RELEASE, SOURCE_NAT, UNBOUND
from opnsense_lab.simulator.admin import Admin
from support.engine import NoTemplates, Play
from support.memory_cluster import KUBE_SYSTEM_UID, MemoryCluster, merge, status
from support.memory_firewall import MemoryFirewall
from support.scene import CLAIM, Scene

ID = cluster_id(KUBE_SYSTEM_UID, manifests.LOAD_BALANCER_CLASS)
ACCESS = {"url": "https://firewall.invalid", "api_key": "key", "api_secret": "secret"}


class Clock:
    """Stands in for the module `time`. `step` moves the wall clock alone, as NTP does."""

    def __init__(self):
        self.now, self.step = 1000.0, 1_800_000_000

    def monotonic(self):
        return self.now

    def time(self):
        return self.now + self.step

    def time_ns(self):
        return int(self.time() * 1e9)

    def sleep(self, seconds):
        self.now += seconds


class InTurn(Executor):
    def __init__(self, *_):
        pass

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class World:
    """Speaks like a Scene. A Service's name is `name` or `namespace/name`; settings go without their prefix."""

    rules, forwards, members, backends, vips = Scene.rules, Scene.forwards, Scene.members, Scene.backends, Scene.vips

    def __init__(self, release=DEFAULT_RELEASE):
        self.clock = Clock()
        self.cluster = MemoryCluster(self.clock)
        self.firewall = MemoryFirewall(release, self.clock)
        self.admin, self.services = Admin(self.firewall), self.cluster.objects["Service"]
        self.settings = {"pools": POOL}
        self.before_step = {}  # what someone else does before the next step of that name
        self.create(*(manifests.node(f"node-{n}", f"192.0.2.1{n}", f"2001:db8:2::1{n}") for n in (1, 2, 3)))

    def create(self, *objects):
        for manifest in objects:
            self.cluster.create(manifest)

    def edit(self, name, *, annotations=None, **spec):
        """Merge these into a Service. None removes one."""
        service = self.services[name]
        merge(service["metadata"]["annotations"], annotations or {})
        merge(service["spec"], spec)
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

    def set_ready(self, name, is_ready):
        self.cluster.objects["Node"][name]["status"]["conditions"][0]["status"] = str(is_ready)

    def judge(self, verdicts):
        """What the loop's leader does when its health checks say so."""
        with self.connected():
            settings = self.checked_settings()
            api = Api(settings)
            read_state(api, settings)
            write_verdicts(api, settings, verdicts)

    def forge_claim(self, name, addresses):
        self.edit(name, annotations={CLAIM: f"uid={self.services[name]['metadata']['uid']} addresses={addresses}"})

    def deny(self, method, part_of_path, code=403, message="A policy denies it"):
        """Have the cluster refuse such requests from now on."""
        self.cluster.intercept = lambda request, proceed: (
            status(code, message) if request.method == method and part_of_path in request.path else proceed()
        )

    def use_the_lan(self):
        """Turn on hairpin and split DNS, and prepare the firewall for them."""
        self.firewall.allow(SOURCE_NAT, UNBOUND)
        self.admin.set_outbound_mode("hybrid")
        self.settings |= {"hairpin": True, "dns_domains": ["home.example"]}

    def addresses(self):
        return {
            name: [entry["ip"] for entry in service["status"]["loadBalancer"].get("ingress", ())]
            for name, service in self.services.items()
        }

    def sources(self, name):
        """Who its live rules let in."""
        named = {rule["source.network"] for rule in self.rules(name)}
        return sorted({source for each in named for source in (["any"] if each == "any" else self.members(each))})

    def write_status(self, name, address):
        self.services[name]["status"]["loadBalancer"] = {"ingress": [{"ip": address}]}

    def claim(self, name):
        return self.services[name]["metadata"]["annotations"].get(CLAIM, "").partition("addresses=")[2]

    def events(self, name, exposure=False):
        """Either those that say how it stands, or those on who can reach it."""
        uid = self.services[name]["metadata"]["uid"]
        own = (each for each in self.cluster.objects["Event"].values() if each["involvedObject"]["uid"] == uid)
        return [
            f"{each['reason']}: {each['message']}" for each in own if (each["reason"] == "ExposureChanged") == exposure
        ]

    def warnings(self, name):
        return [event for event in self.events(name) if not event.startswith("Synced")]

    def cluster_writes(self):
        """Since the counters were reset, the lock aside."""
        return [(method, path) for method, path in self.cluster.requests if method != "GET" and "-lock" not in path]

    def checked_settings(self):
        return Variables(self._variables(), NoTemplates()).settings()

    def snapshot(self, settings):
        with self.connected():
            return read_and_plan(settings, Variables(self._variables(), NoTemplates()))[0]

    def listing(self):
        with self.connected():
            client = Client(Access(*ACCESS.values()), Deadline(60))
            settings = self.checked_settings()
            return reader.with_kinds_in_use(
                reader.fetch(client, settings), client, settings, read_cluster(Api(settings), settings)
            )

    def play(self, tasks_from="main", check=False, **settings):
        """Run one of the role's entry points, with these settings from now on."""
        self.settings |= settings
        self.playing = Play(self._variables(), lambda name: self.before_step.pop(name, list)())
        with self.connected():
            return self.playing.run(tasks_from, check)

    def findings(self, **settings):
        self.settings |= settings
        with self.connected():
            return Doctor(Variables(self._variables(), NoTemplates())).run()

    def doctor(self, with_ok=False, **settings):
        """Its warnings and errors, as lines."""
        findings = self.findings(**settings)
        return [f"{each.level} {each.topic}: {each.message}" for each in findings if with_ok or each.level != "ok"]

    def status(self, **settings):
        return from_plain(Overview, self.play("status", **settings).results["overview"])

    def explain(self, name):
        return from_plain(Explanation, self.play("explain", explain_service=name).results["explanation"])

    def attempt(self, **settings):
        """Run one pass. Return its plan and how the writes went, and keep its `summary`."""
        play = self.play(**settings)
        assert "summary" in play.results, play.failed
        self.summary = from_plain(Summary, play.results["summary"])
        return play.last_pass.plan, play.last_pass.outcome

    def reconcile(self, **settings):
        """Run one pass that must complete with nothing refused, and return its plan."""
        plan, written = self.attempt(**settings)
        assert (self.summary.failure, written.refused) == (None, ())
        return plan

    def settle(self, **settings):
        """Reconcile, and see that one pass was enough."""
        plan = self.reconcile(**settings)
        with self.nothing_written():
            assert self.reconcile().changes == ()
        return plan

    def reset_counters(self):
        self.firewall.reset_counters()
        self.firewall.requests.clear()
        self.cluster.requests.clear()

    @contextmanager
    def nothing_written(self):
        self.reset_counters()
        yield
        assert (self.cluster_writes(), self.firewall.saves, self.firewall.applies) == ([], 0, 0)

    @contextmanager
    def outage(self, after_calls=0):
        self.firewall.calls_left = after_calls
        yield
        self.firewall.calls_left = float("inf")

    @contextmanager
    def connected(self):
        """Within this block the product's two clients reach this world, and nothing else."""
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(outside, "clock", self.clock)
            patch.setattr(outside, "threads", InTurn)
            patch.setattr(outside, "detach", operator.call)
            patch.setattr(outside, "cluster", self.cluster)
            patch.setattr(outside, "firewall", self.firewall)
            yield

    def _variables(self):
        return {f"opnsense_lb_{name}": value for name, value in (ACCESS | self.settings).items()}
