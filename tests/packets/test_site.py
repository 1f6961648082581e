"""With pools as the only settings, real packets get in from wherever they should, and from nowhere else."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.simulator import SOURCE_NAT

OWN, PROXIED = "203.0.113.2", "192.0.2.120"
INSIDE, PUBLIC = ["192.0.2.100", "2001:db8:2::100"], ["203.0.113.10", "2001:db8:1::10"]
POOLS = [
    {"name": "inside", "addresses": INSIDE},
    {"name": "public", "addresses": PUBLIC},
    {"name": "home", "mode": "interface", "interface": "wan", "ports": [8443]},
    {"name": "ingress", "mode": "proxy_arp", "addresses": [PROXIED]},
]
PORTS = [(8080, "tcp"), (53, "udp")]


def heard(client, addresses, ports=PORTS, seconds=10):
    """The nodes that answer, None among them. Each is asked twice, so that both nodes get a turn."""
    doors = [(address, *port) for address, port in product(addresses, ports)] * 2
    with ThreadPoolExecutor(len(doors)) as pool:
        return {answer and answer.node for answer in pool.map(lambda door: client.ask(*door, seconds=seconds), doors)}


def is_silent(client, addresses, ports=PORTS):
    # An answer takes about a millisecond.
    return heard(client, addresses, ports, seconds=0.5) == {None}


@pytest.fixture(scope="module")
def clients(scene, network):
    admin = scene.firewall.admin
    scene.grant(SOURCE_NAT)
    admin.set_outbound_mode("hybrid")
    admin.add_interface("opt2", "FAMILY", "10.2.0.1/24", "2001:db8:12::1/64")
    admin.add_interface("opt3", "GUEST", "10.3.0.1/24", "2001:db8:13::1/64")
    admin.add_filter_rule("opt2", source="opt2")
    admin.add_filter_rule("opt3", "block", destination="lan")
    admin.add_filter_rule("opt3", source="opt3")
    found = {
        "neighbour": network.neighbour,
        "family": network.add_client("opt2", {4: "10.2.0.9", 6: "2001:db8:12::9"}),
        "guest": network.add_client("opt3", {4: "10.3.0.9", 6: "2001:db8:13::9"}),
        "routed pod": network.add_routed_pod("node-2"),
        "remote": network.client,
    }

    def in_pool(name, *ports, **spec):
        return service(name, *ports, annotations={"opnsense.org/pool": name}, **spec)

    dual = (in_pool(name, 8080, "53/udp", ipFamilyPolicy="RequireDualStack") for name in ("inside", "public"))
    for stored in scene.create(*dual, in_pool("home", 8443), in_pool("ingress", 443)):
        network.run_pods(stored, "node-1")
    scene.reconcile(pools=POOLS)
    assert scene.addresses() == {"inside": INSIDE, "public": PUBLIC, "home": [OWN], "ingress": [PROXIED]}
    return found


@pytest.mark.parametrize("name", ["neighbour", "family", "routed pod"])
def test_an_inside_address_answers_inside(clients, name):
    assert heard(clients[name], INSIDE) == {"node-1"}


@pytest.mark.parametrize("name", ["remote", "neighbour", "routed pod"])
def test_a_wan_address_answers_beyond_the_gateway_and_by_hairpin(clients, name):
    assert heard(clients[name], PUBLIC) == {"node-1"}


def test_only_the_filter_keeps_a_blocked_vlan_from_an_inside_address(scene, clients):
    assert is_silent(clients["guest"], INSIDE)

    scene.firewall.admin.add_filter_rule("", source="opt3")
    assert heard(clients["guest"], INSIDE) == {"node-1"}


def test_a_wan_client_does_not_reach_an_inside_address_though_its_gateway_routes_there(clients):
    assert is_silent(clients["remote"], INSIDE)
    assert is_silent(clients["remote"], [PROXIED], [(443, "tcp")])


@pytest.mark.parametrize("name", ["remote", "neighbour"])
def test_a_port_of_the_wans_own_address_does_not_answer_on_our_virtual_ip(clients, name):
    assert heard(clients[name], [OWN], [(8443, "tcp")]) == {"node-1"}
    assert is_silent(clients[name], PUBLIC[:1], [(8443, "tcp")])


@pytest.mark.parametrize("name", ["neighbour", "family", "routed pod"])
def test_proxy_arp_serves_the_port_of_the_web_interface_on_the_lan(scene, clients, name):
    assert "443" in scene.firewall.web_ports
    assert heard(clients[name], [PROXIED], [(443, "tcp")]) == {"node-1"}
