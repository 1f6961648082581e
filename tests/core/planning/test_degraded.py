"""A Service that has its address and loses traffic all the same is still `served`, and is marked as degraded."""

import math

import pytest

from opnsense_lab.manifests import endpoint_slice, node, service
from support.pf import grant

LAN = [{"addresses": "192.0.2.100-192.0.2.109", "interface": "lan"}]


def standing(world, **settings):
    """What `plan`, `status`, the metric's source, the role's result and the Ready condition say of web."""
    world.attempt(ready_condition=True, **settings)
    [ready] = world.services["web"]["status"]["conditions"]
    result = world.play().results["result"]["services"]["default/web"]
    rows = world.play(check=True).results["summary"]["services"]
    [row] = (each for each in rows if each["service"] == "default/web")
    assert (row["state"], row["degraded"]) == (result["state"], result["degraded"])
    assert list(world.summary.degraded.get("default/web", ())) == row["degraded"]
    assert all(list(each.degraded) == row["degraded"] for each in world.status().frontends)
    return row["state"], row["degraded"], ready["status"], ready["reason"]


def test_a_service_whose_only_node_is_down_is_degraded_until_it_is_back(world):
    world.create(service("web", externalTrafficPolicy="Local"), endpoint_slice("web", "node-1"))
    assert standing(world) == ("served", [], "True", "Synced")
    world.create(node("node-1", "192.0.2.11", ready=False))
    assert standing(world) == ("served", ["NoBackends"], "False", "NoBackends")
    assert world.summary.degraded == {"default/web": ("NoBackends",)}
    world.create(node("node-1", "192.0.2.11"))
    assert standing(world) == ("served", [], "True", "Synced")


def test_a_service_whose_only_node_fails_its_health_check_is_degraded(world):
    world.create(service("web", externalTrafficPolicy="Local"), endpoint_slice("web", "node-1"))
    world.settle()
    world.judge({"node-1": "dead"})
    assert standing(world) == ("served", ["NoBackends"], "False", "NoBackends")


def test_a_forward_that_pf_has_not_loaded_degrades(world):
    grant(world)
    world.create(service("web"))
    world.firewall.faults.failed_loads = math.inf
    assert standing(world, verify=True) == ("served", ["ForwardNotLoaded"], "False", "ForwardNotLoaded")


def test_it_stays_degraded_while_the_firewall_refuses_another_services_change(world):
    grant(world)
    world.create(service("web"))
    world.firewall.faults.failed_loads = math.inf
    world.attempt(verify=True)
    world.create(service("other", 8443))
    world.firewall.refuse("d_nat", naming="8443")
    world.attempt()
    assert standing(world) == ("served", ["ForwardNotLoaded"], "False", "ForwardNotLoaded")
    world.firewall.behave()
    world.firewall.faults.failed_loads = 0
    assert standing(world) == ("served", [], "True", "Synced")


def test_a_port_that_the_anti_lockout_rule_catches_degrades(world):
    world.create(service("web", 443))
    assert standing(world, pools=LAN, hairpin=False) == ("served", ["ForeignRule"], "False", "ForeignRule")


def test_a_port_that_is_not_forwarded_degrades(world):
    world.create(service("web", 80, "9/sctp"))
    assert standing(world) == ("served", ["PortRefused"], "False", "PortRefused")


def test_a_rule_that_the_firewall_refuses_degrades(world):
    world.create(service("web", 80))
    world.settle()
    world.set_ports("web", 80, 8443)
    world.firewall.refuse("d_nat", naming="8443")
    world.attempt()
    assert world.summary.degraded == {"default/web": ("ApplyNATRulesFailed",)}


@pytest.mark.parametrize(
    "rule",
    [
        {"port": 25},
        {"port": 80, "sequence": 900_000},
        {"port": 80, "interface": "lan"},
    ],
    ids=["another port", "a later rule", "another interface"],
)
def test_someone_elses_rule_that_takes_no_traffic_does_not_degrade(world, rule):
    world.create(service("web", 80))
    world.settle()
    world.admin.add_rule(destination="203.0.113.10", **rule)
    assert standing(world) == ("served", [], "True", "Synced")
    assert world.warnings("web")[-1].startswith("ForeignRule")


def test_a_pending_service_is_not_degraded(world):
    world.create(service("web", "9/sctp"))
    assert standing(world)[:2] == ("pending", [])
