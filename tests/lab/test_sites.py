"""Networks other than the plain one: routes, groups, prefixes, proxy ARP and an HA pair."""

import pytest
from lab.client import ADDRESS, ALIAS, NAT, VIPS, MemoryClient, alias, refused_fields, rule, vip

from opnsense_lab import Lab
from opnsense_lab.layout import SITES
from opnsense_lab.simulator import FOUR_PRIVILEGES, GATEWAYS

CLIENT = "198.18.0.9"


@pytest.fixture
def api():
    return MemoryClient()


def overview(api):
    return {row["identifier"]: row for row in api.post("interfaces/overview/interfaces_info")["rows"]}


def test_the_next_hop_of_a_route_is_a_gateway_that_the_interface_has_not_chosen(api):
    api.admin.add_route("10.1.0.0/16", "192.0.2.8")
    api.admin.add_route("10.2.0.0/16", "192.0.2.9")
    wan, lan = overview(api)["wan"], overview(api)["lan"]
    assert (lan["gateways"], "gateway" in lan["config"], wan["config"]["gateway"]) == (["192.0.2.8"], False, "WAN_GW")
    assert set(lan["routes"]) == {"10.1.0.0/16", "10.2.0.0/16", "192.0.2.0/24", "2001:db8:2::/64"}
    assert "default" in wan["routes"]
    api.grant_only(GATEWAYS)
    rows = api.post("routing/settings/search_gateway")["rows"]
    assert [row["gateway"] for row in rows if row["interface"] == "lan"] == ["192.0.2.8", "192.0.2.9"]


def test_a_learnt_gateway_shows_only_in_the_link_type(api):
    api.admin.add_interface("opt2", "DSL", "198.18.1.2/32", gateways=["198.18.1.1"], link_type="pppoe")
    api.admin.set_link("opt2", False)
    row = overview(api)["opt2"]
    assert (row["link_type"], row["link_typev6"], row["status"]) == ("pppoe", "none", "no carrier")
    assert "gateway" not in row["config"]
    assert refused_fields(api.set_vips({"a": vip(interface="opt2", mode="proxyarp")})) == {"mode"}


def test_a_group_takes_rules_but_is_no_device(api):
    api.admin.add_group("wireguard")
    api.admin.add_group("enc0")
    assert overview(api).keys() == {"wan", "lan", "opt1", "lo0", "enc0", ""}
    assert api.get(f"{NAT}/get_rule")["rule"]["interface"].keys() == {"wan", "lan", "opt1", "wireguard", "enc0"}
    assert refused_fields(api.set_vips({"a": vip(interface="wireguard")})) == {"interface"}
    api.set_rules({"a": rule(interface="lan,wireguard")})
    api.post(f"{NAT}/apply")
    loaded = api.get("diagnostics/firewall/pf_statistics/rules")["rules"]["nat rules"]
    assert [text.split()[3] for text in loaded if ADDRESS in text] == ["vtnet1", "wireguard"]


def test_dynamic_hosts_follow_each_global_prefix_and_take_in_a_single_address(api):
    api.admin.add_alias("hosts", "::11", "dynipv6host", interface="lan")
    api.admin.change_prefix("lan", "2001:db8:7::1/64", keep_old=True)
    assert api.firewall.tables.live["hosts"] == {"2001:db8:2::11", "2001:db8:7::11"}
    api.admin.change_prefix("lan", "fd00::1/64")
    assert api.firewall.tables.live["hosts"] == set()
    api.admin.add_vip("2001:db8:2::80/128", "lan")
    assert api.admin.members_of("hosts") == {"2001:db8:2::80"}
    assert refused_fields(api.set_aliases({"a": alias(type="dynipv6host", content="::100/120")})) == {"content"}


@pytest.mark.parametrize(("address", "bits", "live"), [(ADDRESS, "24", "24"), ("2001:db8:1::40", "64", "128")])
def test_only_an_ipv4_address_takes_a_new_length_while_it_is_up(api, address, bits, live):
    api.set_vips({api.admin.add_vip(address): {"subnet_bits": bits}})
    api.post(f"{VIPS}/reconfigure")
    wan = overview(api)["wan"]
    assert {"ipaddr": f"{address}/{live}"} in wan["ipv4"] + wan["ipv6"]


def test_a_proxied_address_is_answered_for_but_is_not_the_interfaces(api):
    api.admin.add_rule(port=25)
    uuid = api.admin.add_vip(ADDRESS)
    assert api.firewall.trace("wan", CLIENT, ADDRESS, 25).forwarded_to
    api.set_vips({uuid: {"mode": "proxyarp"}})
    api.post(f"{VIPS}/reconfigure")
    assert api.firewall.answers_for(ADDRESS)
    assert not api.firewall.trace("wan", CLIENT, ADDRESS, 25).forwarded_to
    assert ADDRESS not in str(overview(api))


@pytest.mark.parametrize("is_ticked", [True, False])
def test_the_backup_gets_only_ticked_addresses_that_have_a_vhid(api, is_ticked):
    api.admin.add_vip("203.0.113.4/24", mode="carp", vhid=7)
    backup = api.admin.add_backup(["aliases", "nat", *["virtualip"] * is_ticked])
    api.set_vips({"a": vip(vhid="7"), "b": vip("203.0.113.41")})
    api.set_aliases({"a": alias()})
    api.set_rules({"a": rule(target="backends")})
    api.post("core/hasync_status/restart/pf")
    assert not backup.answers_for(ADDRESS)
    assert api.admin.fail_over() is backup
    assert (backup.answers_for(ADDRESS), backup.answers_for("203.0.113.41")) == (is_ticked, False)
    assert backup.trace("wan", CLIENT, ADDRESS, 25).forwarded_to == [("192.0.2.21", 25)]
    assert overview(api)["wan"]["carp"]["7"]["status"] == "BACKUP"
    assert api.get("core/hasync/get")["hasync"]["syncitems"]["virtualip"]["selected"] == is_ticked


def test_the_backup_drops_a_deleted_address_and_learns_names_at_unbounds_restart(api):
    SITES["pair"].wire(api.firewall)
    backup, uuid = api.firewall.peer, api.admin.add_vip("203.0.113.9", vhid=1)
    api.admin.add_host_override("web.home.example", "203.0.113.9")
    api.post("core/hasync_status/restart/pf")
    assert {("wan", "203.0.113.3"), ("wan", "203.0.113.9")} <= backup.live_addresses
    assert not backup.unbound.resolve("web.home.example")
    api.admin.delete(uuid)
    api.post("core/hasync_status/restart/unbound")
    assert ("wan", "203.0.113.9") not in backup.live_addresses
    assert backup.unbound.resolve("web.home.example") == {"203.0.113.9"}


def test_a_list_counts_in_what_nests_it_and_follows_a_new_name(api):
    uuid = api.admin.add_list("bad", ["198.18.0.0/24", "198.18.1.1/32"])
    api.set_aliases({"a": alias(name="ours", type="network", content="bad\n!198.18.0.7")})
    api.post(f"{ALIAS}/reconfigure")
    (row,) = api.post(f"{ALIAS}/search_item", type=["network"])["rows"]
    assert row["current_items"] == "3"
    assert api.send(f"{ALIAS}/del_item/{uuid}", {}).status == 500
    for address, tables in ((CLIENT, ["bad", "ours"]), ("198.18.0.7", ["bad"])):
        assert api.post("firewall/alias_util/find_references", ip=address)["matches"] == tables
    api.admin.add_rule(source="bad")
    api.admin.rename_alias("bad", "worse")
    assert api.firewall.trace("wan", CLIENT, "203.0.113.2", 25).rule["source.network"] == "worse"
    assert "198.18.1.1" in api.firewall.tables.live["ours"] & api.firewall.tables.live["bad"]
    api.admin.edit(uuid, {"enabled": False})
    assert api.firewall.tables.live["ours"] == {"!198.18.0.7"}


def test_requests_and_saves_take_their_time(api):
    slept = []
    api.firewall.sleep, api.firewall.request_seconds, api.firewall.save_seconds = slept.append, 1, 5
    api.post(f"{ALIAS}/search_item")
    api.set_aliases({"a": alias()})
    assert slept == [1, 1, 5]


def test_a_state_query_by_get_tells_whether_the_key_may_ask(api):
    assert api.send("diagnostics/firewall/query_states").status == 200
    api.grant_only(*FOUR_PRIVILEGES)
    assert api.send("diagnostics/firewall/query_states").status == 403


def test_a_lab_can_be_a_site():
    lab = Lab(site="pair")
    assert lab.firewall.core.peer.network.interfaces["wan"].addr4 == "203.0.113.3/28"
    assert lab.environment()["VIP_POOL"] == SITES["pair"].pool
