"""MetalLB's and Cilium's pools, as settings."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.errors import PassError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.forms import MOST_ENTRIES
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.pools import read_pools
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.importing import find_pools
from opnsense_lab.manifests import node
from opnsense_lab.server import Response
from support.engine import NoTemplates
from support.memory_cluster import status
from support.old_balancer import classless, custom
from support.world import ACCESS

NAMESPACE, NAME = "io.kubernetes.service.namespace", "io.kubernetes.service.name"
NAMESPACES = {"default": {}, "shop": {"env": "prod"}, "blog": {"env": "prod"}}
RANGE = "192.0.2.240-192.0.2.249"
EVERYTHING = custom("L2Advertisement", "all")


def metallb(name="home", addresses=(RANGE,), **spec):
    return custom("IPAddressPool", name, addresses=list(addresses), **spec)


def cilium(name="home", version="v2", **spec):
    blocks = {} if "cidrs" in spec else {"blocks": [{"start": "192.0.2.240", "stop": "192.0.2.249"}]}
    return custom("CiliumLoadBalancerIPPool", name, f"cilium.io/{version}", **blocks | spec)


def imported(world, *objects, refusal=None, **settings):
    """The pools and the notes, with no pool among the settings."""
    lists = {
        "/api/v1/namespaces": [
            {"kind": "Namespace", "metadata": {"name": n, "labels": each}} for n, each in NAMESPACES.items()
        ]
    }
    for each in objects:
        lists.setdefault(f"/apis/{each['apiVersion']}/{each['kind'].lower()}s", []).append(each)

    def answer(request, proceed):
        if items := lists.get(path := request.path.partition("?")[0]):
            return Response(
                200, {"kind": f"{items[0]['kind']}List", "metadata": {"resourceVersion": "1"}, "items": items}
            )
        return (refusal or status(404, "not found")) if path.startswith("/apis/") else proceed()

    world.cluster.intercept = answer
    with world.connected(), world.nothing_written():
        found = find_pools(Variables({f"opnsense_lb_{k}": v for k, v in (ACCESS | settings).items()}, NoTemplates()))
    world.cluster.intercept = None
    assert len(read_pools(list(found.pools)) if found.pools else ()) == len(found.pools)
    return list(found.pools), "\n".join(found.notes)


def test_a_metallb_pool_keeps_its_name_and_addresses_and_needs_no_interface(world):
    dmz = metallb("dmz", ["198.51.100.70/28", "198.51.100.100 - 198.51.100.101"], autoAssign=False)
    pools, notes = imported(world, EVERYTHING, metallb(addresses=[RANGE, "2001:db8:2::f0/124"]), dmz)
    shares = {"share_across_namespaces": True}
    assert pools == [
        {
            "name": "dmz",
            "addresses": ["198.51.100.64-198.51.100.79", "198.51.100.100-198.51.100.101"],
            "auto_assign": False,
        }
        | shares,
        {"name": "home", "addresses": [RANGE, "2001:db8:2::f0-2001:db8:2::ff"]} | shares,
    ]
    assert notes == ""


def test_metallbs_order_is_kept(world):
    allocations = {"any": None, "none": {}, "second": {"priority": 20}, "first": {"priority": 3}}
    objects = [
        metallb(name, [f"192.0.2.{100 + n}/32"], serviceAllocation=each)
        for n, (name, each) in enumerate(allocations.items())
    ]
    assert [pool["name"] for pool in imported(world, *objects)[0]] == ["first", "second", "none", "any"]


def test_buggy_addresses_are_left_out_however_many(world):
    [pool], _ = imported(world, metallb(addresses=["10.0.0.0/23", "10.0.2.255/32", "fd00::/120"], avoidBuggyIPs=True))
    assert pool["addresses"] == ["10.0.0.1-10.0.0.254", "10.0.1.1-10.0.1.254", "fd00::-fd00::ff"]
    [pool], notes = imported(world, metallb(addresses=["10.0.0.0/8"], avoidBuggyIPs=True))
    assert (len(pool["addresses"]), "cut off after" in notes) == (MOST_ENTRIES, True)


def selector(key, operator, *values):
    return {"matchExpressions": [{"key": key, "operator": operator} | ({"values": list(values)} if values else {})]}


@pytest.mark.parametrize(
    ("pool", "expected", "note"),
    [
        (metallb(serviceAllocation={"namespaces": ["b", "a"]}), {"namespaces": ["a", "b"]}, ""),
        (
            metallb(serviceAllocation={"namespaces": ["a"], "namespaceSelectors": [{"matchLabels": {"env": "prod"}}]}),
            {"namespaces": ["a", "blog", "shop"]},
            "match today",
        ),
        (metallb(serviceAllocation={"namespaces": ["a"], "namespaceSelectors": [{}]}), {}, ""),
        (metallb(serviceAllocation={"namespaceSelectors": [{"matchLabels": {"env": "no"}}]}), None, "no namespace"),
        (
            metallb(serviceAllocation={"serviceSelectors": [selector("a", "NotIn", "b", "c")]}),
            {"service_selector": "a notin (b,c)"},
            "",
        ),
        (
            metallb(serviceAllocation={"serviceSelectors": [{"matchLabels": {"a": "b"}}, selector("c", "Exists")]}),
            {"service_selector": [selector("a", "In", "b"), selector("c", "Exists")]},
            "",
        ),
        (metallb(serviceAllocation={"serviceSelectors": [selector("a", "Gt", "1")]}), None, "cannot be read"),
        (cilium(serviceSelector={}), {}, ""),
        (
            cilium(serviceSelector={"matchLabels": {NAMESPACE: "shop", "a": "b"}}),
            {"namespaces": ["shop"], "service_selector": "a=b"},
            "",
        ),
        (cilium(serviceSelector=selector(NAMESPACE, "In", "b", "a")), {"namespaces": ["a", "b"]}, ""),
        (
            cilium(serviceSelector=selector(NAMESPACE, "NotIn", "shop")),
            {"namespaces": ["blog", "default"]},
            "exist today",
        ),
        (cilium(serviceSelector=selector(NAMESPACE, "Exists")), {}, ""),
        (
            cilium(serviceSelector=selector(NAMESPACE, "In", "a") | {"matchLabels": {NAMESPACE: "b"}}),
            None,
            "no namespace",
        ),
        (cilium(disabled=True), None, "It is left out, since it is disabled"),
    ],
)
def test_a_pool_is_for_whom_it_was_or_for_fewer(world, pool, expected, note):
    pools, notes = imported(world, EVERYTHING, pool)
    limits = [{key: each[key] for key in ("namespaces", "service_selector") if key in each} for each in pools]
    assert (limits, note in notes, bool(notes)) == ([] if expected is None else [expected], True, bool(note))


@pytest.mark.parametrize(
    "closed",
    [
        {"disabled": True},
        {"serviceSelector": {"matchLabels": {NAME: "web"}}},
        {"status": {"conditions": [{"type": "cilium.io/PoolConflict", "status": "True"}]}},
    ],
    ids=["disabled", "by name", "in conflict"],
)
def test_a_cilium_pool_that_is_not_open_keeps_only_what_is_in_use(world, closed):
    world.create(classless("web", showing="192.0.2.245"), classless("new", annotations={"opnsense.org/pool": "home"}))
    pools, notes = imported(world, cilium(**closed))
    assert "keeps only the addresses in use" in notes
    world.settle(pools=pools, default_class=True)
    assert (world.vips(), world.addresses()) == (["192.0.2.245"], {"web": ["192.0.2.245"], "new": []})


@pytest.mark.parametrize(
    ("version", "field", "allowed", "first", "last"),
    [
        ("v2", "blocks", None, 240, 247),
        ("v2", "blocks", "No", 241, 246),
        ("v2alpha1", "blocks", "Yes", 240, 247),
        ("v2alpha1", "blocks", None, 241, 247),
        ("v2alpha1", "cidrs", "No", 241, 246),
    ],
)
def test_the_ends_of_a_network_count_only_where_cilium_used_them(world, version, field, allowed, first, last):
    world.create(classless("web", showing="192.0.2.247"))
    blocks = [{"cidr": "192.0.2.240/29"}, {"cidr": "192.0.2.100/31"}, {"start": "192.0.2.50"}]
    [pool, *rest], _ = imported(world, cilium(version=version, allowFirstLastIPs=allowed, **{field: blocks}))
    assert [each["addresses"] for each in rest] == [["192.0.2.247"]] * (last < 247)
    assert pool["addresses"] == ["192.0.2.50", "192.0.2.100-192.0.2.101", f"192.0.2.{first}-192.0.2.{last}"]


def test_a_pool_that_both_of_ciliums_versions_show_counts_once(world):
    assert imported(world, cilium(), cilium(version="v2alpha1")) == (
        [{"name": "home", "addresses": [RANGE]}],
        "",
    )


def test_a_pool_over_several_subnets_is_split_and_what_is_routed_never_lands_on_wan(world):
    pools, notes = imported(world, EVERYTHING, metallb(addresses=["10.9.0.0/30", "203.0.113.8/32", RANGE, "junk"]))
    assert [(each["name"], each.get("interface"), each.get("mode")) for each in pools] == [
        ("home", None, None),
        ("home-2", None, None),
        ("home-3", "lan", "existing"),
    ]
    for said in ('"junk" is left out', "on wan, a WAN", "none of the firewall's subnets", 'is now the pool "home-2"'):
        assert said in notes

    world.create(*(node(f"node-{n}", f"203.0.113.5{n}") for n in (1, 2, 3)))
    pools, notes = imported(world, EVERYTHING, metallb(addresses=["10.9.0.0/30"]))
    assert (pools, "10.9.0.0-10.9.0.3 is left out" in notes) == ([], True)


def test_clashing_names_and_addresses_still_give_usable_settings(world):
    wider = cilium(blocks=[{"start": "192.0.2.245", "stop": "192.0.2.251"}])
    pools, notes = imported(
        world, metallb(), wider, metallb("x" * 70, ["192.0.2.7/32"]), metallb("bad", ["127.0.0.1/32"])
    )
    assert {each["name"]: each["addresses"] for each in pools} == {
        "home": [RANGE],
        "x" * 59 + "-2": ["192.0.2.7"],
        "home-2": ["192.0.2.250-192.0.2.251"],
    }
    assert ("an earlier pool has it" in notes, "127.0.0.1 is left out" in notes) == (True, True)


@pytest.mark.parametrize(
    ("advertisement", "note"),
    [
        (custom("L2Advertisement", "a", ipAddressPools=["other"]), "No advertisement names it"),
        (custom("L2Advertisement", "a", ipAddressPoolSelectors=[{"matchLabels": {"zone": "b"}}]), "No advertisement"),
        (custom("L2Advertisement", "a", ipAddressPools=["home"], nodeSelectors=[{}]), "only from some nodes"),
        (custom("L2Advertisement", "a", serviceSelectors=[{}]), "only for some Services"),
        (custom("BGPAdvertisement", "a", ipAddressPoolSelectors=[{"matchLabels": {"zone": "a"}}]), "need a route"),
    ],
)
def test_what_advertisements_say_is_listed(world, advertisement, note):
    pools, notes = imported(world, advertisement, metallb(labels={"zone": "a"}))
    assert (len(pools), note in notes, len(notes.splitlines())) == (1, True, 1)


def test_a_list_that_is_refused_or_a_bad_setting_is_an_error(world):
    with pytest.raises(PassError, match="HTTP 403"):
        imported(world, metallb(), refusal=status(403, "forbidden"))
    with pytest.raises(PassError, match="opnsense_lb_url"):
        imported(world, metallb(), url="ftp://x")


def test_a_pool_with_no_addresses_is_named(world):
    assert imported(world, cilium(blocks=[])) == ([], 'Cilium\'s pool "home": It is left out, since it has no address.')
