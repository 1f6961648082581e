"""Real packets to published Services, and by hairpin from the nodes' own subnet."""

from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.simulator import SOURCE_NAT

HELD = ("192.0.2.150", "2001:db8:2::150")
POOLS = [
    {"name": "lan", "interface": "lan", "addresses": ["192.0.2.100-192.0.2.109", "2001:db8:2::100-2001:db8:2::109"]},
    {
        "name": "wan",
        "addresses": ["203.0.113.10-203.0.113.19", "2001:db8:1::10-2001:db8:1::19"],
        "publish": True,
        "publish_targets": list(HELD),
    },
    {"name": "dmz", "interface": "opt1", "addresses": ["198.51.100.10"], "publish": True},
]
PORTS = [(8080, "tcp"), (53, "udp")]
FIREWALL = {"192.0.2.1", "2001:db8:2::1"}


def published(name, pools, **spec):
    annotations = {"opnsense.org/publish": pools}
    return service(name, 8080, "53/udp", annotations=annotations, ipFamilyPolicy="RequireDualStack", **spec)


def addresses(lab, name, *prefixes):
    """Those of the Service's own and published addresses that start so."""
    shown = lab.service(name)["metadata"]["annotations"]["opnsense.org/published-addresses"]
    found = [each for each in (*lab.addresses()[name], *shown.replace(",", " ").split()) if each.startswith(prefixes)]
    assert len(found) == len(prefixes)
    return found


def on_wan(lab, name):
    return addresses(lab, name, "203.0.113.", "2001:db8:1:")


def on_lan(lab, name):
    return addresses(lab, name, "192.0.2.", "2001:db8:2:")


def heard(client, called, seconds=30):
    """The different answers over TCP and UDP, None among them. Each is asked twice, so that both nodes get a turn."""
    doors = [(address, *port) for address, port in product(called, PORTS)] * 2
    with ThreadPoolExecutor(len(doors)) as pool:
        return set(pool.map(lambda door: client.ask(*door, seconds=seconds), doors))


def insiders(network):
    return [network.neighbour, *(node.pod for node in network.nodes.values())]


@pytest.fixture(scope="module")
def backups(scene, network):
    """The firewall without hairpin, and with it."""
    scene.grant(SOURCE_NAT)
    scene.firewall.admin.set_outbound_mode("hybrid")
    theirs = published("theirs", "wan", loadBalancerClass=None, externalTrafficPolicy="Local")
    theirs, ours = scene.create(theirs, published("ours", "wan,dmz"))
    network.run_pods(ours, "node-1")
    network.run_pods(theirs, "node-2")
    network.hold(theirs, "node-2", *HELD)
    found = {}
    for hairpin in (False, True):
        scene.reconcile(pools=POOLS, hairpin=hairpin)
        found[hairpin] = scene.firewall.backup()
    return found


@pytest.fixture
def lab(scene, backups, hairpin):
    scene.firewall.restore(backups[hairpin])
    return scene


@pytest.mark.parametrize("hairpin", [False, True])
def test_a_wan_client_reaches_another_balancers_service_with_its_own_address(lab, network):
    own = network.client.addresses.values()

    assert heard(network.client, on_wan(lab, "theirs")) == {("node-2", address) for address in own}
    assert lab.addresses()["theirs"] == list(HELD)


@pytest.mark.parametrize("hairpin", [False, True])
def test_one_service_answers_on_two_interfaces(lab, network):
    by_either_node = {("node-1", address) for node in network.nodes.values() for address in node.addresses.values()}

    assert heard(network.client, on_wan(lab, "ours")) == by_either_node
    assert heard(network.guest, addresses(lab, "ours", "198.51.100.")) == {
        each for each in by_either_node if "." in each[1]
    }


@pytest.mark.parametrize("hairpin", [True])
def test_a_neighbour_and_the_pods_reach_lan_and_wan_addresses_by_hairpin(lab, network):
    for client in insiders(network):
        answers = heard(client, on_lan(lab, "ours") + on_wan(lab, "ours"))
        assert {answer and answer.node for answer in answers} == {"node-1"}, client.addresses
        assert heard(client, on_wan(lab, "theirs")) == {("node-2", address) for address in FIREWALL}


@pytest.mark.parametrize("hairpin", [False])
def test_without_hairpin_they_reach_none_of_them(lab, network):
    called = on_lan(lab, "ours") + on_wan(lab, "ours") + on_wan(lab, "theirs")

    for client in insiders(network):
        # An answer takes about a millisecond.
        assert heard(client, called, seconds=0.5) == {None}, client.addresses


@pytest.mark.parametrize("hairpin", [True])
def test_hairpin_translates_only_traffic_with_our_tag(lab, network):
    [rule] = [each for each in lab.rules("theirs") if (each["protocol"], each["ipprotocol"]) == ("tcp", "inet")]
    port = {"port": 8080, "local_port": 8080, "target": rule["target"]}
    lab.firewall.admin.add_rule(interface="lan", destination="203.0.113.200", **port)

    # The administrator's forward has no tag, so the answer goes straight back, from an address that was not called.
    assert network.neighbour.ask("203.0.113.200", 8080, seconds=0.5) is None
    lab.firewall.admin.add_rule(interface="lan", destination="203.0.113.201", tag=rule["tag"], **port)
    assert network.neighbour.ask("203.0.113.201", 8080) == ("node-2", "192.0.2.1")
