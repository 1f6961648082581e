"""What the commands say of aliases, mapped ports, ranges, several addresses and limits on nodes."""

import pytest

from opnsense_lab.manifests import endpoint_slice, service
from opnsense_lab.simulator import Response
from opnsense_lb.commands.status import print_overview
from opnsense_lb.playbooks import Target
from support.breakage import exclude_every_node
from support.tracing import reaches

POOL = {"name": "one", "addresses": "203.0.113.10-203.0.113.19", "host_ports": ["40000-65535/udp"]}
OUT = {"name": "out", "addresses": "203.0.113.30", "publish": True, "auto_assign": False}


@pytest.fixture
def serve(world):
    world.admin.add_list("DE", ["198.18.1.0/24"], type="geoip")
    world.admin.add_list("Bad", ["198.18.1.66"])

    def run(asked, pool=None, **spec):
        annotations = {name if "/" in name else f"opnsense.org/{name}": value for name, value in asked.items()}
        world.create(service("web", 80, annotations=annotations, **spec), endpoint_slice("web", "node-1", "node-2"))
        world.settle(pools=[POOL | (pool or {}), OUT])

    return run


def said(world, capsys):
    print_overview(world.status(), Target())
    return " ".join(capsys.readouterr().out.split()), " ".join(check.message for check in world.explain("web").checks)


@pytest.mark.parametrize(
    ("asked", "pool", "in_status", "in_explain"),
    [
        ({"deny-from": "Bad"}, {}, "ANYONE but Bad default/web", "Any client there but Bad may"),
        ({"allow-from": "DE, Bad"}, {}, "80/tcp Bad,DE default/web", "Only Bad, DE may"),
        ({"allow-from": "DE"}, {"deny_from": "Bad"}, "80/tcp DE but Bad", "Those in Bad are kept out"),
        ({"allow-from": "DE"}, {"source_ranges": "198.18.0.0/16"}, "DE within 198.18.0.0/16", "within 198.18.0.0/16"),
        ({"publish": "out", "publish-ports": "8080:80"}, {}, "maps 8080/tcp to 80", "(its port 80)"),
        ({"host-ports": "50000-50100/udp"}, {}, "1/1 to the node itself: 50000-50100/udp", "the node itself"),
        ({"publish": "out", "dns-target": "out"}, {}, "published; DNS target", 'external-dns is "203.0.113.30"'),
        ({"service.cilium.io/node": "edge"}, {}, "default/web 1/1", "Cilium annotations limit"),
    ],
)
def test_status_and_explain_name_it(world, serve, capsys, asked, pool, in_status, in_explain):
    world.cluster.objects["Node"]["node-3"]["metadata"].setdefault("labels", {})["service.cilium.io/node"] = "edge"
    serve(asked, pool)
    status, explained = said(world, capsys)
    assert in_status in status
    assert in_explain in explained


@pytest.mark.parametrize("edit", [{"disabled": "1"}, {"sequence": "900000"}, {"interface": "lan"}])
def test_a_guard_that_does_not_hold_is_not_shown(world, serve, edit):
    serve({"deny-from": "Bad"})
    world.admin.edit(next(uuid for uuid, rule in world.firewall.saved.rules.items() if rule["nordr"] == "1"), edit)
    [row] = world.status().frontends
    assert (row.denied, row.public, row.changing) == ((), True, True)


def test_a_further_address_is_not_called_published(world, serve):
    serve({"addresses": "203.0.113.10, 203.0.113.11"})
    assert [row.published_in for row in world.status().frontends] == ["", ""]


def test_excluded_nodes_count_while_they_are_in_use(world, serve):
    exclude_every_node(world)
    serve({})
    assert [(row.healthy_backends, row.backends) for row in world.status().frontends] == [(3, 3)]


def test_each_port_counts_its_own_nodes(world):
    world.create(service("web", 80, 443, externalTrafficPolicy="Local"))
    for port, nodes in {"tcp-80": ["node-1"], "tcp-443": ["node-2", "node-3"]}.items():
        world.create(endpoint_slice("web", *nodes, name=port) | {"ports": [{"name": port}]})
    world.settle()
    counts = {row.ports: (row.healthy_backends, row.backends) for row in world.status().frontends}
    assert counts == {("80/tcp",): (1, 1), ("443/tcp",): (2, 2)}


@pytest.mark.parametrize("key", ["source_ranges", "deny_from"])
@pytest.mark.parametrize(("name", "words"), [("Gone", "no alias"), ("Off", "is disabled"), ("Empty", "no entries")])
def test_the_doctor_names_a_pools_alias_before_any_service_uses_it(world, key, name, words):
    world.admin.add_list("Off", ["198.18.1.1"], enabled="0")
    world.admin.add_list("Empty", [])
    [line] = (line for line in world.doctor(pools=[POOL | {key: [name]}]) if name in line)
    assert 'pool "one"' in line
    assert words in line


def test_a_guarded_forward_on_an_interface_is_not_shown_at_its_virtual_ips(world):
    world.admin.add_vip("203.0.113.40/32")
    world.create(service("web", 80), service("game", 8000, annotations={"opnsense.org/pool": "own"}))
    world.settle(pools=[POOL, {"name": "own", "mode": "interface", "ports": [8000]}])
    [row] = (row for row in world.status().frontends if row.service == "default/game")
    answering = [address for address in ("203.0.113.10", "203.0.113.40") if reaches(world, address, 8000)]
    assert list(map(str, row.also_at)) == answering
    assert "203.0.113.10" not in answering


@pytest.mark.parametrize(("pool", "levels"), [(POOL, ["warning"]), (OUT, [])])
def test_the_doctor_asks_for_pods_only_where_a_pool_has_host_ports(world, pool, levels):
    def without_pods(request, proceed):
        is_about_pods = "accessreviews" in request.path and "pods" in str(request.body)
        return Response(201, {"status": {"allowed": False}}) if is_about_pods else proceed()

    world.cluster.intercept = without_pods
    assert [each.level for each in world.findings(pools=[pool]) if "get pods" in each.message] == levels


def test_each_port_of_a_folded_rule_has_its_own_mapping(world, capsys):
    ports = [
        {"name": f"p{port}", "port": port, "protocol": "TCP", "nodePort": 31000 + step}
        for step, port in enumerate((80, 443))
    ]
    asked = {"opnsense.org/publish": "out", "opnsense.org/publish-ports": "8080:80, 8081:443"}
    world.create(service("web", annotations=asked, ports=ports), endpoint_slice("web", "node-1"))
    world.settle(pools=[POOL, OUT])
    status, explained = said(world, capsys)
    assert "maps 8080/tcp to 80, 8081/tcp to 443" in status
    assert "8080-8081/tcp to node port 31000-31001 (its port 80, 443)" in explained


def test_a_guard_whose_match_was_inverted_is_not_shown(world, serve):
    serve({"allow-from": "DE"}, {"source_ranges": "198.18.0.0/16", "deny_from": "Bad"})
    for uuid, rule in list(world.firewall.saved.rules.items()):
        if rule["nordr"] == "1":
            world.admin.edit(uuid, {"source.not": str(1 - int(rule["source.not"]))})
    assert [(row.denied, row.within) for row in world.status().frontends] == [((), ())]


@pytest.mark.parametrize(("content", "is_public"), [(["0.0.0.0/1", "128.0.0.0/1"], True), (["198.18.0.0/15"], False)])
def test_an_alias_that_holds_the_whole_internet_stands_out(world, serve, content, is_public):
    world.admin.add_alias("Typed", content, type="network")
    serve({"allow-from": "Typed"})
    assert [row.public for row in world.status().frontends] == [is_public]


@pytest.mark.parametrize(("pools", "mark"), [("one, two", "warning"), ("two", "broken")])
def test_an_address_whose_interface_has_no_link_is_named(world, pools, mark):
    world.admin.add_interface("opt2", "WAN2", "198.18.2.2/24", gateways=["198.18.2.1"])
    world.create(service("web", annotations={"opnsense.org/pool": pools}), endpoint_slice("web", "node-1"))
    world.settle(pools=[POOL, {"name": "two", "addresses": "198.18.2.10"}])
    world.admin.set_link("opt2", False)
    world.clock.sleep(3600)
    world.reconcile()
    assert [check.mark for check in world.explain("web").checks if "opt2 has no link" in check.message] == [mark]
