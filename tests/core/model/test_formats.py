"""What a release has stored, every later one must read. Add cases here; never change one."""

from ipaddress import ip_address

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import InterfaceAddress
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import read_claim, write_claim
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.ownership import (
    Mark,
    Owner,
    cluster_id,
    parse_mark,
)

UID = "0b1d8c3e-5f0a-4a47-9c55-6f1f0c2d7e11"


def test_the_id():
    assert cluster_id(UID, "opnsense.org/opnsense-lb") == "cda09683"


def test_the_mark():
    owner = Owner("k8s", "c7237efd")
    assert (owner.mark(), owner.mark("default/web")) == ("opnsense-lb:k8s:c7237efd", f"{owner.mark()} default/web")
    assert parse_mark("opnsense-lb:k8s:c7237efd default/web") == Mark("k8s", "c7237efd", "default/web")


def test_alias_names():
    owner = Owner("k8s", "c7237efd")
    assert owner.alias_name("nodes", 4) == "lb_c7237efd_nodes4"
    assert owner.alias_name("nodes", 6, "default/web") == "lb_c7237efd_82b3ade9d00cd1_n6"
    assert owner.alias_name("sources", 4, "default/web") == "lb_c7237efd_82b3ade9d00cd1_s4"


def test_the_claim():
    stored = f"uid={UID} addresses=wan/IPv4@home,2001:db8::a"
    claim = {InterfaceAddress("wan", 4): "home", ip_address("2001:db8::a"): ""}
    assert (read_claim(stored, UID), write_claim(claim, UID)) == (claim, stored)
