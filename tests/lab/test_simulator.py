"""The simulator answers as OPNsense does, above all where that is surprising."""

import hashlib
import ssl

import pytest
from lab.client import (
    ADDRESS,
    ALIAS,
    NAT,
    UNKNOWN,
    VIPS,
    Client,
    MemoryClient,
    alias,
    on_26_1,
    on_both,
    only,
    refused_fields,
    rule,
    vip,
)

from opnsense_lab.simulator import ALIASES, FOUR_PRIVILEGES, HA_STATUS


class TestAccess:
    def test_a_wrong_secret_is_401(self, sim, api):
        assert api.send(f"{NAT}/search_rule", auth=(sim.key, "guess")).status_code == 401

    def test_a_privilege_opens_only_its_own_urls(self, sim):
        api = Client(sim, sim.add_user([ALIASES]))
        assert api.send(f"{ALIAS}/search_item").status_code == 200
        assert api.send(f"{NAT}/search_rule").status_code == 403
        assert api.send("firewall/alias_util/add/backends", {}).status_code == 403

    def test_camel_case_works_only_with_all_privileges(self, sim, api):
        assert api.send("firewall/dNat/searchRule").status_code == 403
        assert Client(sim, sim).send("firewall/dNat/searchRule").status_code == 200

    def test_syncing_the_backup_takes_a_fifth_privilege(self, sim, api):
        assert api.send("core/hasync_status/restart/pf", {}).status_code == 403
        api = Client(sim, sim.add_user({*FOUR_PRIVILEGES, HA_STATUS}))
        assert api.post("core/hasync_status/restart/pf")["status"] == "ok"
        assert sim.syncs == 1

    def test_a_read_only_user_cannot_save_but_can_apply(self, sim):
        uuid = sim.admin.add_rule()
        before = sim.backup()
        api = Client(sim, sim.add_user(read_only=True))
        assert api.send(f"{VIPS}/set", {"vip": {"vip": {"new": vip()}}}).status_code == 500
        assert api.send(f"{NAT}/del_rule/{uuid}", {}).status_code == 500
        assert api.post(f"{NAT}/apply") == {"status": "OK\n\n"}
        assert (sim.saved, sim.saves) == (before, 0)

    @pytest.mark.parametrize(("release", "on_the_user"), [("26.1.6", 200), ("26.1.11", 200), ("26.7.2", 500)])
    def test_before_26_7_a_user_is_read_only_only_through_a_group(self, release, on_the_user):
        api = MemoryClient(release)
        for through_group, status in ((True, 500), (False, on_the_user)):
            api.grant_only(*FOUR_PRIVILEGES, read_only=True, through_group=through_group)
            assert api.send(f"{VIPS}/set", {"vip": {"vip": {"new": vip()}}}).status == status
            assert len(api.firewall.saved.vips) == (status == 200)

    @pytest.mark.parametrize("sim", ["25.7"], indirect=True)
    def test_an_old_release_has_no_nat_api_whoever_asks(self, api):
        assert api.send(f"{NAT}/search_rule").status_code == 404
        assert api.send(f"{NAT}/search_rule", auth=("no", "body")).status_code == 404
        assert api.send(f"{ALIAS}/search_item").status_code == 200

    def test_an_empty_json_body_is_400_even_on_a_get(self, api):
        assert api.send(f"{NAT}/search_rule", headers={"Content-Type": "application/json"}).status_code == 400

    def test_an_overlong_url_is_refused(self, api):
        assert api.send(f"{NAT}/del_rule/{','.join([UNKNOWN] * 500)}", {}).status_code == 431

    def test_the_fingerprint_is_the_certificates(self, sim):
        served = ssl.PEM_cert_to_DER_cert(ssl.get_server_certificate(("127.0.0.1", sim.port)))
        assert sim.fingerprint == hashlib.sha256(served).digest().hex(":").upper()


class TestSaving:
    def test_set_updates_a_known_uuid_and_creates_for_any_other_key(self, sim, api):
        uuid = sim.admin.add_rule(port=22, descr="ssh")
        assert api.set_rules({uuid: {"log": "1"}, UNKNOWN: {"descr": "partial"}}) == {"result": "saved"}
        updated, created = sim.saved.rules.values()
        assert (updated["log"], updated["destination.port"]) == ("1", "22")
        assert (created["descr"], created["interface"]) == ("partial", "")
        assert UNKNOWN not in sim.saved.rules
        assert sim.saves == 1

    def test_set_is_all_or_nothing_and_does_not_name_the_callers_key(self, sim, api):
        answer = api.set_rules({"good": rule(), "bad": rule(target="missing")})
        assert refused_fields(answer) == {"target"}
        assert not any(".bad." in key for key in answer["validations"])
        assert (sim.saved.rules, sim.saves) == ({}, 0)

    def test_a_misspelt_root_costs_a_save_and_stores_nothing(self, sim, api):
        assert api.post(f"{NAT}/set", Dnat={"rule": {"new": rule()}}) == {"result": "saved"}
        assert (sim.saved.rules, sim.saves) == ({}, 1)

    def test_dotted_keys_are_ignored(self, sim, api):
        api.set_rules({"new": {"protocol": "UDP", "destination.port": "123"}})
        assert (only(sim.saved.rules)["protocol"], only(sim.saved.rules)["destination.port"]) == ("udp", "")

    @pytest.mark.parametrize(
        ("write", "row", "field"),
        [
            (Client.set_vips, vip(interface="DMZ"), "interface"),
            (Client.set_vips, vip("203.0.113.255", subnet_bits="24"), "subnet"),
            (Client.set_vips, vip(subnet_bits=""), "subnet"),
            (Client.set_vips, vip(vhid="3"), "vhid"),
            (Client.set_aliases, alias(name="n" * 32), "name"),
            (Client.set_aliases, alias(name="bogons"), "name"),
            (Client.set_aliases, alias(content="192.0.2.0/24"), "content"),
            (Client.set_rules, rule(descr="é" * 128), "descr"),
            (Client.set_rules, rule(sequence="1000000"), "sequence"),
            (Client.set_rules, rule(protocol="sctp"), "port"),
            (Client.set_rules, rule(ipprotocol="inet", target="2001:db8:2::21"), "target"),
            (Client.set_rules, rule(nordr="1"), "target"),
        ],
    )
    def test_a_bad_field_is_named(self, api, write, row, field):
        assert refused_fields(write(api, {"new": row})) == {field}

    @on_26_1
    def test_the_older_release_lets_a_rule_mix_families(self, api):
        assert api.set_rules({"new": rule(ipprotocol="inet6")}) == {"result": "saved"}

    def test_an_address_is_unique_only_by_its_spelling(self, sim, api):
        sim.admin.add_vip("2001:db8:1::f")
        assert refused_fields(api.set_vips({"new": vip("2001:db8:1::f")})) == {"subnet"}
        assert api.set_vips({"new": vip("2001:db8:1::F")}) == {"result": "saved"}

    def test_the_default_sequence_can_overflow(self, sim, api):
        sim.admin.add_rule(sequence=999_900)
        assert refused_fields(api.set_rules({"new": rule()})) == {"sequence"}

    def test_thousands_of_rows_are_saved_and_read(self, api):
        addresses = [f"2001:db8:1::1:{number:x}" for number in range(1000)]
        rules = {
            f"{each}-{port}": rule(destination={"network": each, "port": port}) for each in addresses for port in (1, 2)
        }
        assert api.set_vips({each: vip(each) for each in addresses}) == {"result": "saved"}
        assert api.set_rules(rules) == {"result": "saved"}
        assert api.get(f"{NAT}/search_rule")["total"] == 2000


class TestDeleting:
    @on_both
    def test_what_a_rule_names_cannot_be_deleted(self, sim, api):
        pinned_vip, pinned_alias = sim.admin.add_vip(ADDRESS), sim.admin.add_alias("backends", "192.0.2.21")
        sim.admin.add_rule(destination=ADDRESS, target="backends")
        assert api.send(f"{VIPS}/del_item/{pinned_vip}", {}).status_code == 500
        assert api.send(f"{ALIAS}/del_item/{pinned_alias}", {}).status_code == 500
        assert sim.saves == 0

    def test_a_list_is_one_save_and_its_result_is_the_last_uuids(self, sim, api):
        uuids = [sim.admin.add_rule(), sim.admin.add_rule(), UNKNOWN]
        assert api.post(f"{NAT}/del_rule/{','.join(uuids)}") == {"result": "not found"}
        assert (sim.saved.rules, sim.saves) == ({}, 1)

    @pytest.mark.parametrize(("release", "is_checked"), [("26.1.6", False), ("26.1.10", True)])
    def test_a_list_is_checked_and_taken_down_only_by_later_releases(self, release, is_checked):
        api = MemoryClient(release)
        aliases = [api.admin.add_alias(name, "192.0.2.21") for name in ("used", "unused")]
        vips = [api.admin.add_vip(address) for address in (ADDRESS, "203.0.113.41")]
        api.admin.add_rule(target="used")
        assert api.send(f"{ALIAS}/del_item/{','.join(aliases)}", {}).status == (500 if is_checked else 200)
        assert api.post(f"{VIPS}/del_item/{','.join(vips)}") == {"result": "deleted"}
        api.post(f"{VIPS}/reconfigure")
        assert (ADDRESS in str(api.firewall.network.live())) != is_checked

    @on_26_1
    def test_the_older_release_deletes_no_lists(self, sim, api):
        uuids = [sim.admin.add_rule(), sim.admin.add_rule()]
        assert api.post(f"{NAT}/del_rule/{','.join(uuids)}") == {"result": "not found"}
        assert list(sim.saved.rules) == uuids


class TestApplying:
    @pytest.mark.parametrize(
        ("sim", "endpoint", "activated"),
        [
            ("26.7.2", f"{VIPS}/reconfigure", {"vips"}),
            ("26.7.2", f"{ALIAS}/reconfigure", {"aliases", "rules"}),
            ("26.7.2", f"{NAT}/apply", {"rules"}),
            ("26.1.6", f"{NAT}/apply", {"aliases", "rules"}),
        ],
        indirect=["sim"],
    )
    def test_each_apply_activates_its_own_part(self, sim, api, endpoint, activated):
        api.set_vips({"new": vip()})
        api.set_aliases({"new": alias()})
        api.set_rules({"new": rule()})
        seen = []
        sim.on_apply = lambda: seen.append({name for name, table in vars(sim.applied).items() if table})
        api.get(endpoint)
        api.post(endpoint)
        assert (seen[-1], sim.applies) == (activated, 1)

    def test_a_deleted_vip_stays_live_until_the_apply(self, sim, api):
        api.post(f"{VIPS}/del_item/{sim.admin.add_vip(ADDRESS)}")
        assert ("wan", ADDRESS) in sim.live_addresses
        api.post(f"{VIPS}/reconfigure")
        assert ("wan", ADDRESS) not in sim.live_addresses

    def test_moving_a_vip_leaves_the_old_address_live(self, sim, api):
        api.set_vips({sim.admin.add_vip(ADDRESS): {"interface": "lan"}})
        api.post(f"{VIPS}/reconfigure")
        assert {("wan", ADDRESS), ("lan", ADDRESS)} <= sim.live_addresses

    def test_a_list_that_ends_in_an_unknown_uuid_leaves_the_addresses_live(self, sim, api):
        api.post(f"{VIPS}/del_item/{sim.admin.add_vip(ADDRESS)},{UNKNOWN}")
        api.post(f"{VIPS}/reconfigure")
        assert sim.applied.vips == {}
        assert ("wan", ADDRESS) in sim.live_addresses

    def test_a_vip_deleted_and_made_again_needs_two_applies(self, sim, api):
        api.post(f"{VIPS}/del_item/{sim.admin.add_vip(ADDRESS)}")
        api.set_vips({"new": vip()})
        api.post(f"{VIPS}/reconfigure")
        assert ("wan", ADDRESS) not in sim.live_addresses
        api.post(f"{VIPS}/reconfigure")
        assert ("wan", ADDRESS) in sim.live_addresses

    def test_deleting_a_vip_of_the_interfaces_own_address_takes_that_away(self, sim, api):
        api.post(f"{VIPS}/del_item/{sim.admin.add_vip('203.0.113.2')}")
        api.post(f"{VIPS}/reconfigure")
        assert ("wan", "203.0.113.2") not in sim.live_addresses


class TestSearching:
    @on_both
    def test_lockout_rules_head_every_page_uncounted(self, sim, api):
        uuids = [sim.admin.add_rule(sequence=sequence) for sequence in (1000, 30, 200)]
        page = api.post(f"{NAT}/search_rule", rowCount=2, current=2)
        assert [row["uuid"] for row in page["rows"]] == ["lockout_1", "lockout_0", uuids[0]]
        assert (page["total"], page["rowCount"]) == (3, 1)
        assert api.get(f"{NAT}/search_rule?rowCount=2&current=2") == page

    def test_lockout_rules_follow_the_web_interface(self, sim, api):
        def lockout():
            return [row["destination.port"] for row in api.post(f"{NAT}/search_rule")["rows"]]

        assert lockout() == ["443", "80"]
        sim.admin.move_web_interface(8443)
        assert lockout() == ["8443"]

    @pytest.mark.parametrize(
        ("sim", "label"), [("26.1", "LAN net"), ("26.1.6", "LAN network"), ("26.7.2", "LAN network")], indirect=["sim"]
    )
    def test_the_label_of_a_network_shows_the_release(self, api, label):
        networks = api.get(f"{NAT}/list_network_select_options")["networks"]["items"]
        assert (networks["lan"], networks["lanip"]) == (label, "LAN address")

    def test_built_in_aliases_are_counted(self, api):
        page = api.get(f"{ALIAS}/search_item")
        assert page["total"] == len(page["rows"]) > 0

    def test_the_overview_follows_dhcp_and_lists_vips(self, sim, api):
        sim.set_address("wan", "203.0.113.77/24")
        sim.admin.add_vip(ADDRESS, mode="carp", vhid=5)
        rows = {row["identifier"]: row for row in api.get("interfaces/overview/interfaces_info")["rows"]}
        assert rows["wan"]["addr4"] == "203.0.113.77/24"
        shown = [(each["ipaddr"], each["vhid"], each["status"]) for each in rows["wan"]["ipv4"][1:]]
        assert shown == [(f"{ADDRESS}/32", "5", "MASTER")]
        assert "ipv6" not in rows["opt1"]
        assert "addr4" not in rows[""]


def test_a_forwards_category_must_exist(sim, api):
    assert refused_fields(api.set_rules({"new": rule(category="kubernetes")})) == {"category"}
    sim.admin.add_category("kubernetes")
    assert api.set_rules({"new": rule(category="kubernetes")}) == {"result": "saved"}


def test_an_alias_may_follow_an_ipv6_prefix(api):
    assert api.set_aliases({"new": alias(type="dynipv6host", content="::10", interface="lan")}) == {"result": "saved"}
