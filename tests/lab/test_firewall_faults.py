"""What the simulator does when the firewall is slow or its administrator gets in the way, and how releases differ."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from lab.client import ADDRESS, ALIAS, NAT, VIPS, MemoryClient, alias, only, refused_fields, rule, vip

from opnsense_lab.simulator import Trickle

OVERVIEW = "interfaces/overview/interfaces_info"


def addresses_on_wan(api):
    return [entry["ipaddr"] for row in api.get(OVERVIEW)["rows"] if row["identifier"] == "wan" for entry in row["ipv4"]]


def test_a_vip_that_the_administrator_deleted_without_applying_goes_down_although_it_is_saved_again():
    api = MemoryClient()
    for uuid in (api.admin.add_rule(destination=ADDRESS), api.admin.add_vip(ADDRESS)):
        api.admin.delete(uuid, apply=False)
    assert (len(api.firewall.saved.rules), len(api.firewall.applied.rules)) == (0, 1)
    api.set_vips({"new": vip()})
    seen = []
    for _ in range(3):
        seen.append(f"{ADDRESS}/32" in addresses_on_wan(api))
        assert api.post(f"{VIPS}/reconfigure") == {"status": "ok"}
    assert seen == [True, False, True]


def test_a_vip_on_a_disabled_interface_never_comes_up():
    api = MemoryClient()
    api.firewall.network.interfaces["wan"].enabled = False
    api.set_vips({"new": vip()})
    assert api.post(f"{VIPS}/reconfigure") == {"status": "ok"}
    assert ("wan", ADDRESS) not in api.firewall.live_addresses


class TestSlowness:
    def test_each_apply_takes_its_time(self):
        api, slept = MemoryClient(), []
        api.firewall.sleep = slept.append
        api.firewall.faults.reload_seconds, api.firewall.faults.vip_apply_seconds = 30, 2
        for endpoint in (f"{VIPS}/reconfigure", f"{ALIAS}/reconfigure", f"{NAT}/apply"):
            api.post(endpoint)
        assert slept == [2, 30, 30]

    def test_others_read_and_save_during_a_reload_which_does_not_load_that(self, sim, api):
        reloading, done = threading.Event(), threading.Event()
        sim.faults.reload_seconds = 30
        sim.sleep = lambda _: (reloading.set(), done.wait())
        api.set_rules({"new": rule(descr="before")})
        with ThreadPoolExecutor() as pool:
            applying = pool.submit(api.post, f"{NAT}/apply")
            try:
                assert reloading.wait(30)
                api.set_rules({"new": rule(descr="meanwhile")})
                assert (api.get(f"{NAT}/search_rule")["total"], sim.applied.rules) == (2, {})
            finally:
                done.set()
            assert applying.result() == {"status": "OK\n\n"}
        assert (only(sim.applied.rules)["descr"], sim.steps) == ("before", ["filter"])

    def test_an_answer_arrives_a_few_bytes_at_a_time(self, sim, api):
        turns = threading.Semaphore(0)
        sim.trickle = Trickle(5, turns.acquire)
        answer = api.send(f"{NAT}/apply", stream=True)
        pieces = []
        for _ in range(4):
            turns.release()
            pieces.append(answer.raw.read1())
        assert pieces == [b'{"sta', b'tus":', b' "err', b'or"}']

    def test_the_headers_can_trickle_too(self, sim, api):
        pauses = []
        sim.trickle = Trickle(1, lambda: pauses.append(1), head=True)
        answer = api.send(f"{NAT}/apply")
        assert answer.json() == {"status": "error"}
        assert len(pauses) > len(answer.content) + len("HTTP/1.1 200 OK")


def test_the_simulator_has_the_firewalls_clock_and_cron(sim, api):
    sim.clock = lambda: 0
    sim.faults.skipped_refreshes = 1
    api.set_aliases({"new": alias()})
    api.post(f"{ALIAS}/reconfigure")
    sim.run_cron()
    assert api.post(f"{ALIAS}/search_item", searchPhrase="backends")["rows"][0]["last_updated"] == "1970-01-01T00:00:00"


@pytest.mark.parametrize(("peer", "status", "response"), [("down", "error", None), ("none", "ok", False)])
def test_a_sync_that_reaches_nobody_is_still_http_200(peer, status, response):
    api = MemoryClient()
    api.firewall.faults.ha_peer = peer
    answer = api.send("core/hasync_status/restart/pf", {})
    assert (answer.status, answer.json()["status"], answer.json().get("response")) == (200, status, response)
    assert (api.firewall.syncs, api.firewall.steps) == (0, ["sync failed"])


class TestUnassigning:
    @pytest.mark.parametrize(("release", "left"), [("26.1.11", ["", "wan,opt1"]), ("26.7.2", ["wan"])])
    def test_the_rules_lose_the_interface_or_are_deleted(self, release, left):
        api = MemoryClient(release)
        api.admin.add_rule(interface="opt1")
        api.admin.add_rule(interface="wan,opt1")
        api.admin.unassign_interface("opt1")
        assert [each["interface"] for each in api.firewall.saved.rules.values()] == left

    def test_it_is_no_longer_offered_and_its_vips_stay_saved_but_down(self):
        api = MemoryClient()
        uuid = api.admin.add_vip("198.51.100.9", "opt1")
        api.admin.unassign_interface("opt1")
        api.post(f"{VIPS}/reconfigure")
        assert list(api.get(f"{NAT}/get_rule")["rule"]["interface"]) == ["wan", "lan"]
        assert [row["identifier"] for row in api.get(OVERVIEW)["rows"] if row["device"] == "vtnet2"] == [""]
        assert ("opt1", "198.51.100.9") not in api.firewall.live_addresses
        assert api.set_vips({uuid: {"interface": "opt1", "descr": "edited"}}) == {"result": "saved"}
        assert refused_fields(api.set_vips({"new": vip(interface="opt1")})) == {"interface"}

    def test_a_stored_rule_on_a_missing_interface_blocks_nothing(self):
        api = MemoryClient()
        uuid = api.admin.add_rule(interface="opt9")
        assert api.set_rules({uuid: {"interface": "opt9", "descr": "edited"}, "new": rule()}) == {"result": "saved"}
        assert [row["prio_group"] for row in api.get(f"{NAT}/search_rule")["rows"][2:]] == ["600000", "400000"]


class TestReleases:
    @pytest.mark.parametrize("release", ["26.1.10", "26.7.2"])
    def test_anyones_inconsistent_rule_blocks_a_set_but_not_a_write_of_one_rule(self, release):
        api = MemoryClient(release)
        foreign = api.admin.add_rule(ipprotocol="inet6", target="192.0.2.50")
        assert list(api.set_rules({"new": rule()})["validations"]) == [f"DNat.rule.{foreign}.target"]
        uuid = api.post(f"{NAT}/add_rule", rule=rule())["uuid"]
        assert api.post(f"{NAT}/set_rule/{uuid}", rule={"descr": "edited"}) == {"result": "saved"}

    @pytest.mark.parametrize(("release", "grouped"), [("26.1.10", False), ("26.1.11", True)])
    def test_lists_are_deleted_before_rules_show_a_group(self, release, grouped):
        api = MemoryClient(release)
        uuids = [api.admin.add_vip(ADDRESS), api.admin.add_vip("203.0.113.41")]
        assert api.post(f"{VIPS}/del_item/{','.join(uuids)}") == {"result": "deleted"}
        api.post(f"{VIPS}/reconfigure")
        assert addresses_on_wan(api) == ["203.0.113.2/24"]
        assert ("prio_group" in api.get(f"{NAT}/search_rule")["rows"][0]) == grouped

    def test_the_development_branch_counts_and_pages_its_automatic_rules(self):
        api = MemoryClient("development")
        uuid = api.admin.add_rule()
        first, second = (api.post(f"{NAT}/search_rule", rowCount=2, current=page) for page in (1, 2))
        assert [(row["uuid"], row["is_automatic"]) for row in first["rows"]] == [
            ("automatic_pf_1", True),
            ("automatic_pf_2", True),
        ]
        assert ([row["uuid"] for row in second["rows"]], second["total"]) == ([uuid], 3)

    @pytest.mark.parametrize("name", ["domain-s", "ldaps", "sip-tls", "submissions"])
    def test_only_the_development_branch_knows_the_new_port_names(self, name):
        rules = {"new": rule(destination={"network": ADDRESS, "port": name})}
        assert MemoryClient("development").set_rules(rules) == {"result": "saved"}
        assert refused_fields(MemoryClient("26.7.2").set_rules(rules)) == {"port"}
