"""pf's tables lag behind the saved aliases, and the alias search shows only part of that."""

import pytest
from lab.client import ALIAS, NAT, MemoryClient, alias, only

NOON = 1_800_014_400
RECONFIGURE = f"{ALIAS}/reconfigure"


@pytest.fixture
def api(request):
    client = MemoryClient(getattr(request, "param", "26.7.2"))
    client.firewall.clock = lambda: NOON
    return client


def shown(api, name="backends"):
    row = next(row for row in api.get(f"{ALIAS}/search_item")["rows"] if row["name"] == name)
    return row["current_items"], row["last_updated"]


def test_an_alias_that_no_rule_uses_gets_a_table_at_the_reload_and_members_at_the_refresh(api):
    api.set_aliases({"new": alias()})
    assert shown(api) == ("", "")
    api.post(f"{NAT}/apply")
    assert shown(api) == ("0", "")
    api.post(RECONFIGURE)
    assert shown(api) == ("1", "2027-01-15T12:00:00")


def test_a_port_alias_has_no_table(api):
    api.set_aliases({"new": alias(type="port", content="80")})
    api.post(RECONFIGURE)
    assert shown(api) == ("", "")


@pytest.mark.parametrize(
    ("fields", "count"),
    [
        ({"content": "192.0.2.1\n192.0.2.1"}, "1"),
        ({"content": "2001:db8::a\n2001:db8::A"}, "2"),
        ({"content": "192.0.2.1-192.0.2.7"}, "3"),
        ({"content": "192.0.2.0/24\n192.0.2.0/25", "type": "network"}, "2"),
        ({"content": "inner\n192.0.2.1\n192.0.2.3"}, "3"),
        ({"content": ""}, "0"),
        ({"enabled": "0"}, "0"),
    ],
)
def test_members_are_counted_as_text(api, fields, count):
    api.admin.add_alias("inner", ["192.0.2.1", "192.0.2.2"])
    api.set_aliases({"new": alias(**fields)})
    api.post(RECONFIGURE)
    assert shown(api) == (count, "2027-01-15T12:00:00")


def test_the_time_moves_only_with_the_members(api):
    uuid = api.admin.add_alias("backends", ["192.0.2.1", "192.0.2.2"])
    api.firewall.clock = lambda: NOON + 60.25
    api.set_aliases({uuid: {"content": "192.0.2.2\n192.0.2.1", "description": "reordered"}})
    api.post(RECONFIGURE)
    assert shown(api) == ("2", "2027-01-15T12:00:00")
    api.set_aliases({uuid: {"content": "192.0.2.2\n192.0.2.3"}})
    api.post(RECONFIGURE)
    assert shown(api) == ("2", "2027-01-15T12:01:00.250000")


def test_each_change_has_another_time_even_if_the_clock_stands_still(api):
    uuid, times = api.admin.add_alias("backends", "192.0.2.1"), set()
    for number in (2, 3, 4):
        api.set_aliases({uuid: {"content": f"192.0.2.{number}"}})
        api.post(RECONFIGURE)
        times.add(shown(api))
    assert len(times) == 3


def test_a_skipped_refresh_answers_ok_and_cron_makes_up_for_it(api):
    uuid = api.admin.add_alias("backends", "192.0.2.1")
    before = shown(api)
    api.set_aliases({uuid: {"content": "192.0.2.2"}, "new": alias(name="fresh")})
    api.firewall.faults.skipped_refreshes = 1
    assert api.post(RECONFIGURE) == {"status": "ok"}
    assert (shown(api), shown(api, "fresh")) == (before, ("0", ""))
    assert only(api.firewall.applied.aliases)["content"] == "192.0.2.1"
    api.firewall.run_cron()
    assert api.firewall.applied == api.firewall.saved
    assert api.firewall.steps == ["filter", "definitions", "tables skipped", "tables"]


def test_cron_does_not_load_what_was_only_saved(api):
    api.set_aliases({"new": alias()})
    api.post(f"{NAT}/apply")
    api.firewall.run_cron()
    assert api.firewall.applied.aliases == {}


def test_an_alias_made_again_before_a_refresh_shows_the_old_table(api):
    uuid = api.admin.add_alias("backends", "192.0.2.1")
    api.post(f"{ALIAS}/del_item/{uuid}")
    api.set_aliases({"new": alias()})
    assert shown(api) == ("1", "2027-01-15T12:00:00")
    api.post(f"{ALIAS}/del_item/{next(iter(api.firewall.saved.aliases))}")
    api.post(RECONFIGURE)
    api.set_aliases({"new": alias()})
    assert shown(api) == ("", "")


@pytest.mark.parametrize(
    ("api", "endpoint", "steps"),
    [
        ("26.1.6", RECONFIGURE, ["definitions", "filter", "tables"]),
        ("26.1.10", RECONFIGURE, ["definitions", "filter", "tables"]),
        ("26.1.11", RECONFIGURE, ["filter", "definitions", "tables"]),
        ("26.7.2", RECONFIGURE, ["filter", "definitions", "tables"]),
        ("26.1.10", f"{NAT}/apply", ["filter", "definitions", "tables"]),
        ("26.1.11", f"{NAT}/apply", ["filter"]),
    ],
    indirect=["api"],
)
def test_the_filter_is_reloaded_before_the_tables_change(api, endpoint, steps):
    api.set_aliases({"new": alias()})
    api.post(endpoint)
    assert api.firewall.steps == steps
    api.post(RECONFIGURE)
    api.post(RECONFIGURE)
    assert api.firewall.steps[-1] == "tables unchanged"


@pytest.mark.parametrize(("api", "more"), [("26.1.6", {}), ("26.7.2", {"errorLevel": "error"})], indirect=["api"])
def test_an_alias_that_cannot_load_fails_each_apply_after_all_else_is_loaded(api, more):
    api.admin.add_unloadable_alias("Countries")
    api.set_aliases({"new": alias()})
    announced = []
    api.firewall.on_apply = lambda: announced.extend(each["name"] for each in api.firewall.applied.aliases.values())
    message = "Error loading alias [Countries]: Cannot allocate memory. {current_size: 0, new_size: 1}"
    for _ in range(2):
        answer = api.send(RECONFIGURE, {})
        assert (answer.status, answer.json()) == (500, {"errorMessage": message, "errorTitle": "Alias", **more})
    assert api.post(f"{NAT}/apply") == {"status": "OK\n\n"}
    assert announced == ["backends"] * 4  # the second alias apply tells of its load of the rules too


def test_the_search_hides_that_pf_refused_a_table(api):
    uuid = api.admin.add_alias("backends", "192.0.2.1")
    api.firewall.faults.unloadable_aliases.add("backends")
    api.set_aliases({uuid: {"content": "192.0.2.2\n192.0.2.3"}})
    assert api.send(RECONFIGURE, {}).status == 500
    assert (shown(api)[0], only(api.firewall.applied.aliases)["content"]) == ("2", "192.0.2.1")
