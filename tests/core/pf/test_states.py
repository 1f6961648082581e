"""Our own states go when what made them has gone, and nobody else's ever do."""

import re

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import SHOW_STATES, State
from support import publishing
from support.pf import ONE, THREE, TWO, asked, grant, move_pods, reasons, saved_backends
from support.world import World

WEB, WAN, CLIENT, NODE_PORT = "203.0.113.10", "203.0.113.2", "198.51.100.7", 31000


def web(protocol="UDP", **options):
    return service("web", ports=[{"port": 80, "protocol": protocol, "nodePort": NODE_PORT}], **options)


def serving(world, *services, **settings):
    grant(world)
    world.create(*services or [web()])
    world.settle(**{"clear_states": "auto", "live_tables": False} | settings)
    world.reset_counters()
    return world


def connect(world, backend, client=CLIENT, address=WEB, count=1, proto="udp"):
    return world.firewall.states.connect(client, address, 80, backend, NODE_PORT, proto, count)


def left(world, *states):
    return [each in world.firewall.states for each in states]


def look_alikes(world, address=WEB):
    """Each differs from a connection of ours to the second node in one thing."""
    ours = {
        "src_addr": CLIENT,
        "src_port": 5,
        "dst_addr": TWO,
        "dst_port": NODE_PORT,
        "nat_addr": address,
        "nat_port": 80,
        "proto": "udp",
    }
    differences = [
        *({"nat_addr": each} for each in (f"{address}0", None)),
        *({"dst_addr": each} for each in (f"{TWO}0", "192.0.2.99")),
        *({"nat_port": 8080}, {"dst_port": 3100}, {"proto": "tcp"}, {"direction": "out"}),
        {"src_addr": TWO, "dst_addr": CLIENT},
    ]
    return [world.firewall.states.add(State(**ours | each)) for each in differences]


@pytest.mark.parametrize("live_tables", [True, False])
@pytest.mark.parametrize("end", ["dead", "deleted"])
def test_the_states_of_a_node_go_after_it_has_left_the_table_and_are_searched_once(world, end, live_tables):
    serving(world, live_tables=live_tables)
    lost, kept, strangers, at_deletion = connect(world, TWO), connect(world, ONE), look_alikes(world), []
    world.firewall.before("del_state", lambda: at_deletion.append(world.backends("web")))
    world.judge({"node-2": "dead"}) if end == "dead" else world.cluster.objects["Node"].pop("node-2")
    world.reconcile()
    assert (left(world, lost, kept), at_deletion) == ([False, True], [[ONE, THREE]])
    assert (all(left(world, *strangers)), asked(world, "kill_states")) == (True, [])
    with world.nothing_written():
        world.reconcile()
    assert asked(world, "query_states") == []


@pytest.mark.parametrize("way", ["draining", "not Ready", "no longer selected"])
def test_a_node_that_is_only_out_of_service_keeps_its_states_until_it_is_deleted(world, way):
    state = connect(serving(world), TWO)
    if way == "draining":
        world.judge({"node-2": "draining"})
    world.create(node("node-1", ONE, labels={"role": "edge"}), node("node-3", THREE, labels={"role": "edge"}))
    world.set_ready("node-2", way != "not Ready")
    world.settle(node_selector="role=edge" if way == "no longer selected" else "")
    assert (world.backends("web"), left(world, state)) == ([ONE, THREE], [True])
    del world.cluster.objects["Node"]["node-2"]
    world.settle()
    assert left(world, state) == [False]


def test_a_dead_node_that_is_the_last_backend_keeps_its_states_until_it_is_replaced(world):
    move_pods(world, "web", "node-2")
    state = connect(serving(world, web(externalTrafficPolicy="Local")), TWO)
    world.judge({"node-2": "dead"})
    world.reconcile()
    assert asked(world, "query_states") == []
    move_pods(world, "web", "node-1")
    world.reconcile()
    assert left(world, state) == [False]


def test_narrower_sources_end_only_the_clients_that_are_left_out(world):
    serving(world)
    states = connect(world, ONE), connect(world, ONE, "198.18.0.1")
    world.edit("web", loadBalancerSourceRanges=["198.51.100.0/24"])
    world.settle()
    assert left(world, *states) == [True, False]
    world.edit("web", loadBalancerSourceRanges=["198.51.0.0/16"])
    world.reconcile()
    assert asked(world, "del_state") == []


def test_a_removed_forward_on_a_shared_address_takes_only_its_own_states(world):
    shared = {"annotations": {"opnsense.org/sharing-key": "k"}}
    serving(
        world, web(**shared), service("other", ports=[{"port": 8080, "protocol": "TCP", "nodePort": 31001}], **shared)
    )
    neighbour = world.firewall.states.connect(CLIENT, WEB, 8080, TWO, 31001)
    ours, strangers = connect(world, TWO), [neighbour, *look_alikes(world)]
    world.delete("web")
    world.settle()
    assert (world.addresses(), left(world, ours), all(left(world, *strangers))) == ({"other": [WEB]}, [False], True)


@pytest.mark.parametrize("force", [False, True])
def test_on_the_wans_own_address_everyone_elses_connections_stay(world, force):
    home = {"name": "home", "mode": "interface", "interface": "wan", "ports": ["80/udp"]}
    serving(world, web(annotations={"opnsense.org/pool": "home"}), pools=[home])
    outbound = world.firewall.states.add(State(WAN, 80, CLIENT, NODE_PORT, TWO, 80, direction="out"))
    ours, strangers = connect(world, TWO, address=WAN), [outbound, *look_alikes(world, WAN)]
    world.delete("web", force=force)
    world.settle()
    assert (left(world, ours), all(left(world, *strangers))) == ([False], True)


@pytest.mark.parametrize(("their_port", "stays"), [(NODE_PORT, True), (8080, False)])
def test_a_state_that_someone_elses_rule_may_have_made_stays(world, their_port, stays):
    serving(world, web("TCP")).admin.add_rule(destination=WEB, port=80, target=TWO, **{"local-port": their_port})
    states = connect(world, TWO, proto="tcp"), connect(world, ONE, proto="tcp")
    world.delete("web")
    world.settle()
    assert left(world, *states) == [stays, False]


@pytest.mark.parametrize("release", ["26.1.6", "26.7.2"])
def test_ipv6_states_are_found_on_every_release(release):
    world = serving(World(release), web(ipFamilies=["IPv6"]), pools="2001:db8:1::10")
    states = [connect(world, f"2001:db8:2::1{n}", "2001:db8:99::7", "2001:db8:1::10") for n in (1, 2)]
    world.judge({"node-2": "dead"})
    world.reconcile()
    assert left(world, *states) == [True, False]


def test_a_published_service_follows_its_target_at_once_and_leaves_no_connection_to_the_old_one(world):
    services = publishing.theirs("app"), publishing.ours("web")
    serving(world, *services, pools=[publishing.LAN, publishing.WAN], live_tables=True, hairpin=False)
    [theirs], [ours] = world.rules("app"), [each for each in world.rules() if each["descr"].endswith("web@wan")]
    connect = world.firewall.states.connect
    states = [connect(CLIENT, theirs["destination.network"], 8080, f"192.0.2.20{n}", 8080) for n in (0, 1)]
    states.append(connect(CLIENT, ours["destination.network"], 8080, TWO, int(ours["local-port"])))
    world.judge({"node-2": "dead"})
    world.reconcile()
    assert (left(world, *states), world.firewall.saves) == ([True, True, True], 0)
    world.services["app"]["status"] = publishing.showing("192.0.2.201")
    world.settle()
    assert (left(world, *states), saved_backends(world, "app")) == ([False, True, True], ["192.0.2.201"])
    assert reasons(world) == ["NodeUnhealthy"]


def test_states_stay_while_the_forward_cannot_be_removed(world):
    state = connect(serving(world), TWO)
    world.delete("web")
    world.firewall.refuse("del_rule")
    world.attempt()
    assert left(world, state) == [True]
    world.firewall.behave()
    world.settle()
    assert left(world, state) == [False]


@pytest.mark.parametrize("refused", ["another port", "its host name"])
def test_a_dead_nodes_states_go_though_something_new_of_the_service_is_refused(world, refused):
    world.use_the_lan()
    state = connect(serving(world), TWO)
    if refused == "another port":
        world.edit("web", ports=[*world.services["web"]["spec"]["ports"], {"port": 8443, "protocol": "TCP"}])
        world.firewall.refuse("d_nat/", naming="8443")
    else:
        world.edit("web", annotations={"opnsense.org/hostnames": "web.home.example"})
        world.firewall.refuse("unbound/settings/", naming="home.example")
    world.judge({"node-2": "dead"})
    assert world.attempt()[1].refused
    assert (world.backends("web"), left(world, state)) == ([ONE, THREE], [False])


@pytest.mark.parametrize("by", ["the firewall", "the cluster"])
def test_states_stay_while_a_move_to_another_address_is_refused(world, by):
    state = connect(serving(world), ONE)
    world.edit("web", annotations={"opnsense.org/addresses": "203.0.113.77"})
    world.firewall.refuse("vip_settings/", naming="113.77") if by == "the firewall" else world.deny("PATCH", "/web")
    world.attempt()
    assert (world.forwards(), left(world, state)) == ([f"{WEB} 80/udp"], [True])
    world.firewall.behave()
    world.cluster.intercept = None
    world.settle()
    assert left(world, state) == [False]


@pytest.mark.parametrize("cause", ["a removed forward", "a deleted node"])
def test_what_a_pass_that_died_left_is_not_forgotten(world, cause):
    state = connect(serving(world), TWO)
    world.delete("web") if cause == "a removed forward" else world.cluster.objects["Node"].pop("node-2")
    world.firewall.fail("query_states")
    world.before_step["report"] = lambda: world.deny("PUT", "-state")
    world.attempt()
    world.firewall.behave()
    world.cluster.intercept = None
    assert left(world, state) == [True]
    world.settle()
    assert left(world, state) == [False]


@pytest.mark.parametrize("calls", range(6, 13))
def test_wherever_the_firewall_goes_away_after_the_plan_the_next_pass_takes_a_dead_node_out_with_no_save(world, calls):
    state = connect(serving(world, live_tables=True, verify=True), TWO)
    world.judge({"node-2": "dead"})
    with world.outage(after_calls=calls):
        world.attempt()
    assert world.addresses() == {"web": [WEB]}
    world.settle()
    assert (world.backends("web"), saved_backends(world, "web")) == ([ONE, THREE], [ONE, TWO, THREE])
    assert left(world, state) == [False]


def test_a_dead_node_goes_with_its_states_though_its_table_cannot_be_read(world):
    state = connect(serving(world, live_tables=True), TWO)
    world.judge({"node-2": "dead"})
    world.firewall.fail("alias_util/list")
    world.reconcile()
    assert (world.backends("web"), saved_backends(world, "web")) == ([ONE, THREE], [ONE, THREE])
    assert (left(world, state), reasons(world)) == ([False], ["LiveTablesUnavailable", "NodeUnhealthy"])


def test_a_node_that_has_come_back_keeps_the_states_that_were_left_over(world):
    serving(world).firewall.fail("query_states")
    world.judge({"node-2": "dead"})
    world.reconcile()
    world.firewall.behave()
    world.judge({})
    state = connect(world, TWO)
    world.settle()
    assert left(world, state) == [True]


def test_thousands_of_ours_take_several_passes_that_each_end_in_time(world):
    serving(world)
    world.firewall.states.add(State("10.0.0.1", 5, CLIENT, 443), 1_000_000)
    connect(world, TWO, "198.18.0.1", count=2100)
    world.firewall.faults.state_delete_seconds = 0.01
    world.judge({"node-2": "dead"})
    started = world.clock.now
    world.reconcile()
    assert (world.clock.now - started < 16, world.summary.pf.seconds_to_pass) == (True, 1)
    assert world.warnings("web")[-1].startswith(
        f"StatesLeft: pf may still hold connections that should have ended: through 80/udp at {WEB} to {TWO}."
    )
    world.reconcile()
    assert (len(world.firewall.states), "StatesLeft" in reasons(world)) == (1_000_000 + 2100, False)


def test_a_search_that_never_ends_in_time_is_not_tried_at_every_pass(world):
    state = connect(serving(world), TWO)
    world.firewall.faults.state_query_seconds = 100
    del world.cluster.objects["Node"]["node-2"]
    world.reconcile()
    assert (world.backends("web"), reasons(world)) == ([ONE, THREE], ["StatesLeft"])
    with world.nothing_written():
        world.reconcile()
    assert (asked(world, "query_states"), reasons(world)) == ([], ["StatesLeft"])
    world.firewall.faults.state_query_seconds = 0
    world.clock.sleep(world.summary.pf.seconds_to_pass)
    world.settle()
    assert (left(world, state), reasons(world)) == ([False], [])


@pytest.mark.parametrize("fault", ["no privilege", "deletions are lost", "its search fails"])
def test_what_cannot_be_cleared_is_a_warning_and_holds_no_finalizer(world, fault):
    state = connect(serving(world), TWO)
    if fault == "no privilege":
        grant(world, but=[SHOW_STATES])
        world.settings["clear_states"] = True
    elif fault == "deletions are lost":
        world.firewall.pretend("del_state")
    else:
        world.firewall.answer_with("query_states", {"rows": [], "rowCount": 0, "total": 0, "current": 0})
    world.delete("web")
    world.attempt()
    assert (world.services, reasons(world)) == ({}, ["StatesLeft"])
    assert (SHOW_STATES in world.summary.problems[0].message) == (fault == "no privilege")
    world.attempt()
    grant(world)
    world.firewall.behave()
    world.settle()
    assert left(world, state) == [False]


def test_a_dry_run_shows_it_and_deletes_nothing(world):
    state = connect(serving(world), TWO)
    world.judge({"node-2": "dead"})
    with world.nothing_written():
        rows = world.play(check=True).results["summary"]["changes"]
    assert (list(rows[0].values()), left(world, state)) == (
        ["delete", "states", f"default/web {WEB} 80/udp", f"{TWO} is gone"],
        [True],
    )


def test_a_teardown_ends_the_connections_too(world):
    state = connect(serving(world), TWO)
    assert world.play("teardown", teardown_confirmed=True).failed is None
    assert left(world, state) == [False]


@pytest.mark.parametrize("affinity", ["None", "ClientIP"])
def test_a_dead_nodes_udp_flows_wait_for_no_reload_and_its_tcp_states_stay(world, affinity):
    ports = [{"name": each, "port": 80, "protocol": each.upper(), "nodePort": NODE_PORT} for each in ("tcp", "udp")]
    serving(world, service("web", ports=ports, sessionAffinity=affinity), live_tables=True)
    tcp = connect(world, TWO, count=20, proto="tcp")
    flow = world.firewall.states.connect(CLIENT, WEB, 80, TWO, NODE_PORT, proto="udp")
    world.judge({"node-2": "dead"})
    world.reconcile()

    order = [
        path.partition("del_state/")[2] or "reload"
        for _, path in world.firewall.requests
        if re.search("del_state|/apply", path)
    ]
    assert (order, left(world, flow, tcp)) == ([flow, "reload"] if affinity == "ClientIP" else [flow], [False, True])


@pytest.mark.parametrize("live_tables", [True, False])
@pytest.mark.parametrize("protocol", ["udp", "tcp"])
def test_only_udp_flows_leave_a_node_that_has_lost_its_pod(world, protocol, live_tables):
    move_pods(world, "web", "node-1", "node-2")
    serving(world, web(protocol.upper(), externalTrafficPolicy="Local"), live_tables=live_tables)
    states = connect(world, ONE, proto=protocol), connect(world, TWO, proto=protocol)
    move_pods(world, "web", "node-1", "node-3")
    world.firewall.fail("query_states")
    world.reconcile()
    world.firewall.behave()
    world.settle()
    assert left(world, *states) == [True, protocol == "tcp"]


def test_only_the_udp_flows_that_came_before_their_forward_go_and_only_once(world):
    grant(world)
    early = {"src_addr": CLIENT, "src_port": 5, "dst_addr": WEB, "dst_port": 80, "proto": "udp"}
    differences = {}, {"proto": "tcp"}, {"dst_port": 81}, {"dst_addr": f"{WEB}0"}, {"direction": "out"}
    states = [world.firewall.states.add(State(**early | each)) for each in differences]
    states.append(connect(world, ONE))

    def send_again(request, proceed):
        if "del_state" in request.path:
            world.firewall.states.add(State(**early))
        return proceed()

    world.firewall.intercept = send_again
    world.create(web())
    world.reconcile()
    assert (left(world, *states), len(asked(world, "del_state"))) == ([False, True, True, True, True, True], 1)
    with world.nothing_written():
        world.reconcile()


def test_a_disabled_forwards_connections_end_once(world):
    state = connect(serving(world), TWO)
    world.admin.edit(*world.firewall.saved.rules, {"disabled": "1"})
    world.reconcile()
    assert left(world, state) == [False]
    with world.nothing_written():
        world.reconcile()
    assert not asked(world, "query_states")


@pytest.mark.parametrize("entry_point", ["main", "teardown"])
def test_states_that_a_leaving_service_leaves_are_named_at_once(world, entry_point):
    connect(serving(world), TWO)
    world.firewall.fail("query_states")
    world.delete("web")
    play = world.play(entry_point, teardown_confirmed=True)
    assert [(told["service"], told["reason"]) for told in play.results["summary"]["problems"]] == [
        ("default/web", "StatesLeft")
    ]
    assert (world.services, bool(play.failed)) == ({}, entry_point == "teardown")
