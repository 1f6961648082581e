"""What the log and the metrics make of a pass."""

import json
import logging

import pytest

from opnsense_lb.collection import Failure, Summary, from_plain, to_plain
from opnsense_lb.loop.journal import Journal
from opnsense_lb.loop.logs import JsonLines, TextLines, explain
from opnsense_lb.loop.metrics import Metrics

FORGERY = "100%s\n2030-01-01T00:00:00.000Z info    forged\r\x1b[2J\u2028\x85"
POOL_FULL = {"service": "default/web", "reason": "PoolFull", "message": "No address is free."}
DOWN = Failure("outage", "The firewall is down.")


def summary(**plain):
    return from_plain(Summary, plain)


@pytest.fixture
def logged(caplog):
    caplog.set_level(logging.INFO)
    journal = Journal()

    def after(passed, failure=None):
        caplog.clear()
        journal.record(passed, failure, seconds=1)
        return caplog.messages

    return after


def test_a_standing_problem_is_logged_once_and_again_only_if_it_returns(logged):
    full = summary(problems=[POOL_FULL])
    assert logged(full) == ["default/web: PoolFull: No address is free."]
    assert logged(full) == logged(summary()) == []
    assert logged(full) == ["default/web: PoolFull: No address is free."]


def test_an_outage_is_one_line_and_its_end_another(logged):
    told = [{"service": name, "reason": "FirewallUnavailable", "message": DOWN.message} for name in ("a", "b")]
    outage = summary(problems=told, failure=to_plain(DOWN))
    logged(summary(problems=[POOL_FULL]))
    assert logged(outage, DOWN) == ["The pass failed. The firewall is down."]
    assert logged(outage, DOWN) == []
    assert logged(summary(problems=[POOL_FULL])) == ["Passes succeed again."]


def test_text_from_the_cluster_forges_no_line_in_either_format(logged, caplog):
    logged(summary(changes=[{"action": "create", "kind": "rule", "name": "web", "reason": FORGERY}]))
    [record] = caplog.records
    text, as_json = TextLines().format(record), JsonLines().format(record)
    assert text.isprintable()
    assert as_json.isprintable()
    assert " info    create rule web: 100%s\\n2030" in text
    assert json.loads(as_json).items() >= {"level": "info", "action": "create", "reason": FORGERY}.items()


@pytest.mark.parametrize("lines", [TextLines, JsonLines])
def test_text_that_has_no_encoding_is_escaped(lines):
    assert "web\\ud800" in lines().format(logging.makeLogRecord({"msg": "web\ud800", "levelname": "INFO"}))


def test_an_unforeseen_error_is_located_and_not_quoted():
    with pytest.raises(ValueError, match="hunter2") as raised:
        int("hunter2")
    assert explain(raised.value).startswith(f"Unexpected ValueError at {__file__}:")
    assert "hunter2" not in explain(raised.value)


def test_counts_outlast_a_blind_pass_and_go_with_their_pool_or_the_lead():
    metrics = Metrics()
    value, states = metrics.registry.get_sample_value, {"served": 2, "pending": 0, "leaving": 0}
    metrics.record(summary(states=states, pools=[{"name": "old", "size": 4, "used": 2}]), None, 1)
    metrics.record(summary(states=states, pools=[{"name": "new", "size": 2**64, "used": 2}]), None, 1)
    succeeded_at = value("opnsense_lb_last_success_timestamp_seconds")
    metrics.record(summary(states=dict.fromkeys(states, 0)), Failure("cluster", "No answer."), 1)
    assert value("opnsense_lb_services", {"state": "served"}) == 2
    assert [value("opnsense_lb_pool_size", {"pool": name}) for name in ("old", "new")] == [None, 2**64]
    assert value("opnsense_lb_last_success_timestamp_seconds") == succeeded_at

    metrics.set_leader(False)
    assert value("opnsense_lb_services", {"state": "served"}) is None


def test_a_degraded_service_has_a_series_until_a_pass_finds_it_well():
    metrics, labels = Metrics(), {"service_namespace": "shop", "service_name": "web", "reason": "NoBackends"}
    seen = []
    for passed, failure in (
        (summary(degraded={"shop/web": ["NoBackends"]}), None),
        (summary(), DOWN),
        (summary(), None),
    ):
        metrics.record(passed, failure, 1)
        seen.append(metrics.registry.get_sample_value("opnsense_lb_service_degraded", labels))
    assert seen == [1, 1, None]
