"""A credential is fetched when it is needed, and no more often."""

import stat
import time
from datetime import UTC, datetime

import pytest
from connection.kubeconfigs import AT_A, at, config, oidc, plugin
from connection.servers import RENEWED, id_token

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError, concurrently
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
