"""A World on one of the lab's sites, and who gets through there."""

from opnsense_lab.layout import SITES
from opnsense_lab.simulator import SOURCE_NAT
from support.world import World

STRANGER = "198.18.0.9"


def world_on(site, release="26.7.2", hairpin=True):
    """Its settings hold only a pool. `hairpin` prepares the firewall for that."""
    world = World(release)
    SITES[site].wire(world.firewall)
    world.settings["pools"] = SITES[site].pool
    if hairpin:
        world.firewall.allow(SOURCE_NAT)
        world.admin.set_outbound_mode("hybrid")
    return world


def connects(firewall, interface, source, address, port=8080):
    trace = firewall.trace(interface, source, address, port)
    return bool(trace.forwarded_to) and trace.passed


def next_interval(world):
    world.clock.sleep(world.checked_settings().interval)


def reasons(world, name="web"):
    """Of the last pass."""
    return [each.reason for each in world.summary.problems if each.service == f"default/{name}"]
