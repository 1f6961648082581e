"""Real packets through what one pass makes of aliases, a host range, a mapped port and two WANs."""

import pytest

from opnsense_lab.manifests import service

LIMITED, TURN, MAPPED, FIRST, SECOND = "203.0.113.10", "203.0.113.11", "203.0.113.30", "203.0.113.12", "198.18.2.10"
LOW, HIGH = 40000, 56383
POOLS = [
    {"name": "one", "addresses": f"{LIMITED}-203.0.113.19", "host_ports": ["30000-65535/udp"]},
    {"name": "two", "addresses": SECOND, "auto_assign": False},
    {"name": "mapped", "addresses": MAPPED, "publish": True, "auto_assign": False},
]


def asking(name, *ports, **annotations):
    return service(name, *ports, annotations={f"opnsense.org/{k.replace('_', '-')}": v for k, v in annotations.items()})


def is_silent(client, address, port, protocol="tcp"):
    # An answer takes about a millisecond.
    return client.ask(address, port, protocol, seconds=0.5) is None


@pytest.fixture(scope="module")
def clients(scene, network):
    found = {"second": network.add_second_wan(), "denied": network.add_client("wan", {4: "198.19.7.7"})}
    scene.firewall.admin.add_list("Country", [network.client.addresses[4], "198.19.7.0/24"], type="geoip")
    scene.firewall.admin.add_list("Blocklist", ["198.19.7.7"])
    for stored in scene.create(
        asking("limited", 8080, addresses=LIMITED, allow_from="Country", deny_from="Blocklist"),
        asking("turn", "3478/udp", addresses=TURN, host_ports=f"{LOW}-{HIGH}/udp"),
        asking("plex", 32400, addresses="203.0.113.13", publish="mapped", publish_ports="42400:32400"),
        asking("both", 8080, addresses=f"{FIRST}, {SECOND}"),
    ):
        network.run_pods(stored, "node-2")
    scene.reconcile(pools=POOLS)
    return found


def test_only_a_client_that_is_allowed_and_not_denied_connects(network, clients):
    assert network.client.ask(LIMITED, 8080, seconds=5)
    for client in (network.stranger, clients["denied"]):
        assert client.ask(FIRST, 8080, seconds=5)
        assert is_silent(client, LIMITED, 8080)


@pytest.mark.parametrize(("end", "outside"), [(LOW, LOW - 1), (HIGH, HIGH + 1)])
def test_each_end_of_a_host_range_reaches_the_same_port_of_the_pods_node(network, clients, end, outside):
    with network.nodes["node-2"].listening(end, outside):
        assert network.client.ask(TURN, end, "udp", seconds=5).node == "node-2"
        assert is_silent(network.client, TURN, outside, "udp")


def test_an_outer_port_reaches_the_inner_one(network, clients):
    assert network.client.ask(MAPPED, 42400, seconds=5).node == "node-2"
    assert is_silent(network.client, MAPPED, 32400)


def test_one_service_answers_on_two_wans_each_through_its_own_gateway(scene, network, clients):
    assert scene.addresses()["both"] == [FIRST, SECOND]
    assert network.client.ask(FIRST, 8080, seconds=5)
    assert clients["second"].ask(SECOND, 8080, seconds=5)
