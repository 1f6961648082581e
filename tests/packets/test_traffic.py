"""Real packets through rules that the real playbook made, with nftables standing in for pf."""

from contextlib import closing

import pytest
from lab.client import Client

from opnsense_lab.manifests import service
from opnsense_lab.packets import Policy
from opnsense_lab.simulator import PF_TABLES, SHOW_STATES, FilterRule, Response

POOLS = [
    {"name": "public", "addresses": ["203.0.113.10-203.0.113.99", "2001:db8:1::10-2001:db8:1::99"]},
    {"name": "home", "mode": "interface", "interface": "wan", "ports": [443]},
    {"name": "inside", "addresses": ["192.0.2.100"], "interface": "lan", "auto_assign": False},
]
PORTS = {"tcp": 80, "udp": 53}

each_family = pytest.mark.parametrize("family", [4, 6], ids=["IPv4", "IPv6"])
each_protocol = pytest.mark.parametrize("protocol", PORTS)


def dual_stack(name, **spec):
    return service(name, 80, "53/udp", ipFamilyPolicy="RequireDualStack", **spec)


def deploy(lab, network, manifest, *nodes):
    [stored] = lab.create(manifest)
    network.run_pods(stored, *nodes)
    return stored


def address_of(lab, name, family=4):
    [address] = [each for each in lab.addresses()[name] if (":" in each) == (family == 6)]
    return address


def node_port(lab, name):
    return lab.service(name)["spec"]["ports"][0]["nodePort"]


def answers(client, address, protocol="tcp"):
    """The different answers to several connections, every one of which must get through."""
    heard = set()
    for _ in range(8):
        answer = client.ask(address, PORTS[protocol], protocol)
        assert answer, f"no answer from {address} over {protocol}"
        heard.add(answer)
    return heard


def is_silent(client, address, port=80, protocol="tcp"):
    # An answer takes about a millisecond.
    return client.ask(address, port, protocol, seconds=0.5) is None


@pytest.fixture(scope="module")
def served(scene, network):
    """The Services that most tests only send packets to, and the firewall as one pass left it."""
    allowed = [f"{network.client.addresses[4]}/32", f"{network.client.addresses[6]}/128"]
    scene.settings = {"pools": POOLS}
    deploy(scene, network, dual_stack("web"), "node-1")
    deploy(scene, network, dual_stack("local", externalTrafficPolicy="Local"), "node-2")
    deploy(scene, network, dual_stack("private", loadBalancerSourceRanges=allowed), "node-1")
    deploy(scene, network, dual_stack("sticky", sessionAffinity="ClientIP"), "node-1", "node-2")
    deploy(scene, network, service("home", 443, annotations={"opnsense.org/pool": "home"}), "node-2")
    deploy(scene, network, service("inside", 80, 81, annotations={"opnsense.org/pool": "inside"}), "node-1")
    scene.reconcile()
    return scene.firewall.backup()


@pytest.fixture
def lab(request, scene, network, served):
    scene.firewall.install(request.config.getoption("--release"))
    scene.firewall.intercept = None
    scene.firewall.filter_rules[:] = [FilterRule("lan", source="lan")]
    scene.firewall.restore(served)
    network.set_policy(Policy())
    return scene


@each_family
@each_protocol
def test_a_client_reaches_the_backend_by_way_of_both_nodes(lab, network, family, protocol):
    heard = answers(network.client, address_of(lab, "web", family), protocol)

    # Under the Cluster policy, kube-proxy puts the address of the node that took the connection in the client's place.
    assert heard == {("node-1", node.addresses[family]) for node in network.nodes.values()}


@each_family
@each_protocol
def test_local_reaches_only_the_node_with_a_pod_and_keeps_the_clients_address(lab, network, family, protocol):
    heard = answers(network.client, address_of(lab, "local", family), protocol)

    assert heard == {("node-2", network.client.addresses[family])}


def test_a_node_without_a_pod_would_have_lost_local_connections(lab, network):
    assert network.neighbour.ask(network.nodes["node-2"].addresses[4], node_port(lab, "local"))
    assert is_silent(network.neighbour, network.nodes["node-1"].addresses[4], node_port(lab, "local"))


@each_family
@each_protocol
def test_session_affinity_keeps_a_client_on_one_node_and_one_pod(lab, network, family, protocol):
    assert len(answers(network.client, address_of(lab, "sticky", family), protocol)) == 1
    assert len(answers(network.client, address_of(lab, "web", family), protocol)) == 2


@each_family
@each_protocol
def test_a_source_outside_the_ranges_is_refused(lab, network, family, protocol):
    private = address_of(lab, "private", family)

    assert answers(network.client, private, protocol)
    assert answers(network.stranger, address_of(lab, "web", family), protocol)
    assert is_silent(network.stranger, private, PORTS[protocol], protocol)


@each_family
def test_a_port_that_is_not_the_services_is_closed(lab, network, family):
    web = address_of(lab, "web", family)

    assert answers(network.client, web, "tcp")
    assert answers(network.client, web, "udp")
    for port, protocol in [(81, "tcp"), (53, "tcp"), (80, "udp"), (node_port(lab, "web"), "tcp")]:
        assert is_silent(network.client, web, port, protocol), f"{port}/{protocol} is open"


def test_a_service_on_the_wans_own_address_takes_no_traffic_from_a_later_one_on_a_virtual_ip(lab, network):
    deploy(lab, network, service("later", 443), "node-1")
    lab.reconcile()

    assert address_of(lab, "home") == "203.0.113.2"
    assert network.client.ask("203.0.113.2", 443).node == "node-2"
    assert network.client.ask(address_of(lab, "later"), 443).node == "node-1"


def test_a_service_on_the_wans_own_address_leaves_our_virtual_ips_alone(lab, network):
    # To pf, an interface's address is every address on the interface, so this takes a guard.
    assert is_silent(network.client, address_of(lab, "web"), 443)


def test_rules_that_are_saved_but_not_applied_carry_nothing_until_the_next_pass(lab, network):
    def fail_to_load_the_filter(request, carry_out):
        reloads = request.path.endswith(("d_nat/apply", "alias/reconfigure"))
        return Response(200, {"status": "Error (1)\n\n"}) if reloads else carry_out()

    deploy(lab, network, service("pending", "53/udp", loadBalancerIP="203.0.113.90"), "node-1")
    lab.firewall.intercept = fail_to_load_the_filter
    assert lab.attempt().failure

    assert any(rule["descr"].endswith("/pending") for rule in lab.firewall.saved.rules.values())
    assert ("wan", "203.0.113.90") in lab.firewall.live_addresses
    assert is_silent(network.client, "203.0.113.90", 53, "udp")
    assert lab.addresses()["pending"] == []

    lab.firewall.intercept = None
    lab.reconcile()
    assert answers(network.client, "203.0.113.90", "udp")


def test_nothing_answers_after_deletion(lab, network):
    # Someone else's finalizer keeps the node ports open, so the silence is the firewall's doing and not kube-proxy's.
    manifest = dual_stack("doomed")
    manifest["metadata"]["finalizers"] = ["example.org/keep"]
    deploy(lab, network, manifest, "node-1")
    lab.reconcile()
    doors = [(address_of(lab, "doomed", family), PORTS[each], each) for family in (4, 6) for each in PORTS]
    assert all(network.client.ask(*door) for door in doors)

    lab.delete("doomed")
    lab.reconcile()

    assert [door for door in doors if not is_silent(network.client, *door)] == []
    assert network.neighbour.ask(network.nodes["node-1"].addresses[4], node_port(lab, "doomed"))
    assert answers(network.client, address_of(lab, "web"))


def test_a_rule_that_the_administrator_disabled_carries_nothing_even_after_a_pass(lab, network):
    web = address_of(lab, "web", 6)
    assert answers(network.client, web)

    for uuid, rule in lab.firewall.backup().rules.items():
        if rule["descr"].endswith("/web") and rule["protocol"] == "tcp":
            lab.firewall.admin.edit(uuid, {"disabled": True})
    lab.reconcile()

    assert is_silent(network.client, web)
    assert answers(network.client, web, "udp")


@each_family
@each_protocol
def test_a_client_on_the_nodes_subnet_needs_outbound_nat_for_reflection(lab, network, family, protocol):
    web = address_of(lab, "web", family)

    network.set_policy(Policy(reflection=True))
    assert is_silent(network.neighbour, web, PORTS[protocol], protocol)

    network.set_policy(Policy(reflection=True, outbound_nat_for_reflection=True))
    assert answers(network.neighbour, web, protocol)


def test_the_reflection_setting_overrides_the_firewalls_default(lab, network):
    web = address_of(lab, "web")

    network.set_policy(Policy(reflection=False, outbound_nat_for_reflection=True))
    assert is_silent(network.neighbour, web)
    lab.reconcile(reflection="enable")
    assert answers(network.neighbour, web)

    network.set_policy(Policy(reflection=True, outbound_nat_for_reflection=True))
    lab.reconcile(reflection="disable")
    assert is_silent(network.neighbour, web)
    assert answers(network.client, web)


def test_a_pool_on_the_lan_needs_outbound_nat_too(lab, network):
    assert is_silent(network.neighbour, address_of(lab, "inside"), 81)

    network.set_policy(Policy(outbound_nat_for_reflection=True))
    assert network.neighbour.ask(address_of(lab, "inside"), 81)


def test_the_anti_lockout_rule_keeps_the_web_ports_of_a_pool_on_the_lan(lab, network):
    network.set_policy(Policy(outbound_nat_for_reflection=True))

    assert network.neighbour.ask(address_of(lab, "inside"), 81)
    assert is_silent(network.neighbour, address_of(lab, "inside"), 80)


def test_the_administrators_blocklist_wins_unless_firewall_pass_is_pass(lab, network):
    lab.firewall.install("26.7.2")
    web = address_of(lab, "web")
    lab.firewall.admin.add_filter_rule("wan", "block", source=network.stranger.addresses[4])

    assert answers(network.client, web)
    assert is_silent(network.stranger, web)

    lab.reconcile(firewall_pass="pass")
    assert answers(network.stranger, web)


def test_release_26_1_skips_the_blocklist_even_with_firewall_pass_rule(lab, network):
    lab.firewall.install("26.1")
    lab.firewall.admin.add_filter_rule("wan", "block", source=network.stranger.addresses[4])

    assert {rule["pass"] for rule in lab.rules("web")} == {"rule"}
    assert answers(network.stranger, address_of(lab, "web"))


def test_firewall_pass_manual_carries_nothing_without_the_administrators_own_rule(lab, network):
    assert answers(network.client, address_of(lab, "web"))

    lab.reconcile(firewall_pass="manual")

    assert lab.rules("web")
    assert is_silent(network.client, address_of(lab, "web"))


@each_family
def test_a_node_trimmed_from_the_table_gets_no_new_connection_and_a_cleared_state_moves_a_client(lab, network, family):
    web, sticky = address_of(lab, "web", family), address_of(lab, "sticky", family)
    [table] = {rule["target"] for rule in lab.rules("web") if rule["destination.network"] == web}
    lab.firewall.admin.add_alias("group", table, type="networkgroup")
    for uuid, rule in lab.firewall.backup().rules.items():
        if rule["target"] == table:
            lab.firewall.admin.edit(uuid, {"target": "group"})
    api = Client(lab.firewall, lab.firewall.add_user({PF_TABLES, SHOW_STATES}))
    lab.reset_counters()

    with api.session, closing(network.client.flow(web, 53)) as flow:
        # The pod sees the address of the node that took the connection.
        trimmed = flow.ask().client
        [other] = {node.addresses[family] for node in network.nodes.values()} - {trimmed}
        assert network.client.ask(sticky, 80).client == trimmed

        api.post("firewall/alias_util/delete/group", address=trimmed)
        assert {answer.client for answer in answers(network.client, web)} == {other}
        assert network.stranger.ask(sticky, 80).client == other
        assert flow.ask().client == trimmed
        # The forward still sends it to its node, and the pass rule, which names the table, no longer lets it through.
        assert is_silent(network.client, sticky)

        states = api.post("diagnostics/firewall/query_states", searchPhrase=trimmed)["rows"]
        assert {(row["nat_addr"], row["nat_port"]) for row in states} == {(web, "53"), (sticky, "80")}
        for row in states:
            assert api.post(f"diagnostics/firewall/del_state/{row['id']}") == {"result": "killed 1 states\n"}
        assert flow.ask().client == network.client.ask(sticky, 80).client == other
    assert (lab.firewall.saves, lab.firewall.reloads) == (0, 0)
