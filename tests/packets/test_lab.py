"""The lab itself does what pf does. The rules are the administrator's, and no pass runs."""

from contextlib import closing

import pytest
from lab.client import Client

from opnsense_lab.simulator import SHOW_STATES

VIP, NODE, PORT = "203.0.113.10", "192.0.2.11", 31000


def is_silent(client, address=VIP, port=80, protocol="tcp"):
    # An answer takes about a millisecond.
    return client.ask(address, port, protocol, seconds=0.2) is None


@pytest.fixture(scope="module")
def blank(scene, network):
    scene.firewall.admin.add_vip(f"{VIP}/32")
    with network.nodes["node-1"].listening(PORT, PORT + 10, PORT + 11):
        yield scene.firewall.backup(), list(scene.firewall.filter_rules)


@pytest.fixture
def admin(scene, blank):
    backup, scene.firewall.filter_rules[:] = blank
    scene.firewall.restore(backup)
    return scene.firewall.admin


@pytest.fixture
def api(scene):
    client = Client(scene.firewall, scene.firewall.add_user({SHOW_STATES}))
    with client.session:
        yield client


def forward(admin, **fields):
    usual = {"destination": VIP, "port": 80, "target": NODE, "local_port": PORT, "protocol": "tcp/udp", "pass_": "rule"}
    return admin.add_rule(**usual | fields)


def delete_the_state(api):
    [row] = api.post("diagnostics/firewall/query_states", searchPhrase=VIP)["rows"]
    assert api.post(f"diagnostics/firewall/del_state/{row['id']}") == {"result": "killed 1 states\n"}
    return row


def test_a_state_from_before_the_forward_keeps_its_flow_cut_off_until_it_is_deleted(admin, network, api):
    admin.add_filter_rule("opt1")
    with closing(network.guest.flow(VIP, 80)) as flow:
        assert not flow.ask(0.2)
        forward(admin, interface="opt1")
        assert not flow.ask(0.2)

        row = delete_the_state(api)

        assert flow.ask()
    shown = [row[name] for name in ("direction", "dst_addr", "dst_port", "nat_addr", "nat_port", "state")]
    assert shown == ["in", VIP, "80", None, None, "NO_TRAFFIC:SINGLE"]


def test_a_tcp_connection_outlives_its_forward_and_hangs_without_a_reset_once_its_state_is_deleted(admin, network, api):
    rule = forward(admin)
    with closing(network.client.flow(VIP, 80, "tcp")) as flow:
        assert flow.ask()
        admin.delete(rule)
        assert flow.ask()
        forward(admin)

        delete_the_state(api)

        assert not flow.ask(0.5)
        assert isinstance(flow.error, TimeoutError)


@pytest.mark.parametrize(("address", "node"), [("198.18.2.2", NODE), ("2001:db8:9::2", "2001:db8:2::11")])
def test_only_a_pass_rule_sends_replies_back_through_the_second_wan(admin, second_client, address, node):
    rule = forward(admin, interface="opt9", destination=address, target=node)
    assert second_client.ask(address, 80, seconds=5)

    admin.edit(rule, {"pass": "pass"})
    assert is_silent(second_client, address)


@pytest.fixture(scope="module")
def second_client(network):
    return network.add_second_wan()


def test_a_forward_without_a_pass_rule_leaves_it_to_the_filter_where_a_groups_rules_come_first(admin, network):
    admin.add_group("guests", ["opt1"])
    forward(admin, interface="guests", pass_="")
    assert is_silent(network.guest)

    admin.add_filter_rule("opt1", destination="lan")
    assert network.guest.ask(VIP, 80)

    admin.add_filter_rule("guests", "block")
    assert is_silent(network.guest)


def test_a_filter_rule_that_names_a_gateway_sends_forwarded_traffic_there(admin, network):
    forward(admin, interface="opt1")
    assert network.guest.ask(VIP, 80)

    admin.add_filter_rule("opt1", gateway="WAN_GW")
    assert is_silent(network.guest)


def test_no_rdr_with_a_negated_nested_source_and_an_alias_as_destination_counts_in_its_place(admin, network):
    admin.add_list("country", ["198.19.0.0/24", "198.19.0.128/25"])
    admin.add_alias("allowed", ["country", f"!{network.stranger.addresses[4]}"], type="network")
    admin.add_alias("ours", VIP)
    forward(admin, sequence=200)
    guard = admin.add_rule(
        nordr=1, protocol="", source="allowed", destination="ours", sequence=100, **{"source.not": 1}
    )

    assert network.client.ask(VIP, 80)
    assert is_silent(network.stranger)

    admin.edit(guard, {"sequence": 300})
    assert network.stranger.ask(VIP, 80)


def test_no_rdr_with_a_pass_rule_opens_every_destination(admin, network):
    assert is_silent(network.client, NODE, PORT)

    admin.add_rule(nordr=1, protocol="", destination=VIP, pass_="rule")
    assert network.client.ask(NODE, PORT)


@pytest.mark.parametrize(("first", "local_port"), [(27000, PORT), (PORT, "")])
def test_a_range_maps_by_offset_or_keeps_the_port(admin, network, first, local_port):
    forward(admin, port=f"{first}-{first + 10}", local_port=local_port)

    for protocol in ("tcp", "udp"):
        assert network.client.ask(VIP, first, protocol)
        assert network.client.ask(VIP, first + 10, protocol)
    assert is_silent(network.client, port=first + 5)  # nothing listens there
    assert is_silent(network.client, port=first + 11)
