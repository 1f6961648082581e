"""States and loaded rules, for ranges and for aliases as sources."""

import pytest

from opnsense_lab.manifests import endpoint_slice, service
from support.pf import ONE, TWO, grant

WAN = "203.0.113.10"
GERMAN, ABUSER, OFFICE = "198.18.1.1", "198.18.1.66", "198.18.2.1"
ALLOW, DENY = "opnsense.org/allow-from", "opnsense.org/deny-from"


@pytest.fixture
def world(world):
    grant(world)
    world.admin.add_list("GeoIP_DE", ["198.18.1.0/24"], type="geoip")
    world.admin.add_list("Blocklist", [ABUSER])
    world.admin.add_alias("Office", "198.18.2.0/24", type="network")
    return world


def web(*ports, **annotations):
    listed = [{"name": f"p{port}", "port": port, "protocol": "TCP", "nodePort": port + 23000} for port in ports]
    return service("web", ports=listed, annotations=annotations)


def connect(world, client, port, node=ONE, node_port=None, protocol="tcp"):
    return world.firewall.states.connect(client, WAN, port, node, node_port or port + 23000, protocol, 1)


def left(world, states):
    return [state in world.firewall.states for state in states]


@pytest.mark.parametrize(
    ("annotations", "keys", "kept"),
    [
        ({DENY: "Blocklist"}, {}, [True, False, True]),
        ({}, {"deny_from": "Blocklist"}, [True, False, True]),
        ({ALLOW: "Office"}, {}, [False, False, True]),
        ({}, {"source_ranges": "GeoIP_DE"}, [True, True, False]),
        ({ALLOW: None}, {}, [True, True, True]),
    ],
)
@pytest.mark.parametrize("ports", [(8000,), (7999, 8000, 8001)])
def test_only_the_connections_of_a_newly_denied_client_end(world, annotations, keys, kept, ports):
    world.create(web(*ports, **{ALLOW: "GeoIP_DE, Office"}))
    world.settle(pools=[{"addresses": WAN}])
    states = [connect(world, client, 8000) for client in (GERMAN, ABUSER, OFFICE)]
    world.edit("web", annotations=annotations)
    world.settle(pools=[{"addresses": WAN, **keys}])
    assert (left(world, states), world.warnings("web")) == (kept, [])


def test_a_range_that_grows_or_splits_ends_only_the_connections_of_a_port_that_goes(world):
    world.create(web(8000))
    world.settle()
    states = [connect(world, GERMAN, 8000)]
    world.edit("web", ports=web(8000, 8001, 8002, 8003)["spec"]["ports"])
    world.settle()
    states += [connect(world, GERMAN, port) for port in (8001, 8002, 8003)]
    world.edit("web", ports=web(8000, 8001, 8003)["spec"]["ports"])
    world.settle()
    assert (left(world, states), world.warnings("web")) == ([True, True, False, True], [])


def test_the_flows_of_a_host_range_move_with_its_pod(world):
    turn = service("turn", "3478/udp", annotations={"opnsense.org/host-ports": "49152-65535/udp"})
    world.create(turn, endpoint_slice("turn", "node-2"))
    world.settle(pools=[{"addresses": WAN, "host_ports": "49152-65535/udp"}])
    states = [connect(world, GERMAN, port, TWO, port, "udp") for port in (49151, 49152, 65535)]
    world.create(endpoint_slice("turn", "node-1"))
    world.settle()
    assert (left(world, states), world.warnings("turn")) == ([True, False, False], [])


@pytest.mark.parametrize(("annotations", "keys"), [({DENY: "Blocklist"}, {}), ({}, {"source_ranges": "Office"})])
def test_a_guard_that_pf_has_not_loaded_is_noticed(world, annotations, keys):
    world.create(web(8000, 8001, **{ALLOW: "GeoIP_DE"}))
    world.settle(pools=[{"addresses": WAN}])
    world.firewall.answer_with("/apply", {"status": "OK"})
    world.firewall.answer_with("/reconfigure", {"status": "ok"})
    world.edit("web", annotations=annotations)
    world.attempt(pools=[{"addresses": WAN, **keys}])
    assert "ForwardNotLoaded" in world.summary.degraded["default/web"]


def test_a_sink_that_pf_has_not_loaded_is_noticed(world):
    world.create(web(8000, 8001, **{DENY: "Blocklist"}))
    world.settle()
    [sink] = (uuid for uuid, rule in world.firewall.saved.rules.items() if rule["descr"].endswith("#sink"))
    del world.firewall.applied.rules[sink]
    world.reconcile()
    assert sink in world.firewall.applied.rules
