"""What a Service can ask for, and what it is told when it cannot have it."""

import pytest

from opnsense_lab.manifests import node, service

POOL, ADDRESSES, KEY = "opnsense.org/pool", "opnsense.org/addresses", "opnsense.org/sharing-key"
DUAL = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}
POOLS = [
    {"name": "main", "addresses": ["203.0.113.1-203.0.113.20", "2001:db8:1::10-2001:db8:1::20"]},
    {"name": "spare", "addresses": "203.0.113.30-203.0.113.39", "auto_assign": False},
    {"name": "team", "addresses": "203.0.113.40-203.0.113.49", "namespaces": "team"},
    {"name": "web", "addresses": "203.0.113.50-203.0.113.59", "ports": "443", "auto_assign": False},
]
OTHERS_POOL = ("purelb.io/service-group", "eip.openelb.kubesphere.io/v1alpha2", "loxilb.io/poolSelect")
OTHERS_ADDRESS = ("io.cilium/lb-ipam-ips", "purelb.io/addresses", "eip.porter.kubesphere.io/v1alpha1")


@pytest.fixture
def world(world):
    world.settings["pools"] = POOLS
    return world


@pytest.mark.parametrize(
    ("annotations", "spec", "address"),
    [
        ({}, {}, "203.0.113.3"),
        ({POOL: "spare"}, {}, "203.0.113.30"),
        ({POOL: " Spare\n"}, {}, "203.0.113.30"),
        ({"metallb.io/address-pool": "spare"}, {}, "203.0.113.30"),
        ({"metallb.universe.tf/address-pool": "spare"}, {}, "203.0.113.30"),
        ({POOL: "main", "metallb.io/address-pool": "spare"}, {}, "203.0.113.3"),
        ({POOL: "", "metallb.io/address-pool": "spare"}, {}, "203.0.113.30"),
        ({ADDRESSES: "203.0.113.15"}, {}, "203.0.113.15"),
        ({ADDRESSES: " 203.0.113.15, "}, {}, "203.0.113.15"),
        ({ADDRESSES: "203.0.113.35"}, {}, "203.0.113.35"),
        ({ADDRESSES: "203.0.113.35", POOL: "spare"}, {}, "203.0.113.35"),
        ({"metallb.io/loadBalancerIPs": "203.0.113.15"}, {}, "203.0.113.15"),
        ({"metallb.universe.tf/loadBalancerIPs": "203.0.113.15"}, {}, "203.0.113.15"),
        ({"kube-vip.io/loadbalancerIPs": "203.0.113.15"}, {}, "203.0.113.15"),
        ({"lbipam.cilium.io/ips": "203.0.113.15"}, {}, "203.0.113.15"),
        ({}, {"loadBalancerIP": "203.0.113.15"}, "203.0.113.15"),
        ({ADDRESSES: "203.0.113.15"}, {"loadBalancerIP": "203.0.113.16"}, "203.0.113.15"),
        *(({name: "spare"}, {}, "203.0.113.30") for name in OTHERS_POOL),
        *(({name: "203.0.113.15"}, {}, "203.0.113.15") for name in OTHERS_ADDRESS),
        ({"projectcalico.org/loadBalancerIPs": '["203.0.113.15"]'}, {}, "203.0.113.15"),
        ({"purelb.io/addresses": "203.0.113.15"}, {"loadBalancerIP": "203.0.113.16"}, "203.0.113.16"),
        ({ADDRESSES: "2001:DB8:1:0::0015"}, {"ipFamilies": ["IPv6"]}, "2001:db8:1::15"),
    ],
)
def test_a_service_gets_what_it_asks_for(world, annotations, spec, address):
    world.create(service("web", annotations=annotations, **spec))
    world.settle()
    assert (world.addresses(), world.forwards()) == ({"web": [address]}, [f"{address} 80/tcp"])
    assert world.events("web") == [f"Synced: The firewall forwards {address}."]


UNMEETABLE = [
    ({ADDRESSES: "junk"}, '"junk" is not an IP address', "Correct or remove it"),
    ({ADDRESSES: "203.0.113.15/32"}, '"203.0.113.15/32" is not an IP address', "Correct or remove it"),
    ({ADDRESSES: "{{x}}\x1b" + "y" * 9000}, '"{{x}}\\x1byyy', "Correct or remove it"),
    ({ADDRESSES: "::ffff:203.0.113.15"}, "is not an IP address", "Correct or remove it"),
    ({ADDRESSES: ",".join(f"203.0.113.{n}" for n in range(12, 17))}, "the limit of 4", "Ask for fewer"),
    ({ADDRESSES: "2001:db8:1::15"}, "ipFamilies has no IPv6", "Change one of the two"),
    ({ADDRESSES: "198.51.100.7"}, "it is in no pool", "add it to a pool"),
    ({ADDRESSES: "203.0.113.1"}, "it is a gateway", "Use another address"),
    ({ADDRESSES: "203.0.113.2"}, "it is the firewall's own address", "Use another address"),
    ({ADDRESSES: "203.0.113.3"}, "default/other holds it", "Use another address"),
    ({ADDRESSES: "203.0.113.45"}, 'pool "team" is closed to namespace default', "Request another address"),
    ({ADDRESSES: "203.0.113.55"}, '80/tcp is refused, since pool "web" does not list', "Use another port"),
    ({ADDRESSES: "203.0.113.15", POOL: "spare"}, 'it is not in pool "spare"', "Request another address or pool"),
    ({"kube-vip.io/loadbalancerIPs": "0.0.0.0"}, "asks for DHCP", "Request an address or a pool"),
    ({"opnsense.org/address": "203.0.113.15"}, '"opnsense.org/address" is not known', f"Write {ADDRESSES}"),
    ({POOL: "nope"}, 'Pool "nope" does not exist', "open to it: main, spare, web"),
    ({POOL: "team"}, 'Pool "team" is closed to namespace default', "open to it: main, spare, web"),
    ({POOL: "web"}, 'ports of pool "web"', "Use other ports"),
]


@pytest.mark.parametrize(("annotations", "cause", "fix"), UNMEETABLE, ids=[cause for _, cause, _ in UNMEETABLE])
def test_a_request_that_cannot_be_met_stops_a_newcomer_and_leaves_a_holder_running(world, annotations, cause, fix):
    world.create(service("other"), service("holder"))
    world.reconcile()
    world.edit("holder", annotations=annotations)
    world.create(service("newcomer", annotations=annotations))

    assert world.settle().changes == ()
    assert world.addresses() == {"other": ["203.0.113.3"], "holder": ["203.0.113.4"], "newcomer": []}
    [warning] = world.warnings("newcomer")
    assert warning.startswith("NoVIP: ")
    assert cause in warning
    assert fix in warning
    assert len(warning) < 250
    assert (world.warnings("holder"), world.warnings("other")) == ([f"{warning} It stays on 203.0.113.4."], [])


@pytest.mark.parametrize(
    ("annotations", "address"),
    [({ADDRESSES: "203.0.113.15"}, "203.0.113.15"), ({POOL: "spare"}, "203.0.113.30"), ({POOL: "main"}, "203.0.113.3")],
)
def test_a_changed_request_moves_a_service_and_dropping_it_does_not(world, annotations, address):
    world.create(service("web"))
    world.reconcile()
    for wish in (annotations, dict.fromkeys(annotations)):
        world.edit("web", annotations=wish)
        world.settle()
        assert (world.addresses()["web"], world.vips()) == ([address], [address])


def test_a_younger_services_request_comes_before_an_older_ones_first_free_address(world):
    world.create(service("old"), service("young", loadBalancerIP="203.0.113.3"))
    world.settle()
    assert world.addresses() == {"old": ["203.0.113.4"], "young": ["203.0.113.3"]}


def test_of_two_that_ask_for_one_address_the_older_gets_it_and_the_other_once_it_is_free(world):
    world.create(service("z", loadBalancerIP="203.0.113.15"), service("a", loadBalancerIP="203.0.113.15"))
    world.settle()
    assert world.addresses() == {"z": ["203.0.113.15"], "a": []}
    assert "default/z holds it" in world.warnings("a")[0]

    world.delete("z")
    plan = world.settle()
    assert world.addresses() == {"a": ["203.0.113.15"]}
    assert {change.target.kind for change in plan.changes} == {"rule"}


def test_services_that_each_ask_for_the_next_ones_address_all_move_in_one_pass(world):
    world.create(*map(service, "abc"))
    world.reconcile()
    for name, last in zip("abc", (4, 5, 6), strict=True):
        world.edit(name, loadBalancerIP=f"203.0.113.{last}")
    world.settle()
    assert world.addresses() == {"a": ["203.0.113.4"], "b": ["203.0.113.5"], "c": ["203.0.113.6"]}
    assert world.warnings("a") == []


@pytest.mark.parametrize(
    "annotation",
    [KEY, "metallb.io/allow-shared-ip", "metallb.universe.tf/allow-shared-ip", "lbipam.cilium.io/sharing-key"],
)
def test_services_with_one_key_share_an_address_until_the_last_has_gone(world, annotation):
    world.create(
        service("tcp", 53, annotations={KEY: "dns"}), service("udp", "53/udp", annotations={annotation: "dns"})
    )
    world.settle()
    assert world.forwards() == ["203.0.113.3 53/tcp", "203.0.113.3 53/udp"]
    for name, left in (("tcp", ["203.0.113.3"]), ("udp", [])):
        world.delete(name)
        world.settle()
        assert world.vips() == left


@pytest.mark.parametrize(
    ("port", "key", "namespace"), [(80, "k", "default"), (443, "K", "default"), (443, "", "default"), (443, "k", "x")]
)
def test_sharing_takes_other_ports_the_same_key_and_the_same_namespace(world, port, key, namespace):
    world.create(service("a", annotations={KEY: "k"}), service("b", port, namespace=namespace, annotations={KEY: key}))
    world.settle()
    assert world.vips() == ["203.0.113.3", "203.0.113.4"]


def test_adding_a_sharing_key_moves_nobody(world):
    world.create(service("a", 80), service("b", 443))
    world.reconcile()
    for name in "ab":
        world.edit(name, annotations={KEY: "k"})
    with world.nothing_written():
        world.reconcile()


@pytest.mark.parametrize("restored", [False, True], ids=["as it is", "after a firewall restore"])
def test_removing_a_sharing_key_moves_nobody(world, restored):
    empty = world.firewall.saved.copy()
    world.create(service("a", 80, annotations={KEY: "k"}), service("b", 443, annotations={KEY: "k"}))
    world.reconcile()
    world.edit("b", annotations={KEY: None})
    if restored:
        world.firewall.restore(empty)
    world.settle()
    assert world.forwards() == ["203.0.113.3 443/tcp", "203.0.113.3 80/tcp"]


def test_an_older_sharer_that_adds_its_partners_port_keeps_the_rest_and_takes_nothing(world):
    world.create(service("a", 80, annotations={KEY: "k"}), service("b", 443, annotations={KEY: "k"}))
    world.reconcile()
    world.set_ports("a", 80, 443, 8080)
    world.settle()
    assert world.forwards("a") == ["203.0.113.3 80/tcp", "203.0.113.3 8080/tcp"]
    assert (world.forwards("b"), world.warnings("b")) == (["203.0.113.3 443/tcp"], [])
    assert world.warnings("a") == [
        "PortRefused: 443/tcp on 203.0.113.3 is not forwarded: default/b has it. Use another port or address."
    ]


@pytest.mark.parametrize(
    ("families", "policy", "annotations", "addresses", "warning"),
    [
        ("6", "SingleStack", {}, ["2001:db8:1::10"], ""),
        ("46", "PreferDualStack", {}, ["203.0.113.3", "2001:db8:1::10"], ""),
        ("64", "RequireDualStack", {}, ["2001:db8:1::10", "203.0.113.3"], ""),
        ("46", "RequireDualStack", {ADDRESSES: "2001:db8:1::15,203.0.113.9"}, ["203.0.113.9", "2001:db8:1::15"], ""),
        ("46", "RequireDualStack", {ADDRESSES: "203.0.113.9"}, ["203.0.113.9", "2001:db8:1::10"], ""),
        ("46", "PreferDualStack", {POOL: "spare"}, ["203.0.113.30"], ""),
        ("46", "RequireDualStack", {POOL: "spare"}, [], 'Pool "spare" has no IPv6 address'),
        ("6", "SingleStack", {POOL: "spare"}, [], 'Pool "spare" has no IPv6 address'),
        ("46", "PreferDualStack", {ADDRESSES: "2001:db8:1::15,203.0.113.1"}, ["2001:db8:1::15"], "it is a gateway"),
        ("4", "SingleStack", {ADDRESSES: "203.0.113.9,2001:db8:1::15"}, ["203.0.113.9"], "ipFamilies has no IPv6"),
    ],
)
def test_addresses_follow_the_families_and_their_policy(world, families, policy, annotations, addresses, warning):
    spec = {"ipFamilies": [f"IPv{family}" for family in families], "ipFamilyPolicy": policy}
    world.create(service("web", annotations=annotations, **spec))
    world.settle()
    assert (world.addresses()["web"], world.vips()) == (addresses, sorted(addresses))
    assert [warning in told for told in world.warnings("web")] == ([True] if warning else [])


def test_a_service_gains_and_drops_a_family_and_keeps_its_first_address(world):
    world.create(service("web"))
    world.reconcile()
    world.edit("web", **DUAL)
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.3", "2001:db8:1::10"]
    assert {rule["ipprotocol"]: world.members(rule["target"])[0] for rule in world.rules()} == {
        "inet": "192.0.2.11",
        "inet6": "2001:db8:2::11",
    }
    world.edit("web", ipFamilies=["IPv4"], ipFamilyPolicy="SingleStack")
    world.settle()
    assert (world.claim("web"), world.vips()) == ("203.0.113.3", ["203.0.113.3"])


def test_a_family_that_no_node_has_is_not_served(world):
    world.create(*(node(f"node-{n}", f"192.0.2.1{n}") for n in (1, 2, 3)), service("web", **DUAL))
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.3"]
    assert "No node has an IPv6 InternalIP" in world.warnings("web")[0]


def test_one_that_names_an_address_comes_before_an_older_one_that_would_share_it(world):
    world.create(service("first", 443, annotations={KEY: "k"}))
    world.reconcile()
    world.create(
        service("old", annotations={KEY: "k"}), service("young", annotations={KEY: "k", ADDRESSES: "203.0.113.3"})
    )
    world.settle()
    assert world.addresses() == {"first": ["203.0.113.3"], "old": ["203.0.113.4"], "young": ["203.0.113.3"]}


@pytest.mark.parametrize(
    ("namespace", "key", "advice", "follow"),
    [
        (
            "default",
            {},
            f"give both Services the annotation {KEY}",
            lambda w: [w.edit(n, annotations={KEY: "k"}) for n in "ab"],
        ),
        (
            "x",
            {KEY: "k"},
            'set shared: true on pool "main"',
            lambda w: w.settings.update(pools=[POOLS[0] | {"shared": True}]),
        ),
    ],
    ids=["no key", "one key in two namespaces"],
)
def test_two_that_ask_for_one_address_on_different_ports_are_told_how_to_share_it(
    world, namespace, key, advice, follow
):
    asked = {ADDRESSES: "203.0.113.15", **key}
    world.create(service("a", 80, annotations=asked), service("b", 443, namespace=namespace, annotations=asked))
    world.settle()
    assert advice in world.warnings(f"{namespace}/b".removeprefix("default/"))[0]
    follow(world)
    world.settle()
    assert world.forwards() == ["203.0.113.15 443/tcp", "203.0.113.15 80/tcp"]


@pytest.mark.parametrize(
    ("pool", "address"), [("203.0.113.3-203.0.113.5", "203.0.113.5"), ("203.0.113.3-203.0.113.4", "203.0.113.3")]
)
def test_an_address_that_is_given_up_in_this_pass_is_handed_out_last(world, pool, address):
    world.create(service("moves"))
    world.reconcile(pools=pool)
    world.edit("moves", loadBalancerIP="203.0.113.4")
    world.create(service("new"))
    world.settle()
    assert world.addresses()["new"] == [address]


def test_a_service_outside_the_pools_that_loses_its_last_port_is_told_in_one_pass(world):
    world.create(service("web", 443, annotations={KEY: "k"}, ipFamilies=["IPv6"]))
    world.settle(pools=[{"addresses": "2001:db8:1::10", "mode": "existing"}])
    world.settle(pools="203.0.113.10", renumber=True)
    world.set_ports("web", 80)
    world.settle()
    assert world.addresses() == {"web": []}


def test_a_sharing_partner_of_a_service_on_an_interface_pool_that_finds_no_room_fails_no_pass(world):
    world.create(service("first", 80), service("web", 443, annotations={POOL: "home", KEY: "k"}))
    world.settle(pools=[{"addresses": "203.0.113.10"}, {"name": "home", "mode": "interface", "ports": [443]}])
    world.create(service("twin", 443, annotations={KEY: "k"}))
    world.settle()
    assert world.addresses()["twin"] == []
