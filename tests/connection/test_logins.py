"""A credential is fetched when it is needed, and no more often."""

import json
import logging
import os
import stat
import time
from datetime import UTC, datetime

import pytest
from connection.kubeconfigs import AT_A, V1, at, config, oidc, plugin
from connection.servers import RENEWED, id_token

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError, concurrently
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.connection import login
from opnsense_lab.server import Response, Server


def test_a_login_command_runs_once_for_all_connections_until_its_token_expires(desk, monkeypatch):
    expiry = time.time() + 3600
    desk.save("config", config(plugin("until", datetime.fromtimestamp(expiry, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"))))
    with Api(desk.settings()) as one, Api(desk.settings()) as other:
        concurrently(lambda api: api.request("GET", "/version"), [one, other] * 4)
        assert (desk.visit(), desk.logins()) == (AT_A, 1)
        [kept] = (desk.folder / "logins").iterdir()
        assert [stat.S_IMODE(each.stat().st_mode) for each in (kept, kept.parent)] == [0o600, 0o700]

        monkeypatch.setattr(time, "time", lambda: expiry)
        one.request("GET", "/version")
    assert desk.logins() == 2


def test_plays_with_different_environments_share_no_login(desk):
    desk.save("config", config(plugin()))
    (desk.folder / "logins").mkdir()
    visits = [desk.visit(play={"PROFILE": name}) for name in ("east", "west", "east")]
    assert (visits, desk.logins()) == (["a Bearer east", "a Bearer west", "a Bearer east"], 2)


def test_a_login_command_may_leave_a_child_that_holds_its_stderr(desk):
    os.mkfifo(pipe := desk.folder / "pipe")
    desk.save("config", config(plugin("tunnel", str(pipe))))
    visit = desk.visit()
    pipe.write_text("")  # The child has waited for this, and now ends.
    assert visit == AT_A


def test_a_login_command_that_never_ends_is_stopped(desk, monkeypatch):
    monkeypatch.setattr(login, "_LONGEST_SECONDS", 1)
    desk.save("config", config(plugin("600", command="sleep")))
    assert "had not ended after 1 s" in desk.visit()


def test_a_login_commands_prompt_is_logged_while_it_waits(desk, caplog):
    os.mkfifo(pipe := desk.folder / "pipe")
    desk.save("config", config(plugin("-c", "echo Enter WXYZ >&2; cat pipe", command="sh")))
    answer = {"apiVersion": V1, "status": {"token": "s3cret"}}
    user = logging.Handler()
    user.emit = lambda _: pipe.write_text(json.dumps(answer))
    logging.getLogger(login.__name__).addHandler(user)
    visit = desk.visit()
    logging.getLogger(login.__name__).removeHandler(user)
    assert (visit, caplog.messages) == (AT_A, ['Waiting for the login command "sh" of the user "x": Enter WXYZ'])


def test_a_client_certificate_that_is_renewed_on_disk_is_used_at_once(desk, site):
    desk.save("config", config({"client-certificate": "me.crt", "client-key": "me.key"}))

    def renew(name):
        for file in site.authority.issue(name):
            desk.save(f"me{file.suffix}", file.read_text())

    renew("old")
    with Api(desk.settings()) as api:
        api.request("GET", "/version")
        renew("new")
        api.request("GET", "/version")
    assert desk.visited() == "a CN=old > a CN=new"


@pytest.fixture
def guarded(desk, site):
    """A server that takes the token in the file `accepted`."""

    def answer(request):
        is_good = request.headers["authorization"] == f"Bearer {(desk.folder / 'accepted').read_text()}"
        return Response(200 if is_good else 401, {})

    server = Server(answer, 0, site.authority.server_context("guarded"))
    server.start()
    yield at(server.url)
    server.stop()


@pytest.mark.parametrize("user", [plugin("file", "token"), {"tokenFile": "token"}], ids=["exec", "tokenFile"])
def test_a_token_that_was_replaced_costs_no_request(desk, guarded, user):
    desk.save("config", config(user, guarded))
    desk.save("token", "first")
    with Api(desk.settings()) as api:
        for token in ("first", "second"):
            desk.save("token", token)
            desk.save("accepted", token)
            assert api.request("GET", "/version") == {}

        desk.save("accepted", "none")
        with pytest.raises(ApiError, match="HTTP 401"):
            api.request("GET", "/version")


def test_a_renewed_oidc_token_is_saved_with_its_refresh_token(desk):
    path = desk.save("config", config(oidc(id_token("jo", 1))))
    assert desk.visit() == desk.visit() == f"a Bearer {RENEWED}"
    assert path.read_text() == desk.fill(config(oidc(RENEWED, "second-s3cret")))
