"""Finding and deleting pf's states."""

import pytest
from lab.client import NAT, MemoryClient

from opnsense_lab.simulator import FOUR_PRIVILEGES, SHOW_STATES, State

DIAGNOSTICS = "diagnostics/firewall"
VIP, NODE = "203.0.113.15", "192.0.2.11"


def with_states():
    """The states are numbered from 1, and a connection has two."""
    api = MemoryClient()
    api.grant_only(SHOW_STATES, *FOUR_PRIVILEGES)
    states = api.firewall.states
    states.connect("198.18.0.7", VIP, 443, NODE, 31165)
    states.connect("198.18.0.8", VIP, 443, "192.0.2.12", 31165)
    states.connect("2001:db8:99::7", "2001:db8:1::10", 80, "2001:db8:2::11", 30080)
    states.add(State(NODE, 41000, "192.0.2.1", 443))
    states.add(State("198.51.100.9", 50004, "192.0.2.132", 22))
    return api


def query(api, phrase="", **page):
    return api.post(f"{DIAGNOSTICS}/query_states", searchPhrase=phrase, **{"rowCount": -1} | page)


def numbers(answer):
    return [int(row["id"].partition("/")[0], 16) for row in answer["rows"]]


@pytest.mark.parametrize(
    ("phrase", "found"),
    [
        (VIP, [1, 3]),
        (NODE, [1, 2, 7]),
        (f"{VIP} {NODE}", [1]),
        (f"{NODE} 31165", [1, 2]),
        (f"{VIP}:443", [1, 3]),
        (f"{VIP}:80", []),
        (f"{VIP} 198.18.0.0/29", [1]),
        ("2001:db8:1::10", [5]),
        ("[2001:db8:1::10]:80", []),
        ("ipv6", [5, 6]),
    ],
)
def test_a_search(phrase, found):
    assert numbers(query(with_states(), phrase)) == found


@pytest.mark.parametrize(
    ("phrase", "killed"),
    [
        (f"{VIP} {NODE}", {1}),
        (NODE, {1, 2, 7}),
        (f"{VIP}:443", set()),
        ("2001:db8:1::10", set()),
        ("192.0.2.1/32", {8}),
    ],
)
def test_killing_strips_colons_and_slashes(phrase, killed):
    api = with_states()
    assert api.post(f"{DIAGNOSTICS}/kill_states", filter=phrase) == {"result": "ok", "dropped_states": len(killed)}
    assert set(range(1, 9)).difference(numbers(query(api))) == killed


def test_deleting_a_state_leaves_its_twin():
    api = with_states()
    (row,) = query(api, f"{VIP} {NODE}")["rows"]
    ends = [row[name] for name in ("direction", "src_addr", "nat_addr", "nat_port", "dst_addr", "dst_port")]
    assert ends == ["in", "198.18.0.7", VIP, "443", NODE, "31165"]
    answers = [api.post(f"{DIAGNOSTICS}/del_state/{row['id']}")["result"] for _ in range(2)]
    assert answers == ["killed 1 states\n", "killed 0 states\n"]
    assert numbers(query(api, "198.18.0.7")) == [2]


def test_a_million_states_are_searched_and_paged():
    api = with_states()
    api.firewall.states.add(State("100.64.0.0", 50000, "192.0.2.99", 443), count=1_000_000)
    assert numbers(query(api, VIP)) == [1, 3]
    assert [row["src_addr"] for row in query(api, "100.64.1.0/31")["rows"]] == ["100.64.1.0", "100.64.1.1"]
    page = query(api, "192.0.2.99 tcp", rowCount=2, current=2)
    assert (page["total"], numbers(page)) == (1_000_000, [11, 12])


def test_states_outlive_a_reload_and_a_failover_but_not_a_reboot():
    api = with_states()
    api.post(f"{NAT}/apply")
    api.firewall.fail_over()
    assert query(api)["total"] == 8
    api.firewall.reboot()
    assert query(api)["total"] == 0


@pytest.mark.parametrize("action", ["query_states", "kill_states", "del_state/0000000000000001/1a2b3c4d"])
def test_states_need_their_privilege(action):
    api = with_states()
    api.grant_only(*FOUR_PRIVILEGES)
    assert api.send(f"{DIAGNOSTICS}/{action}", {"filter": NODE}).status == 403
