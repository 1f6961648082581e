"""What the doctor says of the administrator's own forwards into the cluster."""

import pytest

from opnsense_lab.manifests import service

HOME = {"name": "home", "mode": "interface", "ports": [443]}
LAN = {"name": "lan", "interface": "lan", "addresses": "192.0.2.240-249"}
METALLB = "192.0.2.240"


@pytest.fixture
def home(world):
    """MetalLB serves an ingress controller."""
    world.settings["pools"] = [{"name": "public", "addresses": "203.0.113.10-19"}, HOME]
    world.create(service("ingress", 443, 9000, loadBalancerClass=None))
    world.write_status("ingress", METALLB)
    return world


def forwards(world, **settings):
    return [line for line in world.doctor(**settings) if line.startswith("warning forwards: ")]


@pytest.mark.parametrize("is_ours", [False, True])
@pytest.mark.parametrize("mend", [{"pass": ""}, {"disabled": "1"}])
def test_a_no_rdr_rule_that_registers_a_pass_rule_is_an_error_until_it_is_mended(world, is_ours, mend):
    def errors():
        return [line for line in world.doctor() if line.startswith("error")]

    world.create(service("web"))
    world.reconcile()
    assert errors() == []
    [ours] = world.firewall.saved.rules
    rule = ours if is_ours else world.admin.add_rule(destination="203.0.113.10", port=80, pass_="rule", descr="stop")
    world.admin.edit(rule, {"nordr": "1", "target": "", "local-port": ""})
    [error] = errors()
    assert ("default/web" if is_ours else '"stop"') in error
    assert error.endswith('set its "Firewall rule" to "Manual".')
    world.admin.edit(rule, mend)
    assert errors() == []


def test_each_step_of_the_advice_goes_once_it_is_taken_and_the_service_is_then_published(home):
    rule = home.admin.add_rule(port="https", target=METALLB, source="198.18.0.0/24", descr="web")
    allowed = HOME | {"publish": True}
    steps = {
        "loadBalancerSourceRanges": lambda: home.edit("ingress", loadBalancerSourceRanges=["198.18.0.0/24"]),
        'publish-ports: "443"': lambda: home.edit("ingress", annotations={"opnsense.org/publish-ports": "443"}),
        'publish: true on the pool "home"': lambda: home.settings.update(pools=[allowed]),
        f"add {METALLB} to the": lambda: home.settings.update(pools=[allowed | {"publish_targets": METALLB}]),
        'opnsense.org/publish: "home"': lambda: home.edit("ingress", annotations={"opnsense.org/publish": "home"}),
    }
    for taken, step in enumerate([*steps.values(), lambda: home.admin.delete(rule)]):
        [line] = forwards(home)
        assert '"web" forwards to the address of default/ingress' in line
        assert line.endswith("delete the rule.")
        assert [said for said in steps if said in line] == list(steps)[taken:]
        step()
    home.reconcile()
    assert ([each["target"] != "" for each in home.firewall.applied.rules.values()], home.doctor()) == ([True], [])


@pytest.mark.parametrize("kind", ["LoadBalancer", "NodePort"])
def test_a_forward_to_a_node_port_is_found_through_an_alias_and_a_range(world, kind):
    ports = [{"name": "game", "port": 7001, "protocol": "UDP", "nodePort": 31001}]
    world.create(service("game", type=kind, loadBalancerClass=None, ports=ports))
    world.admin.add_alias("nodes", ["192.0.2.11", "192.0.2.12"])
    world.admin.add_rule(protocol="udp", port="7000-7005", target="nodes", local_port=31000)
    [line] = forwards(world)
    assert "a node port of default/game" in line
    assert ("make it a LoadBalancer Service" in line) == (kind == "NodePort")


@pytest.mark.parametrize(
    "fields",
    [
        {"port": 25},
        {"local_port": 8443},
        {"protocol": "udp"},
        {"target": "192.0.2.50"},
        {"target": "192.0.2.11"},
        {"disabled": True},
        {"descr": "opnsense-lb:other:abcdef12 default/ingress"},
        {"interface": "lan", "destination": "any"},
        {"interface": "lan", "destination": "lan", "destination.not": True},
    ],
)
def test_a_forward_that_no_service_could_replace_is_not_named(home, fields):
    home.admin.add_rule(**{"port": 443, "target": METALLB} | fields)
    assert forwards(home) == []


def test_a_service_that_has_its_own_forwards_needs_no_annotation(world):
    world.create(service("web", 8080))
    world.reconcile()
    world.admin.add_rule(port=80, target="192.0.2.11", local_port=world.rules("web")[0]["local-port"])
    [line] = forwards(world)
    assert "default/web has its own forwards on that interface" in line
    assert "publish" not in line


def test_a_target_that_the_firewall_is_about_to_own_is_named_before_and_after(home):
    home.admin.add_rule(port=443, target=METALLB, descr="web")
    home.admin.add_rule(port=25, target="192.0.2.241", descr="to an address that is never handed out")
    [line] = forwards(home, pools=[LAN, HOME])
    assert f'"web" forwards to {METALLB}, which the firewall will own' in line
    assert 'opnsense.org/publish: "home"' in line
    assert "take the Service over" in line
    assert "publish_targets" not in line
    assert "take the Service over" not in forwards(home, default_class=True)[0]

    home.create(service("dns", 53, annotations={"opnsense.org/addresses": "192.0.2.242"}))
    home.reconcile()
    home.admin.add_rule(interface="lan", destination="any", port=53, target="192.0.2.242", descr="enforce DNS")
    [line] = (line for line in forwards(home) if "enforce DNS" in line)
    assert "192.0.2.242, which the firewall now owns" in line
    assert "Give the rule another target" in line
    assert not any("Not handed out" in line and "192.0.2.242" in line for line in home.doctor())


@pytest.mark.parametrize(
    ("fields", "ports"),
    [
        ({"port": 8443, "local_port": 443}, "8443:443"),
        ({"port": "7999-8001", "local_port": 8999}, "8000:9000"),
        ({"port": 9000, "local_port": ""}, "9000"),
    ],
)
def test_the_advice_keeps_the_port_that_clients_call(home, fields, ports):
    home.admin.add_rule(target=METALLB, **fields)
    [line] = forwards(home)
    assert f'opnsense.org/publish-ports: "{ports}"' in line


def test_a_port_within_a_folded_rule_counts_as_forwarded(world):
    ports = [{"name": f"p{step}", "port": 7000 + step, "protocol": "TCP", "nodePort": 31000 + step} for step in (0, 1)]
    world.create(service("game", ports=ports))
    world.reconcile()
    assert [rule["destination.port"] for rule in world.rules("game")] == ["7000-7001"]
    world.admin.add_rule(port=7001, target="192.0.2.11", local_port=31001)
    [line] = forwards(world)
    assert "default/game has its own forwards on that interface" in line
