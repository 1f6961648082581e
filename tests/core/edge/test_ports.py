"""Port mapping, host ranges, and consecutive ports in one rule."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import Port
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan import frontends
from opnsense_lab.manifests import endpoint_slice, service
from opnsense_lab.simulator import Response
from support.pf import ONE, THREE, TWO
from support.tracing import node_port, reaches

WAN = "203.0.113.10"
PUBLISH, PORTS, HOST = "opnsense.org/publish", "opnsense.org/publish-ports", "opnsense.org/host-ports"
RANGE = "49152-65535/udp"


@pytest.fixture
def publishing(world):
    world.settings["pools"] = [
        {"name": "inside", "addresses": "198.51.100.200-198.51.100.210"},
        {"name": "wan", "addresses": WAN, "publish": True, "shared": True},
    ]
    return world


def published(world, name):
    return [forward.partition(" ")[2] for forward in world.forwards(name) if forward.startswith(WAN)]


def inner(world, port, protocol="tcp"):
    return {number for _, number in reaches(world, WAN, port, protocol=protocol)}


def test_two_services_with_one_port_share_an_address(publishing):
    world = publishing
    world.create(
        service("a", 443, annotations={PUBLISH: "wan"}),
        service("b", 443, 80, annotations={PUBLISH: "wan", PORTS: "8443:tcp-443"}),
    )
    world.settle()
    assert [inner(world, port) for port in (443, 8443, 80)] == [{node_port(world, "a")}, {node_port(world, "b")}, set()]


@pytest.mark.parametrize(
    ("written", "outer", "is_told"),
    [
        ("42400:32400", ["42400/tcp"], False),
        ("42400 : 32400, 32400", ["32400/tcp", "42400/tcp"], False),
        ("5353:53", ["5353/tcp", "5353/udp"], False),
        ("5353:53/udp", ["5353/udp"], False),
        ("5353/udp:53", ["5353/udp"], False),
        ("1050-1060:50-60/udp", ["1053/udp"], False),
        ("32400:42400", [], True),
        ("1-2:32400", [], True),
        ("0:32400, 70000:32400, :32400, 42400:", [], True),
        ("203.0.113.10:42400:32400", [], True),
        ("53:32400, 53", ["53/udp"], True),
        ("42400=32400", [], True),
    ],
)
def test_how_a_mapping_is_read(publishing, written, outer, is_told):
    publishing.create(service("web", 32400, "53/udp", 53, annotations={PUBLISH: "wan", PORTS: written}))
    publishing.settle()
    assert (published(publishing, "web"), bool(publishing.warnings("web"))) == (outer, is_told)


@pytest.mark.parametrize(("written", "outer"), [("443:8443", ["443/tcp"]), ("8443:443", [])])
def test_the_pools_ports_judge_the_outer_port(publishing, written, outer):
    publishing.settings["pools"][1]["ports"] = [443]
    publishing.create(service("web", 443, 8443, annotations={PUBLISH: "wan", PORTS: written}))
    publishing.settle()
    assert published(publishing, "web") == outer


@pytest.fixture
def turn(world):
    world.create(service("turn", "3478/udp", annotations={HOST: RANGE}), endpoint_slice("turn", "node-2"))
    world.settle(pools=[{"addresses": WAN, "shared": True, "host_ports": ["40000-65535/udp"]}])
    return world


def test_a_host_range_is_one_rule_and_keeps_the_port(turn):
    assert turn.forwards() == [f"{WAN} 3478/udp", f"{WAN} {RANGE}"]
    assert [reaches(turn, WAN, port, protocol="udp") for port in (49151, 49152, 65535)] == [
        [],
        [(TWO, 49152)],
        [(TWO, 65535)],
    ]
    assert (reaches(turn, WAN, 50000), turn.backends("turn")) == ([], [TWO])


def test_all_its_ports_stay_with_one_pod_and_move_together(turn):
    turn.create(endpoint_slice("turn", "node-1", "node-2", "node-3"))
    assert turn.settle().changes == ()
    turn.create(endpoint_slice("turn", "node-3"))
    assert [change.target.kind for change in turn.settle().changes] == ["alias"]
    assert turn.backends("turn") == [THREE]


def test_of_several_pods_the_oldest_is_chosen(turn):
    pods = endpoint_slice("turn", "node-1", "node-3")
    for endpoint, day in zip(pods["endpoints"], (2, 1), strict=True):
        endpoint["targetRef"] = {"kind": "Pod", "name": f"turn-{day}"}

    def with_pods(request, proceed):
        if "/pods/" not in request.path:
            return proceed()
        return Response(200, {"metadata": {"creationTimestamp": f"2026-01-0{request.path[-1]}T00:00:00Z"}})

    turn.cluster.intercept = with_pods
    turn.create(pods)
    turn.settle()
    assert turn.backends("turn") == [THREE]
    turn.create(endpoint_slice("turn", "node-1"))
    turn.settle()
    assert turn.backends("turn") == [ONE]


def test_a_host_range_is_closed_while_no_pod_is_there(turn):
    turn.cluster.objects["EndpointSlice"].clear()
    turn.settle()
    assert (turn.forwards(), turn.addresses()) == ([f"{WAN} 3478/udp"], {"turn": [WAN]})


@pytest.mark.parametrize(
    "written",
    ["30000-65535/udp", "49152-65535/tcp", "49152-65535", "3000-4000/udp", "65535-49152/udp", "49152:65535/udp", "all"],
)
def test_a_host_range_that_is_not_allowed_or_understood_closes_alone(turn, written):
    turn.edit("turn", annotations={HOST: written})
    turn.settle()
    assert (turn.forwards(), len(turn.warnings("turn"))) == ([f"{WAN} 3478/udp"], 1)


def test_without_the_pools_key_no_host_range_opens_or_takes_a_port(turn):
    turn.create(service("voice", "50000/udp"))
    turn.settle(pools=[{"addresses": WAN, "shared": True}])
    assert turn.forwards() == [f"{WAN} 3478/udp", f"{WAN} 50000/udp"]
    assert "host_ports" in turn.warnings("turn")[-1]


def test_a_range_and_a_port_within_it_never_share_an_address(turn):
    turn.create(service("voice", "50000/udp"), service("early", "45000/udp"))
    turn.settle()
    assert turn.addresses() == {"turn": [WAN], "voice": [], "early": [WAN]}
    turn.edit("turn", annotations={HOST: "40000-49000/udp"})
    turn.settle()
    assert (turn.forwards("turn"), turn.forwards("early")) == ([f"{WAN} 3478/udp"], [f"{WAN} 45000/udp"])


def test_a_host_range_keeps_off_the_administrators_ports(turn):
    turn.admin.add_rule(destination=WAN, port=41000, protocol="udp", sequence=700_000)
    turn.edit("turn", annotations={HOST: "40000-65535/udp"})
    turn.settle()
    assert turn.forwards() == [f"{WAN} 3478/udp"]


def with_node_ports(name, ports, **others):
    made = service(name, *ports, **others)
    for port in made["spec"]["ports"]:
        port["nodePort"] = ports[port["port"]]
    return made


def test_a_thousand_published_ports_are_one_rule(world):
    theirs = service(
        "ftp",
        *range(50000, 51000),
        loadBalancerClass="metallb",
        annotations={PUBLISH: "wan"},
        allocateLoadBalancerNodePorts=False,
    )
    world.create(theirs)
    world.write_status("ftp", "192.0.2.240")
    world.settle(pools=[{"name": "wan", "addresses": WAN, "publish": True, "publish_targets": "192.0.2.240"}])
    assert world.forwards() == [f"{WAN} 50000-50999/tcp"]
    assert [reaches(world, WAN, port) for port in (50999, 51000)] == [[("192.0.2.240", 50999)], []]


def test_only_ports_with_consecutive_targets_fold(world):
    ports = {8000: 31000, 8001: 31001, 8002: 31002, 8003: 31500, 8005: 31502}
    world.create(with_node_ports("web", ports))
    world.settle()
    assert world.forwards() == [f"{WAN} 8000-8002/tcp", f"{WAN} 8003/tcp", f"{WAN} 8005/tcp"]
    assert {port: inner(world, port).pop() for port in ports} == ports


@pytest.fixture
def unfolded(world, monkeypatch):
    """As an earlier release stored them."""
    world.create(with_node_ports("web", {8000 + n: 31000 + n for n in range(5)}))
    with monkeypatch.context() as patch:
        patch.setattr(frontends, "folded", lambda frontend, _: frontend)
        world.settle()
    return world


def rule_for(world, port):
    return next(uuid for uuid, rule in world.firewall.saved.rules.items() if rule["destination.port"] == port)


def test_stored_ports_are_folded_with_no_gap_and_no_news(unfolded):
    world, seen, told = unfolded, [], unfolded.events("web", exposure=True)

    def watch(_, proceed):
        answer = proceed()
        seen.append([inner(world, 8000 + n) for n in range(5)])
        return answer

    world.firewall.intercept = watch
    world.settle()
    assert (world.forwards(), world.events("web", exposure=True)) == ([f"{WAN} 8000-8004/tcp"], told)
    assert all(ports == [{31000 + n} for n in range(5)] for ports in seen)


def test_a_stopped_port_stays_stopped_until_it_is_enabled(unfolded):
    unfolded.admin.edit(stopped := rule_for(unfolded, "8002"), {"disabled": "1"})
    unfolded.settle()
    assert [bool(inner(unfolded, 8000 + n)) for n in range(5)] == [True, True, False, True, True]
    assert len(unfolded.forwards()) == 3
    unfolded.admin.edit(stopped, {"disabled": "0"})
    unfolded.settle()
    assert unfolded.forwards() == [f"{WAN} 8000-8004/tcp"]


@pytest.mark.parametrize("ports", [(8001, 8002), (8000, 8001, 8002, 8003, 8004, 8005), (8002,)])
def test_a_stopped_range_stays_stopped_whatever_ports_the_service_has(unfolded, ports):
    unfolded.settle()
    unfolded.admin.edit(rule_for(unfolded, "8000-8004"), {"disabled": "1"})
    unfolded.edit("web", ports=with_node_ports("web", {port: port + 23000 for port in ports})["spec"]["ports"])
    unfolded.settle()
    assert [port for port in range(8000, 8006) if inner(unfolded, port)] == []
    assert unfolded.summary.degraded == {"default/web": ("RuleDisabled",)}


def test_a_port_is_not_compared_with_every_stored_range(world, monkeypatch):
    ports, compared, covers = {8000 + n + n // 2: 30000 + n for n in range(200)}, [], Port.covers
    world.create(with_node_ports("web", ports))
    world.reconcile()
    monkeypatch.setattr(Port, "covers", lambda *both: compared.append(both) or covers(*both))
    world.reconcile()
    assert len(world.forwards()) == 100
    assert len(compared) < 10 * len(ports)


@pytest.mark.parametrize("is_ours", [True, False])
def test_a_mapping_that_leads_to_another_port_is_a_change_of_exposure(publishing, is_ours):
    world, spec = publishing, {} if is_ours else {"loadBalancerClass": "metallb"}
    world.settings["pools"][1] |= {"ports": [443], "publish_targets": "192.0.2.240"}
    world.create(service("web", 8443, 9000, annotations={PUBLISH: "wan", PORTS: "443:8443"}, **spec))
    if not is_ours:
        world.write_status("web", "192.0.2.240")
    world.settle()
    world.edit("web", annotations={PORTS: "443:9000"})
    world.settle()
    before, now = world.events("web", exposure=True)[-1].split("Now:")
    assert (f"443/tcp (to 8443) at {WAN}" in before, f"443/tcp (to 9000) at {WAN}" in now) == (True, True)


def test_so_is_removing_the_last_mapping_while_its_outer_port_stays(publishing):
    world = publishing
    world.settings["pools"][1] |= {"ports": [443]}
    world.create(service("web", 443, 8443, annotations={PUBLISH: "wan", PORTS: "443:8443"}))
    world.settle()
    world.edit("web", annotations={PORTS: "443"})
    world.settle()
    before, now = world.events("web", exposure=True)[-1].split("Now:")
    assert (f"443/tcp (to 8443) at {WAN}" in before, f"443/tcp at {WAN}" in now) == (True, True)


def test_a_host_range_is_compared_only_with_ports_near_it(world, monkeypatch):
    compared, shared_with, counts = [], Port.shared_with, []
    monkeypatch.setattr(Port, "shared_with", lambda own, other: compared.append(own) or shared_with(own, other))
    for numbers in (range(15), range(15, 60)):
        for n in numbers:
            ports = f"{40000 + 100 * n}-{40099 + 100 * n}/udp"
            world.create(service(f"s{n}", 1000 + 100 * n, annotations={HOST: ports}), endpoint_slice(f"s{n}", "node-2"))
        world.reconcile(pools=[{"addresses": WAN, "shared": True, "host_ports": ["40000-65535/udp"]}])
        compared.clear()
        world.reconcile()
        counts.append(len(compared))
    assert len(world.forwards()) == 120
    assert counts[1] < 6 * counts[0]


def test_the_sink_of_a_stopped_range_stays_on_its_node_ports(unfolded):
    unfolded.admin.add_list("Blocklist", ["198.18.1.66"])
    unfolded.edit("web", annotations={"opnsense.org/deny-from": "Blocklist"})
    unfolded.settle()
    [forward] = (uuid for uuid, rule in unfolded.firewall.saved.rules.items() if "#" not in rule["descr"])
    unfolded.admin.edit(forward, {"disabled": "1"})
    assert unfolded.settle().changes == ()
