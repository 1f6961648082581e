"""Pools as people type them."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import Port
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.pools import (
    Pool,
    read_pools,
)


@pytest.mark.parametrize(
    "typed",
    [
        "203.0.113.8/30,2001:db8::a",
        " 203.0.113.8 - 203.0.113.11 , 2001:DB8:0::A, \r\n",
        "203.0.113.8\u201311; 2001:db8::a/128",
        '["203.0.113.8 / 30", "2001:db8::a"]',
        ["203.0.113.8-203.0.113.10 203.0.113.9-11", "2001:db8::a"],
        {"Addresses": "203.0.113.8/30, 2001:db8::a", "Mode": "ALIAS", "auto-assign": "Yes", "namespaces": None},
        {"Default": {"addresses": ["203.0.113.8/30", "2001:db8::a"]}},
        '[{"addresses": ["203.0.113.8/30", "2001:db8::a"]}]',
    ],
)
def test_these_are_all_the_same_pool(typed):
    [pool] = read_pools(typed)
    assert pool.addresses.entries() == ["203.0.113.8-203.0.113.11", "2001:db8::a"]
    assert pool == Pool(addresses=pool.addresses)


def test_ports_are_listed_with_or_without_a_protocol():
    [pool] = read_pools([{"mode": "interface", "ports": [80, "27000 - 27020/UDP,"]}])
    ports = [Port(80, "tcp"), Port(80, "udp"), Port(27020, "udp"), Port(27020, "tcp"), Port(81, "tcp")]
    assert list(map(pool.allows, ports)) == [True, True, True, False, False]
    assert (pool.shared, pool.auto_assign) == (True, False)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ([{"name": "public", "addresses": "10.0.0.20-10.0.0.10"}], 'pool "public": 10.0.0.20-10.0.0.10 ends before'),
        ("10.0.0.70/28", "host bits set; write 10.0.0.64/28"),
        ("10.0.0.1-2001:db8::1", "mixes IPv4 and IPv6"),
        ("10.0.0.256", "not an address"),
        ("fe80::1%wan", "not an address"),
        ("127.0.0.1", "only unicast"),
        ([{"name": "a", "addresses": "10.0.0.0/24"}, {"name": "b", "addresses": "10.0.0.9"}], "overlap in 10.0.0.9"),
        ([{"addresses": "10.0.0.1"}, {"addresses": "10.0.0.2"}], 'two pools are named "default"'),
        ([{"adresses": "10.0.0.1"}], "did you mean addresses"),
        ([{"name": "a"}], "has no addresses"),
        ([{"addresses": "10.0.0.1"}, "10.0.0.2"], "is not a pool"),
        ([{"mode": "interface"}], "list the ports"),
        (
            [{"name": name, "mode": "interface", "ports": 80} for name in "ab"],
            '"a" and "b" are both the address of wan',
        ),
        ([{"mode": "interface", "ports": 80, "addresses": "10.0.0.1"}], "remove its addresses"),
        ([{"mode": "interface", "ports": 80, "auto_assign": True}], "never assigned unasked"),
        ([{"addresses": "10.0.0.1", "ports": "9/sctp"}], "not a port"),
        ([{"name": str(number)} for number in range(257)], "limit of 256"),
        (["10.0.0.1"] * 4097, "limit of 4096"),
    ],
)
def test_a_bad_pool_is_refused_with_the_cause(typed, cause):
    with pytest.raises(ValueError, match=cause):
        read_pools(typed)


@pytest.mark.parametrize(
    ("keys", "fix"),
    [
        ({"max_per_namespace": -1}, "write one such as 4"),
        ({"max_per_namespace": True}, "write one such as 4"),
        ({"namespaces": "team-[ab]"}, "write team-a or team-a-\\*"),
        ({"source_ranges": "any"}, "is not an address, a range or a network"),
        ({"source_ranges": "10.0.0/8"}, "is not an address, a range or a network"),
        ({"deny_from": "10.0.0.0/8"}, "is not the name of an alias"),
        ({"reservations": "team/web"}, "write lines such as"),
        ({"reservations": {"web": "10.0.0.1"}}, "write NAMESPACE/NAME"),
        ({"reservations": {"team/web": None}}, "is not an address"),
        ({"reservations": {"team/web": "10.0.1.1"}}, "add it to the pool's addresses"),
        ({"reservations": {"team/web": "10.0.0.1, 10.0.0.2"}}, "keep one"),
        ({"reservations": {"team/web": "10.0.0.1"}, "namespaces": "ops"}, "add team to the pool's namespaces"),
    ],
)
def test_a_bad_key_for_tenants_is_named_with_the_fix(keys, fix):
    with pytest.raises(ValueError, match=f'pool "default".*{fix}'):
        read_pools({"addresses": "10.0.0.0/24", **keys})


def test_the_keys_for_tenants_are_read_as_people_type_them():
    clean = {"max_per_namespace": 4, "source_ranges": ["10.0.0.0/8"], "reservations": {"a/b": "10.0.0.1"}, "log": True}
    typed = {
        "Max-Per-Namespace": " 4",
        "source_ranges": "10.1.2.3/8,",
        "reservations": [{"A/b ": ["10.0.0.1"]}],
        "log": "yes",
    }
    assert read_pools({"addresses": "10.0.0.0/24", **typed}) == read_pools({"addresses": "10.0.0.0/24", **clean})
