"""Which watch events call for a pass."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.pools import read_pools
from opnsense_lab.manifests import LOAD_BALANCER_CLASS, endpoint_slice, node, service
from opnsense_lb.loop.fingerprints import Nodes, Pauses, Services, Slices
from opnsense_lb.loop.schedule import Urgency
from support.old_balancer import status_showing
from support.publishing import FINALIZER as PUBLISHING_FINALIZER
from support.publishing import PUBLISH, SHOWN, showing, theirs
from support.runners import STATE, lease
from support.scene import CLAIM, FINALIZER
from support.world import World

SERVED = {"loadBalancer": {"ingress": [{"ip": "203.0.113.10", "ipMode": "Proxy"}]}}


def stored(manifest, status=None, **metadata):
    metadata = {"uid": "1", "creationTimestamp": "2030-01-01T00:00:00Z", **manifest["metadata"], **metadata}
    return {**manifest, "metadata": metadata, "status": status}


@pytest.fixture
def services():
    known = Services(World().checked_settings())
    assert known.see("ADDED", stored(service("web")))
    return known


@pytest.mark.parametrize(
    "edited",
    [
        stored(service("web", 443)),
        stored(service("web", externalTrafficPolicy="Local")),
        stored(service("web", sessionAffinity="ClientIP")),
        stored(service("web", loadBalancerSourceRanges=["198.51.100.0/24"])),
        stored(service("web", annotations={"metallb.io/address-pool": "dmz"})),
        stored(service("web", type="NodePort")),
        stored(service("web"), deletionTimestamp="2030-01-02T00:00:00Z"),
        stored(service("web"), uid="2"),
    ],
)
def test_an_edit_that_a_plan_depends_on_matters_once(services, edited):
    assert [services.see("MODIFIED", edited), services.see("MODIFIED", edited)] == [True, False]


def test_our_own_writes_do_not_matter(services):
    claimed = {"finalizers": [FINALIZER], "annotations": {CLAIM: "uid=1 addresses=203.0.113.10"}}
    ready = {"type": "Ready", "status": "True", "reason": "Synced", "message": "opnsense-lb: It forwards."}
    assert not services.see("MODIFIED", stored(service("web"), **claimed))
    assert not services.see("MODIFIED", stored(service("web"), SERVED | {"conditions": [ready]}, **claimed))


def test_a_service_that_changes_its_type_matters_and_its_release_does_not(services):
    assert services.see("MODIFIED", stored(service("web", type="NodePort"), finalizers=[FINALIZER]))
    assert not services.see("MODIFIED", stored(service("web", type="NodePort")))
    assert services.see("MODIFIED", stored(service("web")))


def test_a_service_with_no_class_matters_if_it_is_or_may_become_ours():
    world = World()

    def matters(default_class, status=None, **metadata):
        world.settings |= {"default_class": default_class}
        known = Services(world.checked_settings())
        known.see("ADDED", stored(service("web", loadBalancerClass=None), status, **metadata))
        return known.see("MODIFIED", stored(service("web", 443, loadBalancerClass=None), status, **metadata))

    mark = {"opnsense.org/taken-over": f"uid=1 class={LOAD_BALANCER_CLASS} shown=203.0.113.10"}
    assert [matters(True), matters(True, SERVED), matters(True, SERVED, annotations=mark)] == [True] * 3
    assert [matters(None), matters(False), matters(True, status_showing("10.0.0.1"))] == [False] * 3


def test_the_start_and_the_end_of_a_status_conflict_matter():
    world = World()
    world.settings["default_class"] = True
    known, web = Services(world.checked_settings()), service("web", loadBalancerClass=None)
    known.see("ADDED", stored(web))
    assert known.see("MODIFIED", stored(web, annotations={"opnsense.org/status-rewrites": "count=3 last=1"}))
    assert known.see("MODIFIED", stored(web))


def test_a_label_matters_only_if_a_pool_selects_by_it():
    world = World()
    world.settings["pools"] = [{"addresses": "203.0.113.10", "service_selector": "tier=edge"}]
    known = Services(world.checked_settings())
    known.see("ADDED", stored(service("web")))
    changes = ({"version": "2"}, {"tier": "inner"}, {"tier": "edge"})
    assert [known.see("MODIFIED", stored(service("web"), labels=each)) for each in changes] == [False, False, True]


def test_a_service_that_vanishes_unreleased_matters(services):
    assert services.see("DELETED", stored(service("web")))


def test_a_new_list_matters_only_if_it_differs(services):
    assert not services.see_all([stored(service("web"), SERVED), stored(service("inner", type="ClusterIP"))])
    assert services.see_all([])


def test_a_list_that_fails_halfway_hides_no_change(services):
    def halfway():
        yield stored(service("web", 443))
        raise ConnectionError

    with pytest.raises(ConnectionError):
        services.see_all(halfway())
    assert services.see_all([stored(service("web", 443))])


@pytest.mark.parametrize(
    "wish", [{"externalTrafficPolicy": "Local"}, {"annotations": {"opnsense.org/host-ports": "50000/udp"}}], ids=str
)
def test_a_slice_matters_once_its_service_follows_its_pods_even_if_it_came_first(services, wish):
    slices = Slices(services)
    assert not slices.see("ADDED", endpoint_slice("web", "node-1"))
    services.see("MODIFIED", stored(service("web", **wish)))
    assert not slices.see("MODIFIED", endpoint_slice("web", "node-1", "node-1"))
    assert not slices.see("ADDED", endpoint_slice("web", "node-2", name="starting", ready=False))
    assert not slices.see("ADDED", endpoint_slice("web", "node-2", namespace="shop"))
    assert slices.see("MODIFIED", endpoint_slice("web", "node-1", ready=False, serving=True, terminating=True))
    assert slices.see("MODIFIED", endpoint_slice("other", "node-1", name="web-ipv4"))


def test_a_node_matters_when_its_address_or_fitness_changes():
    nodes, cordon = Nodes(), [{"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]
    assert nodes.see("ADDED", node("a", "192.0.2.11"))
    assert not nodes.see("MODIFIED", node("a", "192.0.2.11", labels={"zone": "attic"}, taints=cordon))
    assert nodes.see("MODIFIED", node("a", "192.0.2.12"))
    assert nodes.see("MODIFIED", node("a", "192.0.2.12", ready=False))


@pytest.mark.parametrize("spec", [{}, {"type": "ClusterIP"}], ids=["ours", "another"])
def test_external_ips_matter_if_a_pool_holds_them(spec):
    known = Services(replace(World().checked_settings(), pools=read_pools("10.0.0.1")))
    known.see("ADDED", stored(service("web", **spec)))
    seen = [
        known.see("MODIFIED", stored(service("web", externalIPs=[each], **spec))) for each in ("10.0.0.2", "10.0.0.1")
    ]
    assert seen == [False, True]


def test_the_status_of_another_balancers_service_matters_only_while_we_publish_it(services):
    def see(*at, **metadata):
        return services.see("MODIFIED", stored(theirs("other"), showing(*at), **metadata))

    assert [see("192.0.2.200", annotations={}), see("192.0.2.201", annotations={})] == [False, False]
    assert see("192.0.2.201")
    held = {"finalizers": [PUBLISHING_FINALIZER], "annotations": {PUBLISH: "wan", SHOWN: "203.0.113.10"}}
    assert [see("192.0.2.201", **held), see("192.0.2.202", **held), see(**held)] == [False, True, True]
    assert [see(**held | {"annotations": {}}), see(annotations={})] == [True, False]


def urgency(known, happened, manifest):
    assert known.see(happened, manifest)
    return known.urgency


def test_only_a_new_service_and_its_first_pods_may_wait_for_a_batch(services):
    slices, nodes, game = Slices(services), Nodes(), service("game", externalTrafficPolicy="Local")
    assert urgency(services, "ADDED", stored(game)) == Urgency.ARRIVAL
    assert urgency(slices, "ADDED", endpoint_slice("game", "node-1")) == Urgency.ARRIVAL
    services.see("MODIFIED", stored(game, SERVED))
    assert urgency(slices, "MODIFIED", endpoint_slice("game", "node-1", "node-2")) == Urgency.CHANGE
    assert urgency(nodes, "ADDED", node("a", "192.0.2.11")) == Urgency.CHANGE
    for known, happened, manifest in [
        (slices, "MODIFIED", endpoint_slice("game", "node-2")),
        (nodes, "MODIFIED", node("a", "192.0.2.11", ready=False)),
        (services, "MODIFIED", stored(service("web", loadBalancerSourceRanges=["198.51.100.0/24"]))),
        (services, "DELETED", stored(game)),
    ]:
        assert urgency(known, happened, manifest) == Urgency.CLOSING
    assert services.see_all([stored(service("new"))])
    assert services.urgency == Urgency.CLOSING


def test_a_slices_port_names_matter_and_so_does_an_endpoint_without_a_node(services):
    services.see("MODIFIED", stored(service("web", externalTrafficPolicy="Local")))
    slices, pods = Slices(services), endpoint_slice("web", "node-1")
    slices.see("ADDED", pods | {"ports": [{"name": "smtp"}, {"name": "imap"}]})
    assert not slices.see("MODIFIED", pods | {"ports": [{"name": "imap"}, {"name": "smtp"}]})
    assert urgency(slices, "MODIFIED", pods | {"ports": [{"name": "imap"}]}) == Urgency.CLOSING
    assert slices.see("ADDED", endpoint_slice("web", name="gateway") | {"endpoints": [{"addresses": ["192.0.2.9"]}]})


@pytest.mark.parametrize("annotation", ["service.cilium.io/node", "service.cilium.io/node-selector"])
def test_a_nodes_labels_matter_only_while_a_service_selects_by_them(services, annotation):
    nodes = Nodes(services.select_nodes)
    nodes.see("ADDED", node("a", "192.0.2.11"))
    assert services.see("MODIFIED", stored(service("web", annotations={annotation: "edge"})))
    assert nodes.see("MODIFIED", node("a", "192.0.2.11", labels={"zone": "attic"}))
    assert services.see("MODIFIED", stored(service("web")))
    assert not nodes.see("MODIFIED", node("a", "192.0.2.11"))


def test_a_node_is_probed_at_the_address_that_the_site_chose():
    world, nodes, state = World(), Nodes(), Pauses()
    world.create(service("web"))
    world.reconcile()
    nodes.see_all([node("a", "100.64.0.1", probed=True)])
    assert nodes.see("MODIFIED", node("a", "100.64.0.1", "192.0.2.11", probed=True))
    assert str(nodes.probed(state.site)[0].addresses[0]) == "100.64.0.1"
    assert not state.see("ADDED", lease(world, STATE))
    assert str(nodes.probed(state.site)[0].addresses[0]) == "192.0.2.11"
