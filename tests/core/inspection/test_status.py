"""`status` lists what the firewall has open now, whatever the cluster asks for."""

import pytest

from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lb.commands.status import print_overview

POOLS = [
    {"name": "wan", "addresses": "203.0.113.10-203.0.113.19"},
    {"name": "lan", "addresses": "192.0.2.100-192.0.2.109", "interface": "lan"},
    {"name": "own", "mode": "interface", "ports": "8000-8999"},
]


@pytest.fixture
def shown(world, capsys):
    """The lines that the command prints, with single spaces."""
    world.settings["pools"] = POOLS

    def lines(**settings):
        with world.nothing_written():
            print_overview(world.status(**settings))
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]

    return lines


def test_what_anyone_can_reach_from_a_wan_comes_first_and_stands_out(world, shown):
    world.create(
        service("dns", "53/tcp", "53/udp", annotations={"opnsense.org/pool": "lan"}),
        service("db", 5432, loadBalancerSourceRanges=["10.0.0.0/8"]),
        service("web", 80, 443),
        service("game", 8000, annotations={"opnsense.org/pool": "own"}),
        service("stuck", loadBalancerIP="junk"),
    )
    world.settle()
    assert shown() == [
        "INTERFACE ADDRESS PORTS FROM SERVICE BACKENDS",
        "wan 203.0.113.2 8000/tcp ANYONE default/game 3/3",
        "wan 203.0.113.11 80/tcp,443/tcp ANYONE default/web 3/3",
        "lan 192.0.2.100 53/tcp,53/udp anyone default/dns 3/3",
        "wan 203.0.113.10 5432/tcp 10.0.0.0/8 default/db 3/3",
        "4 frontends, 2 open to ANYONE from a WAN.",
        "Pending: default/stuck. `opnsense-lb explain` says why.",
    ]


def test_it_goes_by_the_firewall_until_a_pass_has_run(world, shown):
    world.create(service("gone"), service("narrowed"))
    world.settle()
    world.delete("gone", force=True)
    world.edit("narrowed", loadBalancerSourceRanges=["10.0.0.0/8"])
    world.create(service("new"))
    *rows, _, waiting = shown()[1:]
    assert rows == [
        "wan 203.0.113.10 80/tcp ANYONE default/gone 3/3 gone",
        "wan 203.0.113.11 80/tcp ANYONE default/narrowed 3/3 -",
    ]
    assert waiting.startswith("The next pass makes")


def test_a_disabled_rule_is_not_open_and_an_edited_one_says_so(world, shown):
    world.create(service("web", 80, 443))
    world.settle()
    uuids = {rule["destination.port"]: uuid for uuid, rule in world.firewall.saved.rules.items()}
    world.admin.edit(uuids["80"], {"disabled": "1"})
    world.admin.edit(uuids["443"], {"source.port": "1024"})
    assert (
        shown()[1] == "wan 203.0.113.10 443/tcp ANYONE default/web 3/3 degraded: RuleDisabled; edited on the firewall"
    )


def test_backends_are_the_healthy_ones_of_those_that_it_could_have(world, shown):
    world.create(service("all"), service("local", externalTrafficPolicy="Local"), endpoint_slice("local", "node-1"))
    world.settle()
    world.create(node("node-1", "192.0.2.11", ready=False))
    world.settle()
    assert shown()[1:3] == [
        "wan 203.0.113.10 80/tcp ANYONE default/all 2/3 -",
        "wan 203.0.113.11 80/tcp ANYONE default/local 0/1 degraded: NoBackends",
    ]


def test_a_firewall_that_cannot_be_read_is_a_failure_and_not_an_empty_list(world):
    with world.outage():
        assert world.play("status").failed["failure"]["kind"] == "outage"


def test_the_wrong_cluster_is_a_failure_and_not_an_empty_list(world):
    world.create(service("web"))
    world.settle()
    world.cluster.uid = "another"
    assert "another cluster named" in world.play("status").failed["msg"]
