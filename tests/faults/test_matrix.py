"""Kill a real pass at its writes, and cut its real connections. tests/core/test_fault_matrix.py has every request."""

import re
import threading
from collections import Counter
from contextlib import suppress

import psutil
import pytest

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from opnsense_lab.simulator import SOURCE_NAT, UNBOUND
from support import publishing
from support.publishing import PUBLISH, SHOWN, showing
from support.scene import LOCK

STATE = LOCK.replace("-lock", "-state")
RECORD = "/api/v1/namespaces/kube-system/configmaps/opnsense-org-opnsense-lb-settings"
KINDS = "opnsense.org/kinds-in-use"
HOSTNAMES = "opnsense.org/hostnames"
ON = {"hairpin": True, "dns_domains": ["home.example"]}
# The settings of the optional kinds before the busy pass, and from then on.
SWITCHES = {"on": (ON | {"hairpin": False}, ON), "off": (ON, {"hairpin": False})}
# How many source NAT rules and host overrides there are afterwards.
LEFT = {"on": (1, 3), "off": (0, 0)}


def pools(inner_interface):
    inner = {"name": "inner", "addresses": "10.9.0.1", "interface": inner_interface, "auto_assign": False}
    # Reserved, so that b-narrows gets the same address however late it is published.
    reservations = {"default/a-goes": "203.0.113.31", "default/h-theirs": "203.0.113.32"}
    wan = publishing.WAN | {"addresses": "203.0.113.30-32", "reservations": reservations}
    return [{"name": "public", "addresses": "203.0.113.10-20"}, inner, wan]


def pinned(name, node_port, **options):
    return service(name, ports=[{"port": 80, "nodePort": node_port}], **options)


class Story:
    """One pass in which Services appear, change, move and go, a node dies, and a pool changes interface.

    One Service becomes published, one that was published goes, and another load balancer moves one that is.
    """

    def __init__(self, lab, switch):
        self.lab = lab
        earlier, self._settings = SWITCHES[switch]
        self._prepare_firewall()
        lab.firewall.admin.add_vip("203.0.113.14", descr="theirs")
        lab.firewall.admin.add_rule(destination="203.0.113.14", port=25, descr="theirs")
        self._foreign = lab.firewall.backup()
        ranges = {"loadBalancerSourceRanges": ["10.0.0.0/8"]}
        lab.create(pinned("a-goes", 30001, annotations={PUBLISH: "wan"}), pinned("b-narrows", 30002))
        # Not the lowest address, or a newcomer that is served one pass late would rightly get the one that this leaves.
        lab.create(pinned("c-moves", 30003, loadBalancerIP="203.0.113.18"))
        lab.create(pinned("d-goes", 30004, **ranges), pinned("e-inner", 30005, loadBalancerIP="10.9.0.1"))
        lab.create(publishing.theirs("h-theirs", ports=[{"port": 80, "nodePort": 30008}]))
        for name in ("a-goes", "c-moves", "h-theirs"):
            lab.edit(name, annotations={HOSTNAMES: f"{name}.home.example"})
        lab.reconcile(pools=pools("opt1"), **earlier)
        self._kinds = lab.cluster.get(STATE)["metadata"]["annotations"][KINDS]
        self._backup, self._lock, self._record = lab.firewall.backup(), lab.cluster.get(LOCK), lab.cluster.get(RECORD)
        self._services = [lab.service(name) for name in lab.addresses()]

        self.before = self._stage()
        self.requests = self._disturbed_pass(None, None)
        self.after, self.end = lab.addresses(), self._state()
        assert self.after == {
            "b-narrows": ["203.0.113.11"],
            "c-moves": ["203.0.113.20"],
            "e-inner": ["10.9.0.1"],
            "f-new": ["203.0.113.13"],
            "g-new": ["203.0.113.19"],
            "h-theirs": ["192.0.2.201"],
        }
        assert (len(lab.firewall.applied.source_nat), len(lab.firewall.applied.host_overrides)) == LEFT[switch]
        assert publishing.routes(lab) == [
            "203.0.113.30 80/tcp -> 192.0.2.11,192.0.2.12 30002",
            "203.0.113.32 80/tcp -> 192.0.2.201 80",
        ]

    def survives(self, request, way):
        lab = self.lab
        self._stage()
        assert request in self._disturbed_pass(request, way), "the fault never struck"
        live = {f"{re.split('[/@]', rule['descr'])[1]} {rule['destination.network']}" for rule in lab.rules()}
        published = lab.service("b-narrows")["metadata"]["annotations"].get(SHOWN)
        assert not published or f"b-narrows {published}" in live, (request, way)
        for name, shown in lab.addresses().items():
            is_new = shown and shown != self.before.get(name)
            assert not is_new or (shown == self.after[name] and f"{name} {shown[0]}" in live), (request, way)
        assert all(lab.service(each.split()[0]) for each in live), f"released too early: {request}, {way}"

        # As if a killed holder's minute had nearly passed.
        lab.cluster.patch(LOCK, {"spec": {"leaseDurationSeconds": 1}})
        lab.reconcile(pools=pools("lan"), **self._settings)

        assert self._state() == self.end, (request, way)
        assert lab.firewall.saved == lab.firewall.applied, (request, way)
        assert self._foreign.rules.items() <= lab.firewall.saved.rules.items()
        assert self._foreign.vips.items() <= lab.firewall.saved.vips.items()

    def _prepare_firewall(self):
        self.lab.grant(SOURCE_NAT, UNBOUND)
        self.lab.firewall.admin.set_outbound_mode("hybrid")

    def _stage(self):
        """Put back what the first pass left, which is quicker than running it, and then change things."""
        lab = self.lab
        lab.reset()
        self._prepare_firewall()
        lab.firewall.restore(self._backup)
        state = {"name": STATE.rpartition("/")[2], "namespace": "kube-system", "annotations": {KINDS: self._kinds}}
        lab.create({**self._lock, "metadata": state, "spec": {}})
        for stored in (self._lock, self._record):
            lab.create({**stored, "metadata": {key: stored["metadata"][key] for key in ("name", "namespace")}})
        for stored in self._services:
            metadata = {key: stored["metadata"][key] for key in ("name", "namespace", "finalizers")}
            spec = {key: value for key, value in stored["spec"].items() if not key.startswith("clusterIP")}
            [made] = lab.create({"apiVersion": "v1", "kind": "Service", **stored, "metadata": metadata, "spec": spec})
            uids, annotations = (stored["metadata"]["uid"], made["metadata"]["uid"]), stored["metadata"]["annotations"]
            lab.edit(metadata["name"], annotations={name: text.replace(*uids) for name, text in annotations.items()})
        lab.delete("a-goes")
        lab.delete("d-goes")
        lab.edit("b-narrows", annotations={PUBLISH: "wan"}, loadBalancerSourceRanges=["198.51.100.0/24"])
        lab.cluster.patch("/api/v1/namespaces/default/services/h-theirs/status", {"status": showing("192.0.2.201")})
        lab.edit("c-moves", loadBalancerIP="203.0.113.20")
        lab.create(pinned("f-new", 30006), pinned("g-new", 30007, loadBalancerIP="203.0.113.19"))
        lab.edit("g-new", annotations={HOSTNAMES: "*.apps.home.example"})
        lab.set_ready("node-3", False)
        return lab.addresses()

    def _disturbed_pass(self, request, way):
        lab = self.lab
        scratch = dict.fromkeys(("TMPDIR", "ANSIBLE_LOCAL_TEMP"), str(lab.directory))
        fault = Fault(request, way)
        lab.firewall.intercept, lab.relay.intercept = fault.on("firewall"), fault.on("cluster")
        config = lab.config(pools=pools("lan"), **self._settings)
        with lab.start("ansible-playbook", "playbooks/reconcile.yml", "-e", f"@{config}", env=scratch) as process:
            fault.victim = psutil.Process(process.pid)
            printed = "".join(process.communicate(timeout=300))
        lab.firewall.intercept = lab.relay.intercept = None
        assert "Traceback" not in printed
        return sorted(fault.seen)

    def _state(self):
        lab = self.lab
        saved = lab.firewall.saved
        tables = [sorted(sorted(row.items()) for row in table.values()) for table in vars(saved).values()]
        services = {
            name: (
                stored["metadata"]["finalizers"],
                {name: text.split()[-1] for name, text in stored["metadata"]["annotations"].items()},
                stored["status"],
            )
            for name in lab.addresses()
            if (stored := lab.service(name))
        }
        # By name only, since one holds the time.
        on_lock = sorted(lab.cluster.get(LOCK)["metadata"].get("annotations") or ())
        return tables, lab.firewall.live_addresses, services, on_lock


class Fault:
    """Strikes one request, known by what it asks and by how often that was asked before, since some run at once."""

    def __init__(self, request, way):
        self._request, self._way = request, way
        self._counts, self._mutex = Counter(), threading.Lock()
        self._struck = None
        self.seen, self.victim = [], None

    def on(self, server):
        def intercept(request, proceed):
            asked = f"{server} {request.method} {re.sub(r'/[-0-9a-f,]{36,}$|[?].*', '', request.path)}"
            if request.method == "POST" and asked.endswith("/events"):
                asked += f" {request.json()['involvedObject']['name']}"
            with self._mutex:
                self._counts[asked] += 1
                self.seen.append(name := f"{asked} #{self._counts[asked]}")
                if name == self._request:
                    self._struck = asked
            return self._answer(server, asked, name == self._request, proceed)

        return intercept

    def _answer(self, server, asked, is_first, proceed):
        if self._way == "error before the effect":
            # Its retries fail too, or they would hide it.
            return Response(500, {"message": "injected"}) if asked == self._struck else proceed()
        if is_first:
            proceed()
            if self._way == "killed":
                self._kill()
            return None
        is_gone = self._way == "answer lost and server gone" and self._struck and self._struck.startswith(server)
        return None if is_gone else proceed()

    def _kill(self):
        self.victim.suspend()
        for process in [*self.victim.children(recursive=True), self.victim]:
            with suppress(psutil.NoSuchProcess):
                process.kill()


@pytest.fixture(scope="module")
def stories():
    return {}


@pytest.fixture
def switch():
    return "on"


@pytest.fixture
def story(lab, stories, switch):
    if (key := (lab.firewall.release, switch)) not in stories:
        stories[key] = Story(lab, switch)
    return stories[key]


def test_the_worst_moments(story):
    for request, way in [
        ("firewall POST /api/firewall/d_nat/set #1", "killed"),
        ("firewall POST /api/firewall/d_nat/set #1", "answer lost"),
        ("firewall POST /api/interfaces/vip_settings/del_item #1", "killed"),
        ("firewall POST /api/firewall/alias/reconfigure #1", "error before the effect"),
        ("cluster PATCH /api/v1/namespaces/default/services/c-moves #1", "error before the effect"),
        ("cluster PATCH /api/v1/namespaces/default/services/f-new/status #1", "answer lost and server gone"),
    ]:
        story.survives(request, way)


@pytest.mark.exhaustive
def test_a_kill_after_each_kind_of_write_to_the_firewall(story):
    for request in filter(re.compile(r"firewall POST .*/(set|del_\w+|apply|reconfigure) #1$").search, story.requests):
        story.survives(request, "killed")


@pytest.mark.exhaustive
@pytest.mark.parametrize("switch", ["off"])
def test_a_kill_while_an_optional_kind_is_turned_off(story):
    for request in filter(re.compile(r"(source_nat|unbound).*/del_\w+ #1$").search, story.requests):
        story.survives(request, "killed")
