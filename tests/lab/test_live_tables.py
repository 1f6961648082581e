"""Edits of pf's tables through `alias_util`, and what undoes them."""

import pytest
from lab.client import ALIAS, NAT, MemoryClient, alias, refused_fields

from opnsense_lab.simulator import FOUR_PRIVILEGES, PF_TABLES

UTIL = "firewall/alias_util"
ONE, TWO, THREE = "192.0.2.11", "192.0.2.12", "192.0.2.13"
SAVED = [ONE, TWO]


def with_aliases(release="26.7.2"):
    api = MemoryClient(release)
    api.firewall.clock = lambda: 0
    for kind in ("host", "network"):
        api.admin.add_alias(f"{kind}s", SAVED, type=kind)
        api.admin.add_alias(f"{kind}_group", f"{kind}s", type="networkgroup")
    api.admin.add_alias("outside", "", type="external")
    return api


def listed(api, name):
    return [row["ip"] for row in api.post(f"{UTIL}/list/{name}")["rows"]]


def cron_after(seconds):
    def run(api):
        api.firewall.clock = lambda: seconds
        api.firewall.run_cron()

    return run


@pytest.mark.parametrize(("name", "saves"), [("hosts", 2), ("networks", 2), ("network_group", 0), ("outside", 0)])
def test_an_edit_is_live_without_a_reload_and_saved_only_for_hosts_and_networks(name, saves):
    api, seen = with_aliases(), []
    api.firewall.on_apply = lambda: seen.append(THREE in listed(api, name))
    assert api.post(f"{UTIL}/add/{name}", address=THREE) == {"status": "done"}
    assert api.post(f"{UTIL}/delete/{name}", address=THREE) == {"status": "done"}
    assert (seen, api.firewall.saves, api.firewall.reloads) == ([True, False], saves, 0)


@pytest.mark.parametrize(
    ("release", "event", "outside", "host_group", "network_group"),
    [
        ("26.1.11", lambda api: api.post(f"{NAT}/apply"), [THREE], [ONE], [ONE]),
        ("26.1.10", lambda api: api.post(f"{NAT}/apply"), [THREE], SAVED, SAVED),
        ("26.7.2", cron_after(60), [THREE], [ONE], [ONE]),
        ("26.7.2", cron_after(301), [THREE], SAVED, [ONE]),
        ("26.7.2", lambda api: api.post(f"{ALIAS}/reconfigure"), [THREE], SAVED, SAVED),
        ("26.7.2", lambda api: api.firewall.run_full_refresh(), [THREE], SAVED, SAVED),
        ("26.7.2", lambda api: api.firewall.reboot(), [], SAVED, SAVED),
        ("26.7.2", lambda api: api.firewall.fail_over(), [], SAVED, SAVED),
    ],
)
def test_what_becomes_of_an_edit(release, event, outside, host_group, network_group):
    api = with_aliases(release)
    api.post(f"{UTIL}/add/outside", address=THREE)
    api.post(f"{UTIL}/delete/host_group", address=TWO)
    api.post(f"{UTIL}/delete/network_group", address=TWO)
    event(api)
    tables = [listed(api, name) for name in ("outside", "host_group", "network_group")]
    assert tables == [outside, host_group, network_group]


def test_a_full_refresh_overlooks_an_edit_that_keeps_the_size_until_the_saved_list_changes():
    api = with_aliases()
    api.post(f"{UTIL}/add/network_group", address=THREE)
    api.post(f"{UTIL}/delete/network_group", address=TWO)
    api.post(f"{ALIAS}/reconfigure")
    assert listed(api, "network_group") == [ONE, THREE]
    uuid = next(uuid for uuid, row in api.firewall.saved.aliases.items() if row["name"] == "networks")
    api.set_aliases({uuid: {"content": f"{TWO}\n{THREE}"}})
    api.post(f"{ALIAS}/reconfigure")
    assert listed(api, "network_group") == [TWO, THREE]


def test_cron_refills_an_emptied_table_and_the_search_hides_that_it_was_empty():
    api = with_aliases()
    assert api.post(f"{UTIL}/flush/network_group") == {"status": "done"}
    (row,) = api.post(f"{ALIAS}/search_item", searchPhrase="network_group")["rows"]
    assert (listed(api, "network_group"), row["current_items"]) == ([], "2")
    api.firewall.run_cron()
    assert listed(api, "network_group") == SAVED


def test_a_backup_that_was_never_synced_takes_over_with_its_own_list():
    api = with_aliases()
    backup = api.firewall.saved.copy()
    api.post(f"{UTIL}/add/networks", address=THREE)
    api.firewall.run_cron()
    assert listed(api, "network_group") == [*SAVED, THREE]
    api.firewall.fail_over(backup)
    assert listed(api, "network_group") == SAVED


def test_only_the_spelling_that_pf_lists_is_deleted():
    api = with_aliases()
    api.post(f"{UTIL}/add/network_group", address="2001:db8:0::1/128")
    for address in (f"{TWO}/32", "2001:db8:0::1"):
        assert api.post(f"{UTIL}/delete/network_group", address=address) == {"status": "done"}
    assert listed(api, "network_group") == [*SAVED, "2001:db8::1"]


def test_odd_requests():
    api = with_aliases()
    assert api.post(f"{UTIL}/add/outside", address=f"!{ONE}") == {"status": "not_an_address"}
    assert api.post(f"{UTIL}/add/unknown", address=ONE)["status"] == "failed"
    assert api.post(f"{UTIL}/delete/unknown", address=ONE) == {"status": "done"}
    assert listed(api, "unknown") == []
    for address in SAVED:
        api.post(f"{UTIL}/add/hosts", address=address)
    assert next(iter(api.firewall.saved.aliases.values()))["content"].split() == [ONE, TWO, ONE]


def test_a_group_cannot_be_saved_together_with_its_member():
    api = MemoryClient()
    member, group = alias(type="network"), alias(name="all_of_them", type="networkgroup", content="backends")
    assert refused_fields(api.set_aliases({"a": member, "b": group})) == {"content"}
    assert [api.set_aliases({"new": row})["result"] for row in (member, group)] == ["saved", "saved"]


@pytest.mark.parametrize(("release", "read_only_status"), [("26.1.11", 200), ("26.7.2", 500)])
def test_who_may_edit(release, read_only_status):
    api = with_aliases(release)
    api.grant_only(*FOUR_PRIVILEGES)
    assert api.send(f"{UTIL}/list/hosts", {}).status == 403
    api.grant_only(PF_TABLES, read_only=True)
    assert api.send(f"{UTIL}/delete/network_group", {"address": ONE}).status == read_only_status
