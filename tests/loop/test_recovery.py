"""The loop comes back from failures with nobody's help."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube import watch
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from opnsense_lb.collection import Settings, from_plain
from opnsense_lb.loop import election
from opnsense_lb.loop.health import Health
from opnsense_lb.loop.logs import ProblemLog
from opnsense_lb.loop.loop import Loop
from opnsense_lb.loop.metrics import Metrics
from opnsense_lb.loop.watchers import Watchers
from opnsense_lb.playbooks import Target, run_playbook
from support.loop import Replica, holding, wait_until
from support.scene import LOCK, on


def test_it_outlasts_a_firewall_outage_a_hung_request_and_an_api_server_restart(lab):
    def is_alive_and(condition):
        assert loop.probe("/healthz") == loop.probe("/readyz") == 200
        return condition

    lab.firewall.stop()
    lab.create(service("a"))
    # Not through the relay, so that the restart breaks the loop's own connections.
    with Replica(lab, env={"KUBECONFIG": str(lab.cluster.kubeconfig)}, lock_seconds=10) as loop:
        loop.wait_until(loop.causes)
        loop.wait_until(lambda: is_alive_and(loop.metric("passes_total", result="failure") >= 2))
        assert [line["failure"] for line in loop.log("error")] == ["outage"]
        lab.firewall.start()
        loop.wait_until(lambda: lab.addresses()["a"] and loop.said("Passes succeed again"))

        with holding(lab.firewall):
            lab.create(service("b"))
            loop.wait_until(lambda: is_alive_and(loop.said("did not answer in time", "error")))
        loop.wait_until(lambda: all(lab.addresses().values()))
        loop.settle()

        lab.cluster.stop_api_server()
        loop.wait_until(lambda: is_alive_and(loop.said("Cannot watch Services", "warning")))
        lab.cluster.start_api_server()
        lab.create(service("c"))
        loop.wait_until(lambda: is_alive_and(lab.addresses()["c"]))
        assert lab.addresses() == {"a": ["203.0.113.10"], "b": ["203.0.113.11"], "c": ["203.0.113.12"]}


def test_it_waits_for_anothers_lock_aloud_and_never_for_its_own_and_rides_out_a_blip(lab):
    def refuse_releases(request, proceed):
        is_release = (request.method, request.path) == ("PUT", LOCK) and not request.json()["spec"]["holderIdentity"]
        return Response(503, {"message": "away"}) if is_release else proceed()

    lab.create(service("web"))
    lab.reconcile()
    lab.cluster.patch(LOCK, {"spec": {"holderIdentity": "laptop_42", "leaseDurationSeconds": 3600}})
    lab.relay.intercept = refuse_releases
    lab.settings = {"lock_seconds": 3600, "outage_seconds": 3600}  # A single pass may not differ from the loop.
    with Replica(lab) as loop:
        loop.wait_until(lambda: loop.said("laptop_42 holds it", "info"))
        lab.cluster.patch(LOCK, {"spec": {"holderIdentity": ""}})
        loop.wait_until(lambda: loop.said("HTTP 503", "error"))
        lab.relay.intercept = None
        loop.settle()
        assert len(loop.said("Waiting for the lock")) == 1

        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            assert lab.attempt(url=f"https://127.0.0.1:{deaf.getsockname()[1]}").failure.kind == "outage"
        lab.firewall.stop()
        lab.set_ready("node-3", False)
        loop.wait_until(lambda: any(line["failure"] == "outage" for line in loop.log("error")))
        assert lab.addresses()["web"]
        loop.config.write_text("opnsense_lb_outage_seconds: 2")
        loop.wait_until(lambda: not lab.addresses()["web"])


@pytest.fixture(scope="module")
def settings(scene):
    [checked] = run_playbook("settings", Target(environment=scene.environment()))
    return from_plain(Settings, checked.results["settings"])


def expired(_):
    gone = {"kind": "Status", "code": 410, "reason": "Expired", "message": "too old resource version"}
    return Response(200, iter([json.dumps({"type": "ERROR", "object": gone}).encode() + b"\n"]))


def silent(test_is_over):
    def nothing():
        test_is_over.wait()
        yield b""

    return Response(200, nothing())


@pytest.mark.parametrize(
    ("answer", "warning"),
    [
        pytest.param(expired, None, id="expired"),
        pytest.param(lambda _: Response(410, {"message": "too old"}), None, id="expired at once"),
        pytest.param(lambda _: None, "Cannot reach the cluster", id="dropped"),
        pytest.param(silent, "fell silent", id="silent"),
        pytest.param(lambda _: Response(200, "<html>"), "Check any proxy", id="not a watch"),
        pytest.param(lambda _: Response(403, {"message": "forbidden"}), "Grant that", id="forbidden"),
    ],
)
def test_a_watch_that_breaks_misses_nothing_and_goes_on(lab, settings, answer, warning, monkeypatch, caplog):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 1)
    monkeypatch.setattr(watch, "GRACE_SECONDS", 2)
    causes, broke, test_is_over = [], threading.Event(), threading.Event()

    def break_the_first_watch(request, proceed):
        if broke.is_set() or not request.path.startswith("/api/v1/services?watch"):
            return proceed()
        broke.set()
        lab.create(service("meanwhile"))
        return answer(test_is_over)

    lab.relay.intercept = break_the_first_watch
    with Api(settings) as api, Watchers(api, settings, lambda cause, _: causes.append(cause), ProblemLog()):
        wait_until(lambda: causes.count("the list of Services changed") == 2)
        lab.create(service("later"))
        wait_until(lambda: sum("Service" in cause for cause in causes) == 3)
    test_is_over.set()
    warnings = [message for message in caplog.messages if "Cannot watch Services" in message]
    assert warning in warnings[0] if warning else not any("too old" in each for each in warnings)


def test_a_namespace_that_answers_403_hides_no_change_in_another_and_gets_a_pass_when_it_is_back(lab, settings, caplog):
    causes, narrowed = [], replace(settings, namespaces=("default", "gone"))
    lab.relay.intercept = on("/namespaces/gone/", lambda *_: Response(403, {"message": "forbidden"}))
    with Api(narrowed) as api, Watchers(api, narrowed, lambda cause, _: causes.append(cause), ProblemLog()) as watchers:
        wait_until(watchers.have_started)
        lab.create(service("web"))
        wait_until(lambda: "Service default/web was added" in causes)
        causes.clear()
        lab.relay.intercept = None
        wait_until(lambda: "the list of Services changed" in causes)
    assert sum("Cannot watch Services" in each and "/namespaces/gone/" in each for each in caplog.messages) == 1


def run_until(condition, lab, settings):
    """Run the loop in this process, where a test can shorten its limits."""
    is_over = threading.Event()
    shutdown = SimpleNamespace(is_requested=is_over.is_set, is_overdue=lambda: False)
    loop = Loop(Target(environment=lab.environment()), settings, None, shutdown, Health(), Metrics())
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(loop.run)
        try:
            wait_until(lambda: running.done() or condition())
        finally:
            is_over.set()
        running.result()


def test_a_pass_that_outlasts_every_deadline_is_stopped(lab, settings, monkeypatch, caplog):
    monkeypatch.setattr("opnsense_lb.loop.loop.longest_pass", lambda _: 2)
    with holding(lab.firewall):
        run_until(lambda: "It had not ended after 2 s. The pass was stopped" in caplog.text, lab, settings)


def test_a_kubeconfig_whose_token_was_replaced_is_read_again(lab, settings, monkeypatch, caplog):
    monkeypatch.setattr(election, "LEASE_SECONDS", 3)
    caplog.set_level("INFO")
    kubeconfig = lab.cluster.kubeconfig_for("revoked")

    def replace_it_and_look():
        if "Cannot use the Lease" in caplog.text:
            kubeconfig.write_text(lab.cluster.kubeconfig.read_text())
        return "Leading" in caplog.text

    run_until(replace_it_and_look, lab, replace(settings, kubeconfig=str(kubeconfig)))
    assert "HTTP 401" in caplog.text
