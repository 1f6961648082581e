"""However the firewall answers a read that only an optional feature needs, only that feature fails."""

from itertools import product

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from support.pf import asked, grant, reasons
from support.scene import on

REASON_BY_READ = {
    "source_nat/search_rule": "HairpinFailed",
    "source_nat/get": "HairpinFailed",
    "search_host_override": "HostnameRefused",
    "listlocaldata": "HostnameRefused",
    "unbound/service/status": "HostnameRefused",
    "alias_util/list": "LiveTablesUnavailable",
    "pf_statistics/rules": "VerifyUnavailable",
    "query_states": "StatesLeft",
}
FAILURES = {
    "titled": Response(500, {"errorTitle": "Oops", "errorMessage": "configd is away"}),
    "forbidden": Response(403, {"status": 403}),
    "untitled": Response(500, {"errorMessage": "Unexpected error"}),
    "missing": Response(404, {"errorMessage": "Endpoint not found"}),
    "no mapping": Response(200, []),
    "cut off": None,
}


@pytest.fixture
def world(world):
    """The next pass makes each of those reads, serves `new`, and has states of `old` to clear."""
    world.create(service("old"))
    grant(world)
    world.reconcile(live_tables=True, clear_states=True, verify=True)
    world.use_the_lan()
    world.admin.add_host_override("mine.home.example", "192.0.2.99")
    world.set_ports("old", 443)
    world.create(service("new", annotations={"opnsense.org/hostnames": "new.home.example"}))
    world.reset_counters()
    return world


def assert_served(world, read):
    assert asked(world, read)
    assert (world.summary.failure, world.addresses()["new"]) == (None, ["203.0.113.11"])


@pytest.mark.parametrize(
    ("read", "failure"),
    [*product(REASON_BY_READ, ["titled", "forbidden"]), *product(["listlocaldata"], list(FAILURES)[2:])],
)
def test_a_failed_read_is_a_warning_and_only_a_missing_privilege_fails_the_pass(world, read, failure):
    world.firewall.intercept = on(read, lambda *_: FAILURES[failure])
    world.attempt()
    assert REASON_BY_READ[read] in reasons(world)
    if failure == "forbidden" and REASON_BY_READ[read] != "HostnameRefused":
        assert "is true, but the key lacks the privilege" in world.summary.failure.message
        assert world.addresses()["new"] == ["203.0.113.11"]
    else:
        assert_served(world, read)


def spoiled(answer, depth, junk):
    """With `junk` in place of everything that lies this deep."""
    if not depth:
        return junk
    if isinstance(answer, dict):
        return {key: spoiled(value, depth - 1, junk) for key, value in answer.items()}
    return [spoiled(value, depth - 1, junk) for value in answer] if isinstance(answer, list) else answer


@pytest.mark.parametrize(("depth", "junk"), [(2, 7), (3, ["junk"])], ids=str)
@pytest.mark.parametrize("read", REASON_BY_READ)
def test_an_answer_of_another_shape_fails_no_pass(world, read, depth, junk):
    world.firewall.intercept = on(read, lambda _, proceed: Response(200, spoiled(proceed().body, depth, junk)))
    world.attempt()
    assert_served(world, read)


def test_a_forward_that_pf_lacks_is_reported_even_if_the_firewalls_own_error_cannot_be_read(world):
    world.firewall.faults.failed_loads = float("inf")
    world.firewall.intercept = on("core/system/status", lambda *_: FAILURES["titled"])
    world.attempt()
    assert asked(world, "core/system/status")
    assert (world.summary.failure, "ForwardNotLoaded" in reasons(world)) == (None, True)


@pytest.mark.parametrize("failure", FAILURES)
def test_explain_and_the_doctor_go_on_without_the_sizes_of_the_tables(world, failure):
    world.create(service("web"))
    world.settle()
    explained, examined = world.explain("web"), world.findings()
    world.firewall.intercept = on("get_table_size", lambda *_: FAILURES[failure])
    assert world.explain("web") == explained
    assert set(examined) < set(world.findings())
