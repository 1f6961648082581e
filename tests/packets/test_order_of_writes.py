"""What clients see in the middle of a pass. They call after each change to pf, while the firewall stands still."""

from contextlib import closing, contextmanager

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.simulator import FIREWALL_STATISTICS, PF_TABLES, SHOW_STATES, SOURCE_NAT

DNS, NARROWED, LOCAL = "192.0.2.100", "203.0.113.10", "203.0.113.11"
POOLS = [{"name": "lan", "addresses": [DNS]}, {"name": "wan", "addresses": [NARROWED, LOCAL]}]


@contextmanager
def after_each_change(firewall, call):
    load = firewall.on_apply

    def load_and_call():
        load()
        call()

    firewall.on_apply = load_and_call
    try:
        yield
    finally:
        firewall.on_apply = load


@pytest.fixture(scope="module")
def lab(scene, network):
    scene.grant(SOURCE_NAT, PF_TABLES, SHOW_STATES, FIREWALL_STATISTICS)
    scene.firewall.admin.set_outbound_mode("hybrid")
    scene.settings = {"pools": POOLS}
    for stored in scene.create(service("narrowed", loadBalancerIP=NARROWED), service("local", loadBalancerIP=LOCAL)):
        network.run_pods(stored, *network.nodes)
    scene.reconcile()
    return scene


@pytest.fixture(scope="module")
def early_flow(lab, network):
    """A flow that has been sending since its Service's address came up."""
    [stored] = lab.create(service("dns", "53/udp", loadBalancerIP=DNS))
    network.run_pods(stored, "node-1")
    with closing(network.neighbour.flow(DNS, 53)) as flow:
        with after_each_change(lab.firewall, lambda: lab.firewall.core.answers_for(DNS) and flow.ask(0.5)):
            lab.reconcile()
        yield flow


@pytest.fixture(scope="module")
def answered(lab, network):
    """For each change to pf in a pass that narrows one live Service and makes another Local: who got through."""
    calls = {
        "first source ranges": lambda: network.client.ask(NARROWED, 80, seconds=1.5),
        "Cluster to Local": lambda: network.client.ask(LOCAL, 80, seconds=1.5),
        "stranger": lambda: network.stranger.ask(NARROWED, 80, seconds=0.3),
    }
    found = {name: [] for name in calls}

    def call():
        for name, ask in calls.items():
            found[name].append(bool(ask()))

    assert network.stranger.ask(NARROWED, 80)
    lab.edit("narrowed", loadBalancerSourceRanges=[f"{network.client.addresses[4]}/32"])
    lab.edit("local", externalTrafficPolicy="Local")
    with after_each_change(lab.firewall, call):
        lab.reconcile()
    return found


def test_a_udp_client_that_starts_after_the_pass_is_answered(network, early_flow):
    assert network.neighbour.ask(DNS, 53, "udp")


def test_a_udp_client_that_was_already_sending_is_answered_within_the_pass(lab, early_flow):
    assert any(early_flow.ask(0.5) for _ in range(3)), [each for each in lab.firewall.states if each.dst_addr == DNS]


@pytest.mark.parametrize("change", ["first source ranges", "Cluster to Local"])
def test_no_allowed_connection_fails_while_a_live_service_changes(answered, change):
    assert all(answered[change]), answered[change]


def test_the_pass_ends_with_allowed_clients_in_and_the_others_out_for_good(answered):
    assert [each[-1] for each in answered.values()] == [True, True, False]
    assert answered["stranger"] == sorted(answered["stranger"], reverse=True)
