"""Someone else changes what we keep on a Service."""

import pytest

from opnsense_lab.manifests import service
from opnsense_lb.loop.fingerprints import Services
from opnsense_lb.loop.repairs import Repairs
from support.loop import Replica
from support.scene import CLAIM, FINALIZER
from support.world import World

INGRESS = {"ip": "203.0.113.10", "ipMode": "Proxy"}


class Watched:
    def __init__(self):
        self.now, self.version = 0, 0
        self.repairs = Repairs(lambda: self.now)
        settings = World().checked_settings()
        self._services = Services(settings, self.repairs.note)
        self.write()
        self.write(name="other")

    def write(self, name="web", ingress=(INGRESS,), conditions=(), **metadata):
        self.version += 1
        manifest = service(name) | {"status": {"loadBalancer": {"ingress": ingress}, "conditions": conditions}}
        manifest["metadata"] |= {"uid": "1", "creationTimestamp": "", "resourceVersion": str(self.version)}
        manifest["metadata"] |= {"finalizers": [FINALIZER], "annotations": {CLAIM: "uid=1"}} | metadata
        self._services.see("MODIFIED", manifest)
        return str(self.version)

    def strip_and_repair(self, name="web"):
        self.write(name, finalizers=[])
        was_due = bool(self.repairs.due())
        self.repairs.pass_wrote([self.write(name)])
        return was_due


@pytest.fixture
def watched():
    return Watched()


@pytest.mark.parametrize(
    "change",
    [
        {"finalizers": []},
        {"annotations": {}},
        {"annotations": {CLAIM: "forged"}},
        {"ingress": []},
        {"ingress": [INGRESS | {"ip": "192.0.2.11"}]},
        {"ingress": [INGRESS | {"ipMode": "VIP"}]},
    ],
)
@pytest.mark.parametrize("is_ours", [True, False])
def test_a_write_calls_for_one_pass_unless_a_pass_made_it(watched, change, is_ours):
    version = watched.write(**change)
    watched.repairs.pass_wrote([version] if is_ours else ["0"])
    assert ["default/web" in watched.repairs.due() for _ in range(2)] == [not is_ours, False]


@pytest.mark.parametrize("asked", [{"opnsense.org/dns-target": "wan"}, {}])
def test_a_lost_target_for_external_dns_calls_for_a_pass_if_we_keep_it(watched, asked):
    watched.write(annotations={CLAIM: "uid=1", "external-dns.kubernetes.io/target": "203.0.113.2", **asked})
    watched.repairs.forget()
    watched.write(annotations={CLAIM: "uid=1", **asked})
    assert bool(watched.repairs.due()) == bool(asked)


def test_other_peoples_finalizers_and_conditions_call_for_none(watched):
    watched.write(finalizers=[FINALIZER, "example.org/theirs"], conditions=[{"type": "Theirs"}])
    assert not watched.repairs.due()


def test_our_write_that_the_watch_shows_late_calls_for_none(watched):
    watched.repairs.pass_wrote([str(watched.version + 1)])
    watched.repairs.pass_wrote([])
    watched.write(ingress=[])
    assert not watched.repairs.due()


def test_a_fight_ends_after_three_rounds_for_that_service_alone_until_it_has_been_quiet(watched, caplog):
    assert [watched.strip_and_repair() for _ in range(5)] == [True, True, True, False, False]
    for _ in range(10):
        watched.now += 60
        assert not watched.strip_and_repair()
    assert sum("keeps changing" in each for each in caplog.messages) == 1
    assert watched.strip_and_repair("other")
    watched.now += 120
    assert watched.strip_and_repair()


def test_the_loop_puts_back_finalizer_claim_and_status_with_one_pass_each_and_gives_up_a_fight(lab):
    def kept():
        stored = lab.service("web")
        return stored["metadata"].get("finalizers"), stored["metadata"].get("annotations"), lab.addresses()

    path = "/api/v1/namespaces/default/services/web"
    strip = (path, {"metadata": {"finalizers": None, "annotations": None}})
    empty = (f"{path}/status", {"status": {"loadBalancer": {"ingress": None}}})
    lab.create(service("web"))
    with Replica(lab) as loop:
        assert loop.settle() == 1
        whole = kept()
        for passes, stray in enumerate((strip, empty, strip), start=2):
            lab.cluster.patch(*stray)
            loop.wait_until(lambda: kept() == whole)
            assert loop.settle() == passes
        lab.cluster.patch(*strip)
        loop.wait_until(lambda: loop.said("keeps changing", "warning"))
        assert loop.settle() == 4
