"""Who gets through the simulated firewall, by its loaded rules."""

STRANGER = "198.18.0.9"


def reaches(world, address, port, *, client=STRANGER, on="wan", protocol="tcp"):
    """Where such a packet goes, as sorted (address, port). Empty if it is not forwarded, or the filter stops it."""
    trace = world.firewall.trace(on, client, address, port, protocol)
    return sorted(trace.forwarded_to) if trace.passed else []


def nodes_behind(world, address, port, **packet):
    return [node for node, _ in reaches(world, address, port, **packet)]


def node_port(world, name, index=0):
    return world.services[name]["spec"]["ports"][index]["nodePort"]
