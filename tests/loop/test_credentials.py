"""The firewall's key: where the loop gets it, and where it must never show."""

import os
from base64 import b64encode
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psutil
import pytest

from opnsense_lab.manifests import service
from support.loop import Replica, credentials, holding, is_save, secret
from support.scene import NO_KEY_FILE, key_of


def places_that_show(user, loop):
    places = {"the log": loop.output().encode()}
    for process in (psutil.Process(loop.process.pid), *loop.children()):
        with suppress(psutil.NoSuchProcess):
            places[f"the command line of {process.pid}"] = " ".join(process.cmdline()).encode()
    # The next pass is being primed, so files come and go.
    for path in (Path(folder, name) for folder, _, names in os.walk(loop.temporary) for name in names):
        with suppress(FileNotFoundError):
            places[str(path)] = path.read_bytes() if path.is_file() else b""
    return [place for place, text in places.items() if user.key.encode() in text or user.secret.encode() in text]


@pytest.mark.parametrize("given_by", ["environment", "config"])
def test_the_key_shows_nowhere_while_the_firewall_is_written(lab, given_by):
    variables = {f"api_{name}": value for name, value in credentials(lab.user).items()}
    given = {"env": NO_KEY_FILE | key_of(lab.user)} if given_by == "environment" else {"env": NO_KEY_FILE, **variables}
    lab.create(service("web"))
    with Replica(lab, **given) as loop:
        with holding(lab.firewall, is_save) as saving:
            loop.wait_until(saving.is_set)
            assert list(loop.temporary.iterdir()), "the pass keeps its files elsewhere, so this test sees none"
            assert places_that_show(lab.user, loop) == []
        loop.wait_until(lambda: loop.said("The pass completed"))
        assert places_that_show(lab.user, loop) == []


def test_it_waits_for_a_missing_secret_and_picks_up_a_rotated_one(lab):
    lab.create(service("web"))
    with Replica(lab, env=NO_KEY_FILE, secret_name="opnsense", secret_namespace="kube-system") as loop:
        loop.wait_until(lambda: loop.said("The Secret kube-system/opnsense does not exist", "error"))
        assert loop.probe("/healthz") == loop.probe("/readyz") == 200

        with holding(lab.firewall, is_save) as saving:
            [stored] = lab.create(secret(lab.user))
            loop.wait_until(saving.is_set)
            assert places_that_show(lab.user, loop) == []
        loop.wait_until(lambda: lab.addresses()["web"])
        passes = loop.settle()

        lab.create(secret(lab.user, name="unrelated"))
        lab.cluster.patch(lab.cluster.path(stored), {"metadata": {"labels": {"team": "network"}}})
        lab.create(service("between"))
        loop.wait_until(lambda: lab.addresses()["between"])
        loop.settle()

        successor, used = lab.firewall.add_user(), set()
        lab.firewall.intercept = lambda request, proceed: used.add(request.headers["authorization"]) or proceed()
        lab.cluster.patch(lab.cluster.path(stored), {"stringData": credentials(successor)})
        loop.wait_until(lambda: used)
        loop.settle()
        assert loop.causes()[passes:] == [
            "Service default/between was added",
            "Secret kube-system/opnsense was modified",
        ]
        assert used == {"Basic " + b64encode(f"{successor.key}:{successor.secret}".encode()).decode()}
        assert places_that_show(lab.user, loop) == places_that_show(successor, loop) == []
        lists = [path for _, path in lab.relay.requests if "/secrets?" in path]
        assert {parse_qs(urlsplit(path).query)["fieldSelector"][0] for path in lists} == {"metadata.name=opnsense"}
