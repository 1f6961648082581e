"""`status` lists exactly the frontends on which real packets get an answer."""

import json
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_address, ip_network
from itertools import product

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.simulator import FIREWALL_STATISTICS, SOURCE_NAT

HELD = "192.0.2.150"
WAN = [*(f"203.0.113.{n}" for n in range(10, 18)), "2001:db8:1::10", "2001:db8:1::11"]
LAN, DMZ = ["192.0.2.100", "192.0.2.101"], ["198.51.100.10", "198.51.100.11"]
OWN, ADMINISTRATORS = "203.0.113.2", "203.0.113.30"
POOLS = [
    {"name": "wan", "addresses": WAN, "publish": True, "publish_targets": [HELD]},
    {"name": "lan", "interface": "lan", "addresses": LAN},
    {"name": "dmz", "interface": "opt1", "addresses": DMZ, "publish": True},
    {"name": "own", "mode": "interface", "ports": "8000-8999"},
]
DOORS = list(product([*WAN, *LAN, *DMZ, OWN, ADMINISTRATORS], ["53/tcp", "53/udp", "8080/tcp", "8443/tcp", "8888/tcp"]))


def asking(**annotations):
    return {f"opnsense.org/{name.replace('_', '-')}": value for name, value in annotations.items()}


@pytest.fixture(scope="module")
def lab(scene, network):
    scene.grant(SOURCE_NAT, FIREWALL_STATISTICS)
    scene.firewall.admin.set_outbound_mode("hybrid")
    scene.firewall.admin.add_vip(f"{ADMINISTRATORS}/32", "wan", "ipalias")
    theirs, *ours = scene.create(
        service("theirs", 8080, 8443, loadBalancerClass=None, annotations=asking(publish="wan", publish_ports="8443")),
        service("dual", 8080, "53/udp", ipFamilyPolicy="RequireDualStack"),
        service("limited", 8080, loadBalancerSourceRanges=[f"{network.client.addresses[4]}/32"]),
        service("partly", 8080, 8443, annotations=asking(ports="8080")),
        service("disabled", 8080, 8443),
        service("inside", 8080, annotations=asking(pool="lan", publish="dmz")),
        service("home", 8888, annotations=asking(pool="own")),
        service("pending", 8080, loadBalancerIP="198.18.0.1"),
    )
    for each in (theirs, *ours):
        network.run_pods(each, "node-1")
    network.hold(theirs, "node-1", HELD)
    return scene


def doors_of(rows):
    return {door for row in rows for door in product([row["address"], *row["also_at"]], row["ports"])}


def listed(rows, interface, client):
    """The doors that the rows open to this client."""

    def admits(row):
        source = client.addresses.get(ip_address(row["address"]).version)
        ranges = map(ip_network, row["sources"] or ["0.0.0.0/0", "::/0"])
        return source and any(ip_address(source) in each for each in ranges)

    return doors_of(row for row in rows if interface in (row["interface"], *row["also_on"]) and admits(row))


def answering(client, expected):
    """An answer takes about a millisecond, so only a door that should open is worth a long wait."""

    def answers(door):
        port, protocol = door[1].split("/")
        return client.ask(door[0], int(port), protocol, seconds=10 if door in expected else 1)

    doors = [door for door in DOORS if ip_address(door[0]).version in client.addresses]
    with ThreadPoolExecutor(len(doors)) as pool:
        return {door for door, answer in zip(doors, pool.map(answers, doors), strict=True) if answer}


def test_each_client_gets_an_answer_exactly_where_status_says(lab, network):
    lab.settings = {"pools": POOLS, "hairpin": True, "verify": True}
    lab.reconcile()
    [rule] = (each for each in lab.rules("disabled") if each["destination.port"] == "8443")
    lab.firewall.admin.edit(
        next(k for k, each in lab.firewall.applied.rules.items() if each == rule), {"disabled": "1"}
    )

    [cluster] = json.loads(lab.run("opnsense-lb", "status", "--json", "--config", lab.config()).stdout)["clusters"]

    rows, found = cluster["frontends"], {}
    for name, interface in {"client": "wan", "stranger": "wan", "neighbour": "lan", "guest": "opt1"}.items():
        expected = listed(rows, interface, getattr(network, name))
        if name == "guest":
            # There the filter decides, and this Service's pass rule for the DMZ lets its node port pass.
            [inside] = (row for row in rows if interface in row["filtered_on"])
            expected |= doors_of([inside])
        found[name] = answering(getattr(network, name), expected)
        assert found[name] == expected, name
    # The comparison would hold too if nothing answered and nothing were listed.
    assert [len(doors) for doors in found.values()] == [10, 9, 11, 2]
    assert doors_of(rows) == set().union(*found.values())
    assert doors_of(row for row in rows if row["public"]) == found["stranger"]
