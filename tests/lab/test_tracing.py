"""What the loaded rules do with a packet."""

import pytest
from lab.client import ADDRESS, ALIAS, NAT, MemoryClient, alias, rule

from opnsense_lab.layout import SITES

CLIENT, NODE, INSIDE = "198.18.0.9", "192.0.2.11", "192.0.2.200"


@pytest.fixture
def api():
    return MemoryClient()


@pytest.mark.parametrize(("pass_", "blocked", "passed"), [("", 0, 0), ("rule", 0, 1), ("rule", 1, 0), ("pass", 1, 1)])
def test_the_administrators_rules_come_before_a_generated_one(api, pass_, blocked, passed):
    api.admin.add_rule(destination=ADDRESS, port="27000-27010", local_port=31000, target=NODE, pass_=pass_)
    if blocked:
        api.admin.add_filter_rule("wan", "block", source="198.18.0.0/24")
    trace = api.firewall.trace("wan", CLIENT, ADDRESS, 27003)
    assert (trace.forwarded_to, trace.passed) == ([(NODE, 31003)], passed)
    assert api.firewall.trace("wan", CLIENT, ADDRESS, 27003, "udp").rule is None


def test_private_sources_can_be_blocked(api):
    api.admin.add_rule(destination=ADDRESS, pass_="rule")
    api.admin.block_private_networks("wan")
    assert [api.firewall.trace("wan", each, ADDRESS, 80).passed for each in (CLIENT, "10.0.0.9")] == [True, False]


@pytest.mark.parametrize("pass_", ["", "rule"])
def test_no_rdr_with_a_pass_rule_opens_every_destination(api, pass_):
    api.admin.add_rule(nordr=True, destination=ADDRESS, pass_=pass_)
    api.admin.add_rule(destination=ADDRESS)
    assert api.firewall.trace("wan", CLIENT, ADDRESS, 80).forwarded_to == []
    assert api.firewall.trace("wan", CLIENT, "192.0.2.77", 22).passed == bool(pass_)


def test_no_rdr_with_a_target_is_saved_by_an_old_release_and_fails_the_load():
    api = MemoryClient("26.1.6")
    assert api.set_rules({"a": rule(nordr="1")}) == {"result": "saved"}
    api.post(f"{NAT}/apply")
    assert api.firewall.steps == ["filter failed"]


def test_reflection_reaches_vlans_but_no_group_and_the_filter_decides(api):
    SITES["vlans"].wire(api.firewall)
    api.admin.add_rule(interface="lan", destination=INSIDE, target=NODE, pass_="rule", natreflection="purenat")
    clients = {"opt1": "198.51.100.9", "opt2": "198.51.100.200", "wireguard": "10.8.0.2", "wan": CLIENT}
    traces = [api.firewall.trace(name, client, INSIDE, 53) for name, client in clients.items()]
    assert [(bool(each.forwarded_to), each.passed) for each in traces] == [(1, 1), (1, 0), (0, 1), (0, 0)]


def test_source_nat_sees_the_forwards_tag_and_a_rule_may_name_a_gateway(api):
    api.admin.add_rule(interface="lan", destination=INSIDE, target=NODE, tag="back")
    api.admin.add_source_nat(interface="lan", source_net="lan", tagged="back", target="lanip")
    assert not api.firewall.trace("lan", "192.0.2.99", INSIDE, 53).translated
    api.admin.set_outbound_mode("hybrid")
    api.admin.add_filter_rule("lan", gateway="WAN_GW")
    trace = api.firewall.trace("lan", "192.0.2.99", INSIDE, 53)
    assert (trace.translated, trace.gateway) == (True, "WAN_GW")
    assert not api.firewall.trace("lan", "192.0.2.99", NODE, 53).translated
    rows = api.post("firewall/filter/search_rule", interface="lan")["rows"]
    assert [(row["interface"], row.get("gateway")) for row in rows] == [("LAN", "WAN_GW"), ("LAN", None)]


def test_an_alias_apply_loads_a_forward_before_its_table(api):
    seen = []
    api.firewall.on_apply = lambda: seen.append(api.firewall.trace("wan", CLIENT, ADDRESS, 25))
    api.set_aliases({"a": alias()})
    api.set_rules({"a": rule(target="backends", **{"pass": "pass"})})
    api.post(f"{ALIAS}/reconfigure")
    assert [(bool(each.rule), each.passed) for each in seen] == [(True, False), (True, True)]
