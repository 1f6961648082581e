"""Ways to break a Service in a World. Each takes the World; the last of a series returns the name to explain."""

import math

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.events import write_on_node
from opnsense_lab.manifests import service
from opnsense_lab.simulator import SHOW_STATES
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
        for each in acts[:-1]:
            each(world)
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
    [lock] = (each for name, each in world.cluster.objects["Lease"].items() if name.endswith("-lock"))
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


def web(_):
    return "web"


def use_the_lan(world):
    world.use_the_lan()


def exists(manifest, **settings):
    """Someone creates it, and no pass runs."""

    def act(world):
        world.settings |= settings
        world.create(manifest)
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


def flap(world):
    for is_ready in (False, True, False, True):
        world.set_ready("node-2", is_ready)
        world.reconcile()
    return "web"


def the_loop_finds(*states):
    def act(world):
        with world.connected():
            for state in states:
                write_on_node(Api(), "node-2", event_for("node-2", state, 10256))
        return "web"

    return act


def lose_a_node_whose_states_cannot_be_cleared(world):
    grant(world, but=[SHOW_STATES])
    world.reconcile(clear_states=True)
    world.firewall.states.connect("198.18.0.1", "203.0.113.10", 80, TWO, int(world.rules("web")[0]["local-port"]))
    del world.cluster.objects["Node"]["node-2"]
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
