"""Each request is honoured or refused, and what is no request is ignored."""

import sys
from difflib import SequenceMatcher
from ipaddress import ip_address, ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.annotations import read_annotations
from opnsense_lab.manifests import service

POOL, ADDRESSES, KEY = "opnsense.org/pool", "opnsense.org/addresses", "opnsense.org/sharing-key"
RANGES, POLICY = "service.beta.kubernetes.io/load-balancer-source-ranges", "service.cilium.io/src-ranges-policy"
PUBLIC = {"name": "public", "addresses": ["203.0.113.10-203.0.113.20", "2001:db8:1::10-2001:db8:1::20"]}
INSIDE = {"name": "inside", "addresses": "192.0.2.240/29", "interface": "lan", "auto_assign": False}
PREFER = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}


@pytest.fixture
def world(world):
    world.settings |= {"pools": [PUBLIC, INSIDE], "hairpin": False}
    return world


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("opnsense.org/address", ADDRESSES),
        ("opnsense.org/pools", POOL),
        ("opnsense.org/Pool", POOL),
        ("opnsense.org/sharing_key", KEY),
        ("opnsense.org/interface", "opnsense.org/"),
        ("opnsense.io/pool", POOL),
        ("opnsense-lb/addresses", ADDRESSES),
        ("metallb.universe.tf/loadBalancerIP", "metallb.universe.tf/loadBalancerIPs"),
        ("metallb.io/loadbalancerips", "metallb.io/loadBalancerIPs"),
        ("metalb.io/address-pool", "metallb.io/address-pool"),
        ("metallb.universe.tf/ip-address-pool", "metallb.universe.tf/address-pool"),
        ("kube-vip.io/loadBalancerIPs", "kube-vip.io/loadbalancerIPs"),
        ("lbipam.cilium.io/ip", "lbipam.cilium.io/ips"),
        ("io.cilium/lb-ipam-ip", "io.cilium/lb-ipam-ips"),
        ("purelb.io/servicegroup", "purelb.io/service-group"),
        ("loadBalancerIPs", "/loadBalancerIPs"),
        ("projectcalico.org/ipv4pools", POOL),
        ("service.beta.kubernetes.io/aws-load-balancer-internal", POOL),
    ],
)
def test_a_request_that_is_not_understood_opens_nothing_and_names_the_right_spelling(world, written, meant):
    world.create(service("served", **PREFER))
    world.reconcile(pools=[PUBLIC | {"addresses": "203.0.113.10-203.0.113.20"}])
    world.edit("served", annotations={written: "192.0.2.245"})
    world.create(service("new", annotations={written: "192.0.2.245"}))
    assert world.settle(pools=[PUBLIC, INSIDE]).changes == ()
    assert world.addresses() == {"served": ["203.0.113.10"], "new": []}
    for told in (world.warnings("new")[0], world.warnings("served")[0], *world.doctor()[-1:]):
        assert written in told
        assert meant in told.partition(written)[2]


@pytest.mark.parametrize(
    "annotations",
    [
        {"metallb.io/ip-allocated-from-pool": "old", "metallb.universe.tf/ip-allocated-from-pool": "old"},
        {
            "kube-vip.io/vipHost": "node-1",
            "kube-vip.io/egress-allowed-networks": "10.0.0.0/8",
            "kube-vip.io/ignore": "true",
        },
        {"purelb.io/allocated-from": "old", "purelb.io/announcing-IPv4": "node-1", "purelb.io/pool-type": "local"},
        {"service.cilium.io/shared": "true", "service.cilium.io/global": "true", "ipam.cilium.io/ip-pool": "pods"},
        {"service.beta.kubernetes.io/aws-load-balancer-type": "nlb", "service.kubernetes.io/topology-mode": "Auto"},
        {"service.beta.kubernetes.io/azure-load-balancer-internal": "false", POLICY: "Allow"},
        {"service.beta.kubernetes.io/aws-load-balancer-internal": "true", POOL: "public"},
        {"external-dns.alpha.kubernetes.io/hostname": "a.example", "meta.helm.sh/release-name": "a", "pool": "x"},
        {"opnsense.org/address": " "},
    ],
    ids=lambda annotations: next(iter(annotations)),
)
def test_what_is_no_request_is_ignored(world, annotations):
    world.create(service("web", annotations=annotations))
    world.settle()
    assert (world.addresses()["web"], world.warnings("web")) == (["203.0.113.10"], [])


def test_a_request_that_was_written_as_a_label_is_not_ignored(world):
    web = service("web")
    web["metadata"]["labels"] = {POOL: "inside"}
    world.create(web)
    world.settle()
    assert (world.forwards(), "Make it an annotation" in world.warnings("web")[0]) == ([], True)


def test_a_request_to_share_more_widely_gives_a_warning_and_stops_nothing(world):
    world.create(service("web", annotations={KEY: "k", "service.antrea.io/allow-shared-load-balancer-ip": "true"}))
    world.settle()
    assert (world.addresses()["web"], "share_across_namespaces" in world.warnings("web")[0]) == (["203.0.113.10"], True)


@pytest.mark.parametrize(
    ("written", "value", "fix"),
    [
        (RANGES.removesuffix("s"), "10.0.0.0/8", RANGES),
        (RANGES.replace(".beta", ""), "10.0.0.0/8", RANGES),
        ("opnsense.org/source-ranges", "10.0.0.0/8", RANGES),
        ("metallb.io/allowed-cidrs", "10.0.0.0/8", "Write service."),
        ("service.cilium.io/src-range-policy", "deny", POLICY),
        (POLICY, "denny", f'{POLICY} cannot be used: "denny" is not known. Write allow or deny'),
        ("service.beta.kubernetes.io/azure-allowed-ip-ranges", "10.0.0.0/8", "spec.loadBalancerSourceRanges"),
    ],
)
def test_a_source_restriction_that_cannot_be_honoured_closes_the_service(world, written, value, fix):
    world.create(service("web"))
    world.reconcile()
    world.edit("web", annotations={written: value})
    world.settle()
    assert (world.forwards(), world.addresses()["web"], fix in world.warnings("web")[0]) == ([], [], True)


@pytest.mark.parametrize(
    ("client", "gets_in"), [("198.51.100.7", False), ("198.51.101.0", True), ("9.9.9.9", True), ("2001:db8:5::1", True)]
)
def test_a_deny_policy_lets_everyone_in_but_the_ranges(world, client, gets_in):
    world.create(service("web", annotations={POLICY: "Deny"}, loadBalancerSourceRanges=["198.51.100.0/24"], **PREFER))
    world.settle()
    [rule] = [rule for rule in world.rules() if (":" in rule["destination.network"]) == (":" in client)]
    allowed = ["::/0"] if rule["source.network"] == "any" else world.members(rule["source.network"])
    assert any(ip_address(client) in ip_network(network) for network in allowed) == gets_in


@pytest.mark.parametrize("name", ["protocol.openelb.kubesphere.io/v1alpha1", "layer2.openelb.kubesphere.io/v1alpha1"])
def test_the_usual_annotations_of_an_openelb_service_are_no_requests(world, name):
    world.create(service("web", 8080, annotations={"eip.openelb.kubesphere.io/v1alpha2": "inside", name: "layer2"}))
    world.settle()
    assert (world.addresses()["web"], world.warnings("web")) == (["192.0.2.240"], [])


@pytest.mark.parametrize("name", ["owner", "comment", "note", "ips", "resource-id"])
def test_an_unknown_annotation_of_ours_that_restricts_nothing_closes_no_served_service(world, name):
    world.create(service("web"))
    world.settle()
    world.edit("web", annotations={f"opnsense.org/{name}": "x"})
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.10"]


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("ip", ADDRESSES),
        ("ips", ADDRESSES),
        ("vip", ADDRESSES),
        ("address-pool", POOL),
        ("allowed-ports", "opnsense.org/ports"),
        ("allowed-from", "opnsense.org/allow-from"),
    ],
)
def test_the_spelling_that_is_advised_means_what_was_written(world, written, meant):
    world.create(service("web", annotations={f"opnsense.org/{written}": "x"}))
    world.settle()
    assert meant in world.warnings("web")[0].partition("Write ")[2]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("kubernetes.io/load-balancer-source-ranges", "10.0.0.0/8"),
        ("service.beta.kubernetes.io/source-ranges", "10.0.0.0/8"),
        ("opnsense-lb/ports", "443"),
        ("cilium.io/lb-ipam-ips", "192.0.2.245"),
        ("cilium.io/src-ranges-policy", "deny"),
    ],
)
def test_a_near_miss_under_a_shortened_prefix_opens_nothing(world, name, value):
    world.create(service("web", annotations={name: value}))
    world.settle()
    assert world.forwards() == []


def test_an_annotation_with_the_name_of_a_field_of_the_spec_is_not_that_field(world):
    world.create(service("web", annotations={"spec.loadBalancerIP": "203.0.113.15"}))
    world.settle()
    assert world.addresses()["web"] == []


CROWDS = {
    "distinct prefixes": "team-{}.example.org/note",
    "distinct prefixes before a known name": "team-{}.example.org/address-pool",
    "no prefix": "resource-allocation-{}",
    "long names": "{}." + "load-balancer." * 17 + "io/" + "source-" * 8 + "x",
    "prefixes like Kubernetes'": "service{}.beta.kubernetes.io/aws-load-balancer-type",
    "near misses by their words": "metallb.io/pool-{}",
    "near misses by their spelling": "service.antrea.io/external-ip-pool{}",
    "unknown ones of ours": "opnsense.org/note-{}",
}


@pytest.mark.parametrize("name", CROWDS.values(), ids=CROWDS)
def test_a_crowd_of_annotations_and_labels_costs_a_few_calls_each(name):
    crowd, calls = {name.format(number): "x" for number in range(500)}, 0

    def count(_frame, event, _argument):
        nonlocal calls
        calls += event in ("call", "c_call")

    former = sys.getprofile()
    sys.setprofile(count)
    try:
        read_annotations(crowd, crowd, {})
    finally:
        sys.setprofile(former)
    assert calls <= 200 * len(crowd)


@pytest.mark.parametrize("name", CROWDS.values(), ids=CROWDS)
def test_a_misspelt_restriction_is_found_in_a_crowd(world, name):
    world.create(service("web"))
    world.reconcile()
    crowd = {name.format(number): "x" for number in range(50)}
    world.edit("web", annotations=crowd | {"zervice.beta.kubernetes.io/load-balancer-sourse-ranges": "10.0.0.0/8"})
    world.settle()
    assert world.forwards() == []


@given(st.lists(st.tuples(st.integers(0, 60), st.integers(0, 2), st.text("abcdelrs-.", max_size=2)), max_size=8))
def test_the_quick_filter_lets_through_all_that_is_spelt_like_a_known_name(edits):
    known = RANGES.split("/")
    written = list(known)
    for place, dropped, added in edits:
        part = written[place % 2]
        written[place % 2] = part[: place // 2] + added + part[place // 2 + dropped :]
    prefix, short = written
    is_like = (
        SequenceMatcher(None, prefix, known[0]).ratio() >= 0.8
        and SequenceMatcher(None, short, known[1]).ratio() >= 0.75
    )
    fields, invalid = read_annotations({f"{prefix}/{short}": "10.0.0.0/8"}, {}, {})
    assert fields or invalid or not is_like
