"""What Cilium, kube-vip, k3s and an old MetalLB leave behind."""

from copy import deepcopy

import pytest
from core import oracle
from core.test_import import RANGE, cilium, imported

from opnsense_lab.server import Response
from support.old_balancer import OldBalancer, classless, custom
from support.publishing import LAN

SHARED, NODES = "192.0.2.245", ["192.0.2.11", "192.0.2.12", "192.0.2.13"]


def sharing(namespace, port, names, key="k", **options):
    annotations = {"lbipam.cilium.io/sharing-key": key, "lbipam.cilium.io/sharing-cross-namespace": names}
    return classless("web", port, namespace=namespace, annotations=annotations, **options)


def forwarded(world):
    return sorted((rule["destination.network"], int(rule["destination.port"])) for rule in world.rules())


@pytest.mark.parametrize("names", ["shop", "other,shop", "*"])
def test_namespaces_that_name_each_other_go_on_sharing(world, names):
    world.create(sharing("shop", 8001, "blog", showing=SHARED), sharing("blog", 8002, names, showing=SHARED))
    world.settle(pools=imported(world, cilium())[0], default_class=True, hairpin=False)
    assert (set(forwarded(world)), world.warnings("blog/web")) == ({(SHARED, 8001), (SHARED, 8002)}, [])

    world.create(sharing("other", 8003, "*", loadBalancerIP=SHARED))
    world.settle()
    assert world.addresses()["other/web"] == []


@pytest.mark.parametrize(
    ("first", "second", "key", "is_shared"),
    [("blog", "shop", "k", True), ("blog", "", "k", False), ("", "*", "k", False), ("*", "*", "another", False)],
)
def test_a_newcomer_joins_only_where_both_agree(world, first, second, key, is_shared):
    world.create(sharing("shop", 8001, first, showing=SHARED), sharing("blog", 8002, second, key))
    world.settle(pools=[LAN], default_class=True)
    assert world.addresses()["blog/web"] == [SHARED if is_shared else "192.0.2.240"]


@pytest.mark.parametrize(
    ("annotations", "addresses"),
    [
        ({"opnsense.org/addresses": SHARED}, [SHARED]),
        ({"opnsense.org/pool": "lan"}, ["192.0.2.240"]),
        ({}, NODES),
        ({"metallb.io/address-pool": "lan"}, NODES),
        ({"opnsense.org/pool": "another-instances"}, NODES),
    ],
)
def test_the_nodes_that_k3s_left_in_a_status_give_way_to_our_own_annotation(world, annotations, addresses):
    world.create(classless("web", showing=NODES, annotations=annotations))
    world.settings |= {"pools": [LAN], "default_class": True}
    before, manifests = oracle.Moment(world), deepcopy(world.services)
    world.settle()
    assert (world.addresses()["web"], bool(world.rules())) == (addresses, addresses != NODES)
    oracle.check_only_what_may_be_is_taken_over(before, oracle.Moment(world), manifests, world.services)


def config_map(world, key, data):
    world.cluster.objects["ConfigMap"][key] = {"data": data}


def test_kube_vips_pools_keep_their_namespaces(world):
    data = {"range-global": RANGE, "cidr-shop": "192.0.2.224/29", "range-shop": "192.0.2.1-192.0.2.5"}
    config_map(world, "kube-system/kubevip", data | {"cidr-blog": "0.0.0.0/32", "search-order": "desc"})
    pools, notes = imported(world)
    assert [(pool["name"], pool["addresses"], pool["namespaces"]) for pool in pools] == [
        ("cidr-shop", ["192.0.2.225-192.0.2.230"], ["shop"]),
        ("range-global", [RANGE], ["default"]),
    ]
    assert ("DHCP" in notes, "prefers a cidr- entry" in notes) == (True, True)


def test_kube_vips_config_map_is_found_where_its_provider_looks(world):
    env = [{"name": "KUBEVIP_NAMESPACE", "value": "lb"}, {"name": "KUBEVIP_CONFIG_MAP", "value": "pools"}]
    pod = {"spec": {"containers": [{"image": "kube-vip-cloud-provider:v0.0.12", "env": env}]}}
    config_map(world, "lb/pools", {"range-global": RANGE})
    config_map(world, "kube-system/kubevip", {"range-global": "192.0.2.100-192.0.2.110"})
    pools, _ = imported(world, custom("Deployment", "provider", "apps/v1", template=pod))
    assert pools == [{"name": "range-global", "addresses": [RANGE]}]


def test_an_old_metallbs_config_map_is_imported(world):
    config = f"address-pools:\n- {{name: home, protocol: layer2, auto-assign: false, addresses: [{RANGE}]}}"
    config_map(world, "metallb-system/config", {"config": config})
    [pool], _ = imported(world)
    assert (pool["name"], pool["addresses"], pool["auto_assign"]) == ("home", [RANGE], False)

    config_map(world, "metallb-system/config", {"config": "address-pools: [3]"})
    assert "cannot be understood" in imported(world)[1]


@pytest.mark.parametrize("arguments", [["--port=7472", "--config=lb-metallb"], ["--config", "lb-metallb"]])
def test_an_old_metallbs_config_map_is_found_where_helm_put_it(world, arguments):
    pod = {"spec": {"containers": [{"image": "quay.io/metallb/controller:v0.12.1", "args": arguments}]}}
    controller = custom("Deployment", "controller", "apps/v1", template=pod)
    config_map(world, "default/lb-metallb", {"config": f"address-pools:\n- {{name: My LAN, addresses: [{RANGE}]}}"})
    [pool], notes = imported(world, controller)
    assert (pool["name"], pool["addresses"], "is now the pool" in notes) == ("my-lan", [RANGE], True)


def test_metallbs_deprecated_address_pools_are_imported(world):
    [pool], _ = imported(world, custom("AddressPool", "home", protocol="layer2", addresses=[RANGE], autoAssign=False))
    assert (pool["name"], pool["addresses"], pool["auto_assign"]) == ("home", [RANGE], False)


def test_addresses_that_kube_vip_gave_without_a_pool_stay_their_services(world):
    world.create(classless("web", showing=SHARED), classless("k3s", showing=NODES), classless("new"))
    world.create(classless("cloud", showing="198.18.0.9"))
    world.settle(pools=imported(world)[0], default_class=True)
    assert (world.vips(), world.addresses()["new"]) == ([SHARED], [])


def test_kube_vip_reads_several_words_as_true(world):
    config_map(world, "kube-system/kubevip", {"range-global": RANGE, "allow-share-global": "True"})
    assert "may share" in imported(world)[1]


@pytest.mark.parametrize(
    ("spec", "is_announced"),
    [
        ({"loadBalancerIPs": True}, True),
        ({"loadBalancerIPs": True, "serviceSelector": {"matchLabels": {"io.kubernetes.service.name": "web"}}}, True),
        ({"loadBalancerIPs": True, "serviceSelector": {"matchLabels": {"announce": "yes"}}}, False),
        ({"externalIPs": True}, False),
    ],
)
def test_the_doctor_sees_that_cilium_still_announces_a_service(world, spec, is_announced):
    world.create(classless("web", showing=SHARED), classless("theirs", showing="192.0.2.200"))
    world.settle(pools=[LAN], default_class=True)
    policy = custom("CiliumL2AnnouncementPolicy", "lan", "cilium.io/v2alpha1", **spec)
    answer = Response(200, {"kind": f"{policy['kind']}List", "metadata": {"resourceVersion": "1"}, "items": [policy]})
    path = "/apis/cilium.io/v2alpha1/ciliuml2announcementpolicies"
    world.cluster.intercept = lambda request, proceed: answer if request.path.startswith(path) else proceed()
    lines = [line for line in world.doctor() if policy["kind"] in line]
    assert ["of default/web, as" in line for line in lines] == [True] * is_announced


@pytest.mark.parametrize("shown", [["192.0.2.200"], [SHARED, "2001:db8:2::200"]])
@pytest.mark.parametrize("is_running", [True, False])
def test_an_address_that_another_balancer_gave_does_not_give_way(world, shown, is_running):
    world.create(classless("web", showing=shown, annotations={"opnsense.org/pool": "lan"}))
    old = OldBalancer(world, web=shown)
    if not is_running:
        old.stop()
    world.settle(pools=[LAN], default_class=True)
    assert (world.addresses()["web"], old.rewrites, world.rules()) == (shown, 0, [])
    assert "so it is left as it is" in "".join(world.warnings("web"))


@pytest.mark.parametrize("is_listed", [True, False])
def test_several_addresses_of_a_family_are_all_taken_over_or_none(world, is_listed):
    shown = [SHARED, "192.0.2.243"]
    world.create(
        classless("web", showing=shown, annotations={"lbipam.cilium.io/ips": ",".join(shown)} if is_listed else {})
    )
    world.settle(pools=[LAN], default_class=True, hairpin=False)
    assert (world.addresses()["web"], len(set(forwarded(world)))) == (shown, 2 * is_listed)
    assert ("opnsense.org/addresses" in "".join(world.warnings("web"))) != is_listed
