"""Ways to break a Service in a World. Each takes the World; the last of a series returns the name to explain."""

import math
from copy import deepcopy

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.events import write_on_node
from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import HA_STATUS
from opnsense_lb.loop.nodes.telling import event_for
from support.old_balancer import OldBalancer, classless
from support.pf import TWO, grant

WAN = {"name": "wan", "addresses": "203.0.113.10-203.0.113.12"}
LAN = {"name": "lan", "addresses": "192.0.2.100-192.0.2.109", "interface": "lan"}
NAMED = {"opnsense.org/hostnames": "new.home.example"}


def arrives(*ports, settings=None, **spec):
    """A Service named new comes, and a pass runs."""

    def act(world):
        world.create(service("new", *ports, **spec))
        world.attempt(**settings or {})
        return "new"

    return act


def then(*acts):
    def act(world):
        for step in acts[:-1]:
            step(world)
        return acts[-1](world)

    return act


def a_pass(**settings):
    return lambda world: world.attempt(**settings) and "web"


def edit_rule(**fields):
    return lambda world: world.admin.edit(next(iter(world.firewall.saved.rules)), fields)


def deny(method, part_of_path):
    return lambda world: world.deny(method, part_of_path)


def firewall(fault, *arguments, **options):
    return lambda world: getattr(world.firewall, fault)(*arguments, **options)


def pass_in_an_outage(world):
    world.create(service("new"))
    with world.outage():
        world.attempt()
    return "new"


def firewall_down(world):
    world.firewall.calls_left = 0


def move_a_pool_whose_address_is_in_use(world):
    routed = {"name": "routed", "addresses": "198.18.0.10"}
    arrives(annotations={"opnsense.org/pool": "routed"}, settings={"pools": [WAN, routed]})(world)
    world.admin.add_rule(destination="198.18.0.10", port=25)
    world.attempt(pools=[WAN, routed | {"interface": "opt1"}])
    return "new"


def unwatched_namespace(world):
    world.create(service("new", namespace="shop"))
    world.settings["namespaces"] = ["default", "shop"]
    return "shop/new"


def created(*ports, **spec):
    return lambda world: world.create(service("new", *ports, **spec)) or "new"


def hold_the_lock(world):
    [lock] = (lease for name, lease in world.cluster.objects["Lease"].items() if name.endswith("-lock"))
    lock["spec"]["holderIdentity"] = "laptop_41"


def rewrite_the_status(world):
    world.write_status("web", "192.0.2.11")
    fields = {"f:status": {"f:loadBalancer": {}}}
    world.services["web"]["metadata"]["managedFields"] = [{"manager": "k3s", "fieldsV1": fields}]
    return "web"


def delete_with_a_former_finalizer(world):
    world.services["web"]["metadata"]["finalizers"].append("service.kubernetes.io/load-balancer-cleanup")
    world.delete("web")
    return a_pass()(world)


def remove(kind):
    def act(world):
        world.admin.delete(next(iter(getattr(world.firewall.saved, kind))))
        return "web"

    return act


def take_the_address_down(world):
    world.firewall.network.to_remove.add("203.0.113.10")
    world.firewall.network.reconfigure({})
    return "web"


def as_another_cluster(world):
    world.cluster.uid = "rebuilt"
    return "web"


def differ_from_the_chart(world):
    [record] = world.cluster.objects["ConfigMap"].values()
    record["data"]["origin"] = "chart"
    world.settings["pools"] = [WAN | {"source_ranges": "10.0.0.0/8"}]
    return "web"


def web(_):
    return "web"


def use_the_lan(world):
    world.use_the_lan()


def exists(manifest, **settings):
    """Someone creates it, and no pass runs."""

    def act(world):
        world.settings |= settings
        world.create(deepcopy(manifest))  # A pass changes it, and several tests share a case.
        return "new"

    return act


def a_pass_for_new(world):
    world.attempt()
    return "new"


def fight_over_the_status(world):
    world.create(classless("new", showing="203.0.113.12"))
    OldBalancer(world, new=["203.0.113.12"])
    world.attempt(default_class=True)
    return "new"


def fail_every_load(world):
    world.firewall.faults.failed_loads = math.inf


def keep_a_removed_port(world):
    world.set_ports("web", 80, 82)
    world.reconcile(verify=True)
    fail_every_load(world)
    world.set_ports("web", 80)
    world.reconcile()
    return "web"


def flap(world):
    for is_ready in (False, True, False, True):
        world.set_ready("node-2", is_ready)
        world.reconcile()
    return "web"


def exclude_every_node(world):
    for each in world.cluster.objects["Node"].values():
        each["metadata"].setdefault("labels", {})["node.kubernetes.io/exclude-from-external-load-balancers"] = ""


def the_loop_finds(*states):
    def act(world):
        with world.connected():
            for state in states:
                write_on_node(Api(world.checked_settings()), "node-2", event_for("node-2", state, 10256))
        return "web"

    return act


def lose_a_node_whose_states_cannot_be_cleared(world):
    grant(world)
    world.reconcile(clear_states=True)
    world.firewall.states.connect("198.18.0.1", "203.0.113.10", 80, TWO, int(world.rules("web")[0]["local-port"]))
    del world.cluster.objects["Node"]["node-2"]
    world.firewall.fail("query_states")
    return a_pass()(world)


def stop_unbound(world):
    world.firewall.unbound.is_running = False
    return "new"


def delete_the_override(world):
    world.admin.delete(next(iter(world.firewall.saved.host_overrides)))
    return "new"


def reset_a_live_table(world):
    grant(world)
    world.settle(live_tables=True)
    world.set_ready("node-2", False)
    world.reconcile()
    world.firewall.tables.live[world.rules("web")[0]["target"]].add(TWO)
    return "web"


def lose_the_address(world):
    """new goes, and another Service takes its address."""
    arrives()(world)
    world.delete("new")
    world.settle()
    world.create(service("other", loadBalancerIP="203.0.113.11"))
    world.settle()


def join_a_pair_that_cannot_be_synced(world):
    grant(world, but=[HA_STATUS])
    world.admin.add_vip("203.0.113.4/24", mode="carp")
    world.clock.sleep(3600)
    return a_pass()(world)


def lose_the_prefix(world):
    pools = [WAN, {"name": "six", "addresses": "2001:db8:1::100/120"}]
    arrives(ipFamilies=["IPv6"], settings={"pools": pools})(world)
    world.admin.change_prefix("wan", "2001:db8:9::2/64")
    world.clock.sleep(3600)
    return a_pass_for_new(world)


# By Event reason: how to break a Service that way, its step, and words of the cause or the fix.
BREAKS = {
    "NoVIP": (arrives(loadBalancerIP="junk"), "request", '"junk" is not an IP address'),
    "SourceRangesRefused": (arrives(loadBalancerSourceRanges=["junk"]), "request", "Write it like"),
    "EmptyAlias": (
        then(lambda w: w.admin.add_list("Nobody", []), arrives(annotations={"opnsense.org/allow-from": "Nobody"})),
        "request",
        '"Nobody" has no entries',
    ),
    "PoolFull": (arrives(settings={"pools": ["203.0.113.10"]}), "pool", "default/web holds it"),
    "QuotaReached": (arrives(settings={"pools": [WAN | {"max_per_namespace": 1}]}), "pool", "max_per_namespace"),
    "PoolUnusable": (
        arrives(annotations={"opnsense.org/pool": "lan"}, settings={"pools": [WAN, LAN | {"interface": "opt9"}]}),
        "pool",
        "opt9",
    ),
    "PortRefused": (arrives(80, "9/sctp"), "forward", "9/sctp"),
    "NoBackends": (
        then(lambda w: w.create(node("node-1", "192.0.2.11", ready=False)), arrives(externalTrafficPolicy="Local")),
        "nodes",
        "node-1, which is not Ready",
    ),
    "ForeignRule": (
        then(lambda w: w.admin.add_rule(destination="wanip", port=80, descr="Intranet", sequence=1), a_pass()),
        "earlier rules",
        '"Intranet" comes first',
    ),
    "RuleDisabled": (then(edit_rule(disabled="1"), a_pass()), "forward", "Enable it"),
    "NotAllowed": (then(a_pass(), a_pass(pools=[WAN | {"namespaces": "team"}])), "pool", "closed to namespace"),
    "LeftOnFirewall": (move_a_pool_whose_address_is_in_use, "virtual IP", "stays on wan"),
    "ClaimFailed": (then(deny("PATCH", "/services/new"), arrives()), "pass", "A policy denies it"),
    "StatusPatchFailed": (then(deny("PATCH", "/new/status"), arrives()), "status", "A policy denies it"),
    "EnsureVIPFailed": (then(firewall("refuse", "vip_settings/set"), arrives()), "virtual IP", "Not now"),
    "ApplyNATRulesFailed": (then(firewall("refuse", "d_nat/set"), arrives()), "forward", "Not now"),
    "FirewallUnavailable": (pass_in_an_outage, "firewall", "firewall.invalid"),
    "CleanupBlocked": (
        then(firewall("refuse", "del_rule"), lambda w: w.delete("web"), a_pass()),
        "pass",
        "kubectl -n default patch service web",
    ),
    "OrphansCleaned": (lambda w: w.delete("web", force=True) or "web", "class", "its rules are still open"),
    "NamespaceUnreadable": (then(deny("GET", "/shop/"), unwatched_namespace), "class", "A policy denies it"),
    "PublishRefused": (arrives(annotations={"opnsense.org/publish": "wan"}), "request", "publish: true"),
    "NotTakenOver": (
        then(exists(classless("new", showing=["203.0.113.11", "203.0.113.12"]), default_class=True), a_pass_for_new),
        "status",
        "List all its addresses",
    ),
    "StatusConflict": (fight_over_the_status, "class", "Stop that load balancer"),
    "HairpinFailed": (
        then(use_the_lan, lambda w: w.admin.set_outbound_mode("automatic"), a_pass()),
        "way back",
        "set the mode to Hybrid",
    ),
    "HairpinOff": (arrives(8080, settings={"pools": [LAN, WAN]}), "way back", "Source NAT"),
    "NoFailover": (
        join_a_pair_that_cannot_be_synced,
        "firewall",
        "HA backup",
    ),
    "PrefixLost": (lose_the_prefix, "pool", "a prefix that wan has lost"),
    "HostnameRefused": (
        then(use_the_lan, arrives(annotations={"opnsense.org/hostnames": "new.example.org"})),
        "host names",
        "outside opnsense_lb_dns_domains",
    ),
    "ForwardNotLoaded": (then(grant, fail_every_load, arrives(settings={"verify": True})), "forward", "syntax error"),
}
# These leave a Service working.
MENTIONS = {
    "ForwardStillLoaded": (then(grant, keep_a_removed_port), "forward", "pf still forwards"),
    "ExposureChanged": (
        then(lambda w: w.edit("web", loadBalancerSourceRanges=["10.0.0.0/8"]), a_pass()),
        "forward",
        "from anyone. Now: 80/tcp at 203.0.113.10 on wan, from 10.0.0.0/8",
    ),
    "AddressOutsidePools": (a_pass(pools=["203.0.113.12"]), "pool", "No pool holds 203.0.113.10"),
    "AddressInUse": (
        then(lambda w: w.create(service("old", type="ClusterIP", externalIPs=["203.0.113.10"])), a_pass()),
        "pool",
        "default/old",
    ),
    "RequestUnmet": (arrives(externalIPs=["203.0.113.12"]), "request", "externalIPs"),
    "AddressLost": (then(lose_the_address, arrives()), "pool", "default/other holds that now"),
    "MemoryUnavailable": (then(deny("GET", "-state"), a_pass()), "pass", "Grant get, create and update"),
    "SyncFailed": (
        then(firewall("fail", "hasync_status"), arrives(settings={"ha_sync": True})),
        "firewall",
        "High Availability",
    ),
    "ForeignFault": (then(lambda w: w.admin.add_unloadable_alias(), arrives()), "firewall", "Countries"),
    "Synced": (web, "status", "203.0.113.10"),
    "NodeUnhealthy": (then(lambda w: w.judge({"node-2": "dead"}), a_pass()), "nodes", "node-2 does not answer"),
    "NodeHealthy": (the_loop_finds("dead", "alive"), "nodes", "node-2 passes"),
    "NodeNotJudged": (the_loop_finds("never_answered"), "nodes", "port 10256"),
    "HealthChecksLapsed": (
        then(lambda w: w.judge({"node-2": "dead"}), lambda w: w.clock.sleep(60), a_pass()),
        "nodes",
        "which node-2 had failed",
    ),
    "NodeUnreachable": (then(lambda w: w.create(node("node-4", "10.9.0.4")), a_pass()), "nodes", "node-4"),
    "NodesExcluded": (then(exclude_every_node, a_pass()), "nodes", "traffic that no other node can take"),
    "NodeWaiting": (flap, "nodes", "node-2 has flapped"),
    "LiveTablesUnavailable": (a_pass(live_tables=True), "table", "privilege"),
    "VerifyUnavailable": (a_pass(verify=True), "forward", "privilege"),
    "StatesLeft": (lose_a_node_whose_states_cannot_be_cleared, "forward", "to 192.0.2.12"),
}
