"""Policies are compared as parsed, and come back from their record as they went in."""

import json

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.policy import (
    differences,
    read_policy,
    spelled,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.pools import POOL_KEYS
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import POLICY
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables
from support.engine import NoTemplates

POOL = {
    "name": "010",
    "addresses": ["203.0.113.10-203.0.113.20", "203.0.113.64/28", "2001:db8::/64"],
    "interface": "{{ dmz }}",
    "reachable_from": ["opt1", "wan"],
    "mode": "existing",
    "auto_assign": False,
    "shared": True,
    "share_across_namespaces": True,
    "service_selector": "!internal,tier in (a,b)",
    "namespaces": ["team-*"],
    "ports": ["53/udp", "80", "8000-8010/tcp"],
    "max_per_namespace": 0,
    "source_ranges": ["0.0.0.0/0", "2001:db8:1::1", "Office"],
    "deny_from": ["Blocklist"],
    "host_ports": ["49152-65535/udp"],
    "reservations": {"team-a/web": ["203.0.113.10", "2001:db8::1"]},
    "log": True,
    "publish": True,
    "publish_targets": ["192.0.2.240/28"],
}
ON_CARP = {"name": "pair", "addresses": "198.18.0.9", "vhid": 7}


def policy(**given):
    return Variables({f"opnsense_lb_{name}": value for name, value in given.items()}, NoTemplates()).settings()


def values(read):
    return {name: getattr(read, name) for name in POLICY}


def through_the_record(given):
    return read_policy(json.loads(json.dumps(spelled(given))))


def test_every_key_comes_back():
    assert POOL.keys() | ON_CARP.keys() == POOL_KEYS.keys()
    pools = [POOL, ON_CARP, {"name": "own", "mode": "interface", "ports": [443]}]
    domains = ["a.example", {"name": "b.example", "namespaces": ["team-a"]}]
    given = policy(pools=pools, dns_domains=domains, adopt="abcdef12", node_selector="a=b,c", outage_seconds=0)
    assert values(through_the_record(given)) == values(given)


def test_a_record_may_lack_a_newer_setting_but_not_its_pools():
    assert values(read_policy({"pools": "203.0.113.10"})) == values(policy(pools="203.0.113.10"))
    with pytest.raises(ValueError, match="there is no pool"):
        read_policy({"name": "k8s"})


def test_a_shared_address_from_the_environment_comes_back_and_is_no_ordinary_pool(monkeypatch):
    monkeypatch.setenv("VIP", "203.0.113.10")
    assert through_the_record(policy()).pools == policy().pools
    assert differences(policy(), policy(pools=[{"addresses": "203.0.113.10", "shared": True}]))


@pytest.mark.parametrize("key", sorted(POOL_KEYS.keys() - {"addresses"}))
def test_each_key_of_a_pool_makes_a_difference(key):
    pool = POOL if key in POOL else ON_CARP
    assert differences(policy(pools=[pool]), policy(pools=[pool | {key: None}]))


@pytest.mark.parametrize(
    ("key", "one", "other"),
    [
        ("addresses", "203.0.113.8/30", ["203.0.113.10-11", "203.0.113.8", "203.0.113.9"]),
        ("interface", "WAN", "wan"),
        ("ports", "443, 80-81, 53", ["53/udp", "53/tcp", 81, 80, "443/tcp/udp", 443]),
        (
            "service_selector",
            "b in (y,x), a=1",
            {"matchLabels": {"a": 1}, "matchExpressions": [{"key": "b", "operator": "In", "values": ["x", "y"]}]},
        ),
        ("node_selector", "zone == a, edge=true", {"edge": True, "zone": "a"}),
        ("dns_domains", "b.example, A.example.", ["a.example", {"name": "b.example"}]),
    ],
)
def test_another_spelling_is_no_difference(key, one, other):
    def with_value(value):
        pool = {"addresses": "203.0.113.10"}
        return policy(pools=[pool | {key: value}]) if key in POOL_KEYS else policy(pools=[pool], **{key: value})

    assert differences(with_value(one), with_value(other)) == ()


def test_the_order_of_pools_is_a_difference():
    pools = [{"name": "a", "addresses": "203.0.113.10"}, {"name": "b", "addresses": "203.0.113.11"}]
    assert list(map(str, differences(policy(pools=pools), policy(pools=pools[::-1])))) == ["pools: a, b -> b, a"]


def test_a_long_list_shows_what_differs():
    names = [f"team-{n:02}" for n in range(50)]
    [found] = differences(*(policy(pools="203.0.113.10", namespaces=listed) for listed in (names, [*names, "zoo"])))
    assert found.given.startswith("zoo, team-00")
