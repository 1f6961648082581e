"""A LAN where another load balancer runs, and pools on the WANs to publish in."""

from opnsense_lab.manifests import service

PUBLISH, PORTS, CLASS = (f"opnsense.org/publish{each}" for each in ("", "-ports", "-class"))
SHOWN, CLAIM = "opnsense.org/published-addresses", "opnsense.org/publish-claim"
FINALIZER = "publish.opnsense.org/opnsense-org-opnsense-lb"
TARGETS = ["192.0.2.200-192.0.2.219", "2001:db8:2::200-2001:db8:2::219"]
LAN = {"name": "lan", "interface": "lan", "addresses": ["192.0.2.240-192.0.2.250", "2001:db8:2::f0-2001:db8:2::ff"]}
UNSET = {"name": "wan", "addresses": "203.0.113.10-203.0.113.20", "auto_assign": False}
WAN = UNSET | {"publish": True, "publish_targets": TARGETS}
BACKUP = {"name": "backup", "interface": "opt1", "mode": "interface", "ports": [8080, 8443], "publish": True}


def ours(name, *ports, annotations=None, **spec):
    """Not on port 80 unless asked, which the anti-lockout rule takes on the LAN."""
    return service(name, *ports or [8080], annotations={PUBLISH: "wan"} | (annotations or {}), **spec)


def theirs(name, *ports, at=("192.0.2.200",), **spec):
    """A Service with no class, to which another load balancer has given these addresses."""
    return ours(name, *ports, **{"loadBalancerClass": None} | spec) | {"status": showing(*at)}


def showing(*addresses):
    return {"loadBalancer": {"ingress": [{"ip": address, "ipMode": "VIP"} for address in addresses]}}


def published(world):
    annotations = {name: each["metadata"]["annotations"] for name, each in world.services.items()}
    return {name: each[SHOWN] for name, each in annotations.items() if SHOWN in each}


def routes(scene, name=None):
    """Each live published rule, as "address port/protocol -> targets port"."""
    return sorted(
        f"{rule['destination.network']} {rule['destination.port']}/{rule['protocol']} -> "
        f"{','.join(scene.members(rule['target']))} {rule['local-port']}"
        for rule in scene.rules(name)
        if "@" in rule["descr"]
    )
