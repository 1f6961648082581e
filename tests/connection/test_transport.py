"""Busy servers, redirects, certificates and proxies."""

import errno
import os
import socket
import ssl
import sys
import time
from contextlib import closing
from types import SimpleNamespace

import pytest
import urllib3.connection
from connection.kubeconfigs import AT_A, CERTIFICATE, TOKEN, at, config

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube import api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.connection import session
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import Access
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.client import Client
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.deadline import Deadline
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.outside import outside
from opnsense_lab.server import Response, Server
from opnsense_lb.collection import PassError
from opnsense_lb.loop.logs import ProblemLog
from opnsense_lb.loop.watchers import Watchers
from support.loop import wait_until


@pytest.fixture
def busy(desk, monkeypatch):
    """A server that gives `answers` first, and a clock that only `pauses` advance."""
    state = SimpleNamespace(answers=[], pauses=[])
    clock = SimpleNamespace(sleep=state.pauses.append, monotonic=lambda: sum(state.pauses))
    monkeypatch.setattr(outside, "clock", clock)
    server = Server(lambda _: state.answers.pop(0) if state.answers else Response(200, {}), 0, None)
    server.start()
    desk.save("config", config(cluster={"server": server.url}))
    yield state
    server.stop()


def later(seconds, status=429):
    return Response(status, {"message": "too many requests"}, {"Retry-After": str(seconds)})


def test_a_busy_server_is_waited_for_as_it_asks(desk, busy):
    busy.answers = [later(2), later(2), later(1, 503), later(4), later("soon")]
    with api.Api(desk.settings()) as cluster:
        assert cluster.request("GET", "/version") == {}
    assert busy.pauses == [2, 2, 1, 4, 0.2]


def test_the_servers_time_is_taken_from_its_answer(desk, busy):
    with api.Api(desk.settings()) as cluster:
        before = int(time.time())
        cluster.request("GET", "/version")
        assert before <= cluster.server_time <= time.time()


def test_all_of_a_tasks_waiting_fits_in_half_the_lock(desk, busy):
    with api.Api(desk.settings(lock_seconds=20)) as cluster:
        busy.answers = [later(4)]
        cluster.request("GET", "/version")
        busy.answers = [later(4), later(4)]
        with pytest.raises(api.ApiError, match=r"HTTP 429: too many requests\. It asks us to wait 4 s"):
            cluster.request("GET", "/version")
        assert busy.pauses == [4, 4]

        busy.pauses.append(3600)
        busy.answers = [later(4)]
        assert cluster.request("GET", "/version") == {}, "the loop's patience never comes back"


@pytest.mark.parametrize("answer", [later(5), later(1, 403)], ids=["longer than an answer may take", "a refusal"])
def test_it_gives_up_at_once_where_waiting_is_no_use(desk, busy, answer):
    busy.answers = [answer]
    with api.Api(desk.settings(), seconds=4) as cluster, pytest.raises(api.ApiError):
        cluster.request("GET", "/version")
    assert busy.pauses == []


def test_a_watch_is_started_again_only_after_the_wait_that_was_asked(desk, busy):
    busy.answers = [later(100)] * 3
    settings, pauses = desk.settings(), []
    with api.Api(settings) as cluster:
        watchers = Watchers(cluster, settings, lambda _: None, ProblemLog())
        stopped = watchers._stopped
        stopped.wait = lambda seconds: pauses.append(seconds) or stopped.set()
        with watchers:
            wait_until(lambda: pauses)
    assert pauses[0] == 100


@pytest.fixture
def front(desk, site):
    """A server that gives `answers` first, and notes what it is `asked`. The user has every kind of identity."""
    state = SimpleNamespace(answers=[], asked=[])

    def answer(request):
        state.asked.append(request)
        return state.answers.pop(0) if state.answers else Response(200, {})

    server = Server(answer, 0, site.authority.server_context("front"))
    server.start()
    state.url = server.url
    desk.save("config", config(CERTIFICATE | TOKEN | {"as": "jo"}, at(server.url)))
    yield state
    server.stop()


def moved(location, status=307):
    return Response(status, b"", {"Location": location})


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirected_write_keeps_its_method_body_and_credential(desk, front, status):
    front.answers = [moved("/new?a=b", status)]
    with api.Api(desk.settings()) as cluster:
        cluster.request_once("PATCH", "/old", {"spec": None})
    first, second = front.asked
    assert (second.method, second.path, second.json()) == ("PATCH", "/new?a=b", {"spec": None})
    assert (second.headers, second.headers["authorization"]) == (first.headers, "Bearer s3cret")


def test_a_redirect_to_another_host_is_followed_with_no_identity(desk, front):
    front.answers = [moved(desk.fill("$b/version"))]
    assert desk.visit() == "b"


@pytest.mark.parametrize(
    ("location", "status", "requests"),
    [("$plain/version", 307, 1), ("/version", 302, 1), ("/version", 307, 10), ("https://[", 307, 1)],
    ids=["to plain HTTP", "that would make a write a read", "without end", "to no URL"],
)
def test_a_redirect_is_refused(desk, front, location, status, requests):
    front.answers = [moved(desk.fill(location), status)] * 11
    assert f"HTTP {status}" in desk.visit()
    assert (len(front.asked), desk.visited()) == (requests, "")


def test_another_host_cannot_redirect_back(desk, site, front):
    other = Server(lambda _: moved(f"{front.url}/chosen"), 0, site.authority.server_context("other"))
    other.start()
    front.answers = [moved(other.url)]
    visit = desk.visit()
    other.stop()
    assert ("HTTP 307" in visit, len(other.requests), len(front.asked)) == (True, 1, 1)


@pytest.mark.parametrize(
    ("body", "media_type"),
    [({"spec": {}}, "strategic-merge-patch+json"), ({"kind": "ConfigMap"}, "apply-patch+yaml")],
)
def test_a_patch_is_sent_as_its_kind_of_patch(desk, front, body, media_type):
    with api.Api(desk.settings()) as cluster:
        cluster.request_once("PATCH", "/object", body)
    assert (front.asked[0].headers["content-type"], front.asked[0].json()) == (f"application/{media_type}", body)


def test_a_write_impersonates_every_group(desk):
    desk.save("config", config(TOKEN | {"as": "jo", "as-groups": ["ops", "dev"]}))
    with api.Api(desk.settings()) as cluster:
        cluster.request_once("PUT", "/version")
    assert desk.visited() == f"{AT_A} group=ops,dev user=jo"


@pytest.mark.parametrize("cluster", [at("$a"), {"server": "$plain"}], ids=["its own authority", "plain HTTP"])
def test_the_systems_authorities_are_loaded_only_where_they_are_needed(desk, monkeypatch, cluster):
    monkeypatch.delattr(ssl.SSLContext, "load_default_certs")
    desk.save("config", config(cluster=cluster))
    assert desk.visit() in (AT_A, "plain")


@pytest.fixture
def strict_by_default(monkeypatch):
    """As from Python 3.13 on."""
    create = urllib3.connection.create_urllib3_context

    def strict(**options):
        context = create(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(urllib3.connection, "create_urllib3_context", strict)


@pytest.mark.usefixtures("strict_by_default")
def test_an_authority_with_no_key_usage_serves_for_both_sides_and_chain_and_name_are_still_checked(desk):
    def ask_the_firewall(url, authority):
        access = Access(desk.fill(url), "key", "secret", desk.fill(authority))
        with closing(Client(access, Deadline(180))) as client:
            return client.call("core/firmware/status")

    desk.save("config", config())
    assert desk.visit() == AT_A
    assert ask_the_firewall("$a", "$ca_file")
    for url, authority, why in (("$a", "$stranger_file", "certificate"), ("$named", "$ca_file", "IP address mismatch")):
        with pytest.raises(PassError, match=f"is not trusted: .*{why}"):
            ask_the_firewall(url, authority)


@pytest.mark.parametrize(
    ("host", "no_proxy", "is_direct"),
    [
        ("localhost", "", True),
        ("[::1]", "", True),
        ("api.example.org", "example.org", True),
        ("example.org", " EXAMPLE.org ,", True),
        ("badexample.org", "example.org", False),
        ("example.org", ".example.org", False),
        ("example.org", "*.example.org", False),
        ("api.example.org", "*.example.org", True),
        ("example.org", "example.org:443", True),
        ("example.org:6443", "example.org:443", False),
        ("example.org", "a,*", True),
        ("[2001:db8::1]:6443", "192.0.2.0/24,2001:db8::/32", True),
        ("[2001:db8::1]:6443", "[2001:db8::1]:6443", True),
        ("[2001:db8::1]", "2001:db8:0::1", True),
        ("192.0.2.1", "2.1,junk/x,:443", False),
    ],
)
def test_no_proxy_is_read_as_go_reads_it(desk, host, no_proxy, is_direct):
    desk.export(HTTPS_PROXY="$proxy", NO_PROXY=no_proxy)
    assert session.proxy_from_environment(f"https://{host}") == ("" if is_direct else desk.fill("$proxy"))


def test_a_socks_proxy_says_what_it_needs(desk, monkeypatch):
    monkeypatch.setattr(session, "find_spec", lambda _: None)
    desk.save("config", config(cluster=at("$a", proxy_url="socks5://127.0.0.1:$proxy_port")))
    assert "needs the Python package PySocks" in desk.visit()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has the option.")
def test_in_a_pod_the_kernel_gives_up_on_a_server_that_acknowledges_nothing(desk):
    """A listener with a full queue drops each further SYN, as a dead node does."""
    with socket.create_server(("127.0.0.1", 0), backlog=0) as dead, socket.create_connection(dead.getsockname()):
        desk.save("config", config(cluster={"server": f"http://127.0.0.1:{dead.getsockname()[1]}"}))
        desk.export(KUBERNETES_SERVICE_HOST="127.0.0.1")
        with api.Api(desk.settings()) as cluster, pytest.raises(PassError, match=os.strerror(errno.ETIMEDOUT)):
            cluster.request_once("GET", "/version")
