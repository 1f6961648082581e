"""An address that anything else has is not handed out, and a Service that holds one is told."""

import pytest

from opnsense_lab.manifests import node, service
from support.world import World

USED, NEXT = "192.0.2.240", "192.0.2.241"
POOL = {"addresses": "192.0.2.240/29", "interface": "lan"}


def a_node(kind="InternalIP", **spec):
    made = node("node-9", "192.0.2.19") | {"spec": spec}
    made["status"]["addresses"] += [] if spec else [{"type": kind, "address": USED}]
    return made


def outside_the_selector(world):
    world.settings["node_selector"] = "edge=yes"
    world.create(node("node-1", "192.0.2.11", labels={"edge": "yes"}), node("node-9", USED))


def a_forward_to_an_alias(world):
    world.admin.add_alias("mail_servers", [USED])
    world.admin.add_rule(port=25, target="mail_servers", descr="Mail")


SHOWN = {"status": {"loadBalancer": {"ingress": [{"ip": USED}]}}}
USES = {
    "a second InternalIP": (lambda w: w.create(a_node()), "a node's address"),
    "an ExternalIP": (lambda w: w.create(a_node("ExternalIP")), "a node's address"),
    "a node outside the selector": (outside_the_selector, "a node's address"),
    "a pod network": (lambda w: w.create(a_node(podCIDRs=[f"{USED}/32"])), "in the pod network of node node-9"),
    "externalIPs": (lambda w: w.create(service("x", type="ClusterIP", externalIPs=[USED])), "externalIPs of default/x"),
    "a cluster IP": (lambda w: w.create(service("x", type="ClusterIP", clusterIPs=[USED])), "cluster IP of default/x"),
    "another balancer's": (lambda w: w.create(service("x", loadBalancerClass=None) | SHOWN), "status of default/x"),
    "a forward's target": (lambda w: w.admin.add_rule(port=25, target=USED, descr="Mail"), 'rule "Mail"'),
    "a forward's target alias": (a_forward_to_an_alias, 'rule "Mail"'),
}


@pytest.mark.parametrize("mode", ["alias", "existing"])
@pytest.mark.parametrize("use", USES)
def test_it_is_neither_assigned_nor_given_to_one_that_asks_or_claims(world, use, mode):
    arrange, named = USES[use]
    arrange(world)
    world.create(service("any", 8080), service("asks", 8080, loadBalancerIP=USED))
    world.forge_claim("any", USED)
    world.settle(pools=[POOL | {"mode": mode}])
    assert (world.addresses()["any"], world.addresses()["asks"]) == ([NEXT], [])
    assert named in world.warnings("asks")[0]


@pytest.mark.parametrize("use", USES)
def test_a_holder_keeps_its_address_and_is_told_and_so_is_the_doctor(world, use):
    arrange, named = USES[use]
    world.create(service("web", 8080))
    world.reconcile(pools=[POOL], hairpin=False)
    arrange(world)
    world.settle()
    [warning] = world.warnings("web")
    assert (world.addresses()["web"], warning.startswith("AddressInUse"), named in warning) == ([USED], True, True)
    assert f"warning services: default/web: {warning}" in world.doctor()


@pytest.mark.parametrize("others", [True, False], ids=["among others", "alone"])
def test_a_node_that_takes_a_held_address_is_never_a_backend(world, others):
    world.create(service("web", 8080))
    world.reconcile(pools=[POOL])
    if not others:
        world.cluster.objects["Node"].clear()
    world.create(node("node-9", USED))
    world.reconcile()
    assert world.backends("web") == ["192.0.2.11", "192.0.2.12", "192.0.2.13"] * others


def test_a_service_may_have_and_share_an_address_that_it_lists_in_its_own_external_ips(world):
    key = {"opnsense.org/sharing-key": "k"}
    world.create(
        service("a", 25, annotations=key, loadBalancerIP=USED, externalIPs=[USED]), service("b", 26, annotations=key)
    )
    world.settle(pools=[POOL], hairpin=False)
    assert (world.addresses(), world.warnings("a"), world.warnings("b")) == ({"a": [USED], "b": [USED]}, [], [])


@pytest.mark.parametrize(
    ("spared", "mode", "served"),
    [("(self)", "alias", True), ("lanip", "alias", True), ("wanip", "alias", False), ("(self)", "existing", False)],
)
def test_a_redirect_of_all_but_the_firewalls_own_addresses_spares_a_virtual_ip(world, spared, mode, served):
    world.admin.add_rule(interface="lan", protocol="udp", port=53, destination=spared, **{"destination.not": True})
    world.create(service("dns", "53/udp", loadBalancerIP="192.0.2.245"))
    world.settle(pools=[POOL | {"mode": mode}], hairpin=False)
    assert (bool(world.forwards()), not world.warnings("dns")) == (served, served)


@pytest.mark.parametrize(("name", "port"), [("domain-s", 853), ("ldaps", 636), ("sip-tls", 5061), ("submissions", 465)])
def test_the_port_names_of_the_development_branch_are_understood(name, port):
    world = World("development")
    world.admin.add_rule(destination="203.0.113.10", port=name)
    world.create(service("web", port))
    world.settle(pools={"addresses": "203.0.113.10-203.0.113.11", "mode": "existing"})
    assert world.addresses()["web"] == ["203.0.113.11"]


def test_a_long_alias_of_the_administrators_still_counts_and_does_not_bloat_the_snapshot(world):
    world.admin.add_alias("long", [*(f"10.1.{n}.1" for n in range(250)), "203.0.113.10", "203.0.113.2"])
    world.admin.add_rule(destination="long", port=443, descr="Long")
    world.create(service("web"), service("home", 443, annotations={"opnsense.org/pool": "home"}))
    world.settle(
        pools=[{"addresses": "203.0.113.10-203.0.113.11"}, {"name": "home", "mode": "interface", "ports": 443}]
    )
    assert world.addresses() == {"web": ["203.0.113.11"], "home": []}
    assert world.snapshot(world.checked_settings()).firewall.foreign_rules[-1].addresses.size == 2


def test_partners_that_both_list_their_address_in_external_ips_are_served(world):
    asked = {
        "annotations": {"opnsense.org/sharing-key": "k"},
        "loadBalancerIP": "192.0.2.245",
        "externalIPs": ["192.0.2.245"],
    }
    world.create(service("tcp", 53, **asked), service("udp", "53/udp", **asked))
    world.settle(pools=[POOL])
    assert world.addresses() == {"tcp": ["192.0.2.245"], "udp": ["192.0.2.245"]}
