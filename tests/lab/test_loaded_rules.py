"""The rules that pf has loaded, which an apply's answer says nothing about."""

import pytest
from lab.client import ADDRESS, NAT, MemoryClient, rule

from opnsense_lab.simulator import FIREWALL_LOG, FIREWALL_STATISTICS, FOUR_PRIVILEGES, SYSTEM_STATUS

STATISTICS, STATUS = "diagnostics/firewall/pf_statistics/rules", "core/system/status"
WEB = {"destination": ADDRESS, "port": 443, "target": "nodes", "local_port": 31165, "poolopts": "round-robin"}
TO_NODES = f"proto tcp from any to {ADDRESS} port = https -> <nodes> port 31165 round-robin"


def loaded(api, section="nat rules"):
    rules = api.get(STATISTICS)["rules"][section]
    return {text.partition(" ")[2]: counters for text, counters in rules.items() if "no rdr" not in text}


@pytest.mark.parametrize(
    ("release", "fields", "texts"),
    [
        ("26.7.2", {"pass_": "rule"}, [f"rdr on vtnet0 inet {TO_NODES}"]),
        ("26.1.6", {"pass_": "rule"}, [f"rdr on vtnet0 inet {TO_NODES}"]),
        ("26.1", {"pass_": "rule"}, [f"rdr pass on vtnet0 inet {TO_NODES}"]),
        ("26.7.2", {"pass_": "pass", "log": True}, [f"rdr pass log on vtnet0 inet {TO_NODES}"]),
        ("26.7.2", {"interface": "wan,opt1"}, [f"rdr on vtnet{number} inet {TO_NODES}" for number in (0, 2)]),
        ("26.7.2", {"natreflection": "purenat"}, [f"rdr on vtnet{number} inet {TO_NODES}" for number in (0, 1, 2)]),
        ("26.7.2", {"disabled": True}, []),
        (
            "26.7.2",
            {"source": "nodes", "destination": "wanip", "port": 7777, "protocol": "udp", "tag": "lb"},
            [
                "rdr on vtnet0 inet proto udp from <nodes:2> to (vtnet0:2) port = 7777 tag lb "
                "-> <nodes> port 31165 round-robin"
            ],
        ),
    ],
)
def test_forwards_are_shown_in_the_words_of_pf(release, fields, texts):
    api = MemoryClient(release)
    api.admin.add_alias("nodes", ["192.0.2.11", "192.0.2.12"])
    api.admin.add_rule(**WEB | fields)
    assert list(loaded(api)) == texts


def test_the_pass_rule_of_a_rule_that_does_not_redirect_is_for_every_destination():
    api = MemoryClient()
    api.admin.add_rule(destination=ADDRESS, port=443, nordr=True, pass_="rule")
    (text,) = loaded(api, "filter rules")
    assert "inet proto tcp from any to any port = https" in text


def test_a_pass_rule_names_the_target():
    api = MemoryClient()
    api.admin.add_alias("nodes", "192.0.2.11")
    api.admin.add_rule(**WEB, pass_="rule")
    (text,) = loaded(api, "filter rules")
    assert text.startswith(
        "pass in quick on vtnet0 reply-to (vtnet0 203.0.113.1) inet proto tcp from any to <nodes:1> "
    )


def test_source_nat_is_shown_once_the_mode_lets_it_load():
    api = MemoryClient()
    api.admin.add_source_nat(interface="opt1", source_net="opt1", tagged="lb", target="opt1ip")
    assert loaded(api) == {}
    api.admin.set_outbound_mode("hybrid")
    assert list(loaded(api)) == [
        "nat on vtnet2 inet from (vtnet2:network:1) to any tagged lb -> (vtnet2:0) port 1024:65535"
    ]


def test_counters_restart_at_a_reload():
    api = MemoryClient()
    api.admin.add_rule(**WEB)
    api.firewall.states.connect("198.18.0.7", ADDRESS, 443, "192.0.2.11", 31165, count=3)
    api.firewall.states.connect("198.18.0.7", ADDRESS, 80, "192.0.2.11", 31166)
    assert [each["states"] for each in loaded(api).values()] == [3]
    api.post(f"{NAT}/apply")
    assert [each["states"] for each in loaded(api).values()] == [0]


def test_a_failed_load_answers_ok_keeps_the_previous_rules_and_leaves_a_notice_for_good():
    api = MemoryClient()
    api.firewall.clock = lambda: 1000
    api.admin.add_rule(**WEB)
    api.set_rules({"new": rule()})
    assert api.get(STATUS)["subsystems"] == []
    api.firewall.faults.failed_loads = 1
    assert api.post(f"{NAT}/apply") == {"status": "OK\n\n"}
    assert len(loaded(api)) == 1
    api.firewall.clock = lambda: 2000
    api.post(f"{NAT}/apply")
    notice = api.get(STATUS)["subsystems"]["firewall"]
    assert (len(loaded(api)), api.firewall.reloads, notice["timestamp"]) == (2, 2, 1000)
    assert notice["message"].startswith("There were error(s) loading the rules")


def test_one_range_that_ends_past_the_last_port_fails_the_whole_load():
    api = MemoryClient()
    too_far = rule(destination={"network": ADDRESS, "port": "1000-2000"}) | {"local-port": "65000"}
    assert api.set_rules({"a": rule(), "b": too_far})["result"] == "saved"
    api.post(f"{NAT}/apply")
    assert loaded(api) == {}


def test_the_notice_is_left_out_without_the_privilege_for_the_log():
    api = MemoryClient()
    api.firewall.faults.failed_loads = 1
    api.post(f"{NAT}/apply")
    api.grant_only(*FOUR_PRIVILEGES)
    assert [api.send(path).status for path in (STATISTICS, STATUS)] == [403, 403]
    api.grant_only(FIREWALL_STATISTICS, SYSTEM_STATUS)
    assert (loaded(api), api.get(STATUS)["subsystems"]) == ({}, [])
    api.grant_only(SYSTEM_STATUS, FIREWALL_LOG)
    assert list(api.get(STATUS)["subsystems"]) == ["firewall"]
