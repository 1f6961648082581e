"""Probes, against servers on loopback."""

import errno
import socket
import threading
from contextlib import closing, suppress
from ipaddress import ip_address
from itertools import count

import pytest

from opnsense_lab.health_ports import UNAVAILABLE, HealthPorts
from opnsense_lb.loop.nodes import probes
from opnsense_lb.loop.nodes.probes import Prober


@pytest.fixture(autouse=True)
def _short_rounds(monkeypatch):
    monkeypatch.setattr(probes, "ROUND_SECONDS", 0.01)


@pytest.fixture
def ports():
    with HealthPorts(5) as started:
        yield started


def other_answers(port, addresses, expected):
    """Ask until each node has given the expected answer, since a busy machine may add a silence. Return the others."""
    targets, others = {each: ip_address(each) for each in addresses}, set()
    with closing(Prober(port)) as prober:
        for _ in range(3000):
            for address, answer in prober.round(targets).items():
                targets.pop(address) if answer == expected else others.add(answer)
            if not targets:
                return others - {"silent"}
    pytest.fail(f"{list(targets)} never counted as {expected}")


def test_any_answer_but_503_is_a_sign_of_life_and_no_redirect_or_proxy_is_followed(ports, monkeypatch):
    *asked, elsewhere = ports.addresses
    url = f"http://{elsewhere}:{ports.port}"
    monkeypatch.setenv("http_proxy", url)
    redirect = f"HTTP/1.1 302 Found\r\nLocation: {url}\r\n\r\n".encode()
    ports.answers |= dict(zip(asked[1:], (redirect, b"", b"\xff" * 503), strict=True))
    assert other_answers(ports.port, asked[:1], "ok") == other_answers(ports.port, asked[1:], "alive") == set()
    assert ports.requests[asked[0]].startswith(b"GET /healthz HTTP/1.1\r\n")
    assert elsewhere not in ports.requests


def test_503_is_told_apart(ports):
    ports.answers[ports.addresses[0]] = UNAVAILABLE
    assert other_answers(ports.port, ports.addresses[:1], "unavailable") == set()


def test_a_refusal_is_a_sign_of_life():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        assert other_answers(unheard.getsockname()[1], ["127.0.0.1"], "alive") == set()


def test_a_cut_link_and_a_server_that_hangs_are_silent(ports):
    cut, hung = ports.addresses[:2]
    ports.cut(cut)
    ports.answers[hung] = None
    assert other_answers(ports.port, [cut, hung], "silent") == set()


def test_an_endless_answer_is_hung_up_on():
    def flood():
        with listener.accept()[0] as connection, suppress(OSError):
            while True:
                connection.sendall(b"HTTP/1.1 200 OK" * 1000)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = threading.Thread(target=flood, daemon=True)
        server.start()
        # On this clock every round is late, so only the answer can end the probe.
        with closing(Prober(listener.getsockname()[1], count().__next__)) as prober:
            rounds = iter(lambda: prober.round({"a": ip_address("127.0.0.1")}), None)
            assert next(filter(None, rounds)) == {"a": "ok"}
            server.join()


def test_a_prober_that_is_starved_counts_no_silence(ports):
    now, step = 0, 0.02

    def clock():
        nonlocal now
        return (now := now + step)

    ports.cut(ports.addresses[0])
    targets = {"a": ip_address(ports.addresses[0])}
    with closing(Prober(ports.port, clock)) as prober:
        assert [prober.round(targets) for _ in range(10)] == [{}] * 10
        step = 0.002
        assert prober.round(targets) == {"a": "silent"}


def test_a_prober_that_has_no_files_left_blames_no_node(ports, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(socket, "socket", refuse)
    with closing(Prober(ports.port)) as prober:
        assert prober.round({"a": ip_address(ports.addresses[0])}) == {}


def test_more_nodes_than_may_be_asked_at_once_take_turns(ports, monkeypatch):
    monkeypatch.setattr(probes, "MOST_AT_ONCE", 2)
    for address in ports.addresses:
        ports.cut(address)
    with closing(Prober(ports.port, count(step=0.002).__next__)) as prober:
        rounds = [prober.round({each: ip_address(each) for each in ports.addresses}) for _ in range(3)]
    assert [len(each) for each in rounds] == [2, 2, 2]
    assert set().union(*rounds) == set(ports.addresses)
