"""Links that come and go, and tunnels."""

import pytest

from opnsense_lab.manifests import service
from support.pf import POOL
from support.sites import STRANGER, connects, next_interval, reasons, world_on


def test_a_private_wan_keeps_its_pool_while_it_has_no_lease():
    world = world_on("home")
    world.admin.add_interface("wan", "WAN", "192.168.178.2/24", gateways=["192.168.178.1"], link_type="dhcp")
    world.create(service("web", 8080))
    world.settle(pools=[{"name": "wan", "addresses": ["192.168.178.240-192.168.178.250"]}])
    world.admin.add_interface("wan", "WAN", link_type="dhcp")
    next_interval(world)
    assert world.reconcile().changes == ()
    assert (world.addresses()["web"], reasons(world)) == (["192.168.178.240"], [])


@pytest.mark.parametrize("gone", ["wan", "opt5"])
def test_a_device_that_is_destroyed_for_a_while_changes_no_rule(gone, monkeypatch):
    """The overview lists devices, and that of a PPPoE link or a tunnel exists only while its program runs."""
    world = world_on("home")
    world.admin.add_interface("opt5", "VPN", "10.8.0.1/24", device="ovpns1")
    pools = [{"name": "wan", "addresses": ["203.0.113.50"]}, {"name": "lan", "addresses": ["192.0.2.240"]}]
    world.create(service("web", 8080), service("wiki", 8080))
    world.edit("wiki", annotations={POOL: pools[1]["name"]})
    world.settle(pools=pools)
    rows = world.firewall.network.overview
    monkeypatch.setattr(world.firewall.network, "overview", lambda: [r for r in rows() if r["identifier"] != gone])
    next_interval(world)
    assert world.reconcile().changes == ()


@pytest.mark.parametrize("device", ["wg1", "ovpnc1"])
@pytest.mark.parametrize(("route", "is_forwarded"), [("10.64.0.1/32", False), ("10.20.0.0/16", True)])
def test_a_tunnel_whose_gateway_leads_to_no_network_is_a_providers(device, route, is_forwarded):
    world = world_on("home")
    world.admin.add_interface("opt5", "Tunnel", "10.2.0.2/30", device=device)
    world.admin.add_route(route, "10.2.0.1", "opt5")
    world.create(service("web", 8080))
    world.settle()
    assert bool(world.firewall.trace("opt5", STRANGER, world.addresses()["web"][0], 8080).forwarded_to) == is_forwarded


def test_a_forward_that_is_moved_behind_our_own_guard_degrades_its_service():
    world = world_on("home")
    pools = [
        {"name": "vips", "addresses": ["203.0.113.50"]},
        {"name": "own", "interface": "wan", "mode": "interface", "ports": ["8080/tcp"]},
    ]
    world.create(service("web", 8080), service("wiki", 8080))
    world.edit("wiki", annotations={POOL: pools[1]["name"]})
    world.settle(pools=pools)
    [uuid] = (uuid for uuid, rule in world.firewall.saved.rules.items() if rule["descr"].endswith("/web"))
    for sequence, told in ((600_100, ["ForeignRule"]), (599_000, [])):
        world.admin.edit(uuid, {"sequence": sequence})
        world.settle()
        assert (connects(world.firewall, "wan", STRANGER, "203.0.113.50"), reasons(world)) == (not told, told)
