"""`status` lists what the firewall has open now, whatever the cluster asks for."""

from pathlib import Path

import pytest

from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.simulator import FIREWALL_STATISTICS, SOURCE_NAT, UNBOUND, User
from opnsense_lb.commands.status import print_overview
from opnsense_lb.playbooks import Target
from support.breakage import differ_from_the_chart, flap
from support.memory_cluster import status
from support.pf import PF_PRIVILEGES, TWO, asked, grant
from support.publishing import LAN, PORTS, WAN, ours, theirs

POOLS = [
    {"name": "wan", "addresses": "203.0.113.10-203.0.113.19"},
    {"name": "lan", "addresses": "192.0.2.100-192.0.2.109", "interface": "lan"},
    {"name": "own", "mode": "interface", "ports": "8000-8999"},
]


@pytest.fixture
def shown(world, capsys):
    """The lines that the command prints, with single spaces."""
    world.settings["pools"] = POOLS

    def lines(target=None, **settings):
        with world.nothing_written():
            print_overview(world.status(**settings), target or Target())
        return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines() if line]

    return lines


def test_what_anyone_can_reach_from_a_wan_comes_first_and_stands_out(world, shown):
    world.create(
        service("dns", "53/tcp", "53/udp", annotations={"opnsense.org/pool": "lan"}),
        service("db", 5432, loadBalancerSourceRanges=["10.0.0.0/8"]),
        service("web", 80, 443),
        service("game", 8000, annotations={"opnsense.org/pool": "own"}),
        service("stuck", loadBalancerIP="junk"),
    )
    world.settle(hairpin=False)
    assert shown() == [
        "INTERFACE ADDRESS PORTS FROM SERVICE NODES NOTE",
        "wan 203.0.113.2 8000/tcp ANYONE default/game 3/3 -",
        "wan 203.0.113.11 80/tcp,443/tcp ANYONE default/web 3/3 -",
        "lan 192.0.2.100 53/tcp,53/udp anyone on lan default/dns 3/3 the filter decides on opt1",
        "wan 203.0.113.10 5432/tcp 10.0.0.0/8 default/db 3/3 -",
        "4 frontends, 2 open to ANYONE from a WAN.",
        "Pending, with no forward: default/stuck.",
        "To find out why, run: opnsense-lb explain default/stuck",
        'Warning: default/stuck: NoVIP: The requested address "junk" is not an IP address. Correct or remove it.',
    ]


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        (Target(Path("my home.yml")), "--config 'my home.yml'"),
        (Target(None, ("a.yml", "b.yml"), "!edge"), "-i a.yml -i b.yml --limit '!edge'"),
        (Target(Path("./-home.yml")), "--config=-home.yml"),
    ],
)
def test_the_commands_that_it_suggests_have_the_same_settings(world, shown, target, flags):
    world.create(service("new"))
    assert [line.partition("run: ")[2] for line in shown(target)[-2:]] == [
        f"opnsense-lb explain default/new {flags}",
        f"opnsense-lb plan {flags}",
    ]


@pytest.mark.parametrize(
    ("annotations", "note"),
    [
        ({"opnsense.org/publish": "nowhere"}, "publish refused"),
        ({"opnsense.org/publsh": "wan"}, "publish refused"),
        ({"opnsense.org/publish": "wan"}, "publish refused"),
        ({"opnsense.org/publish": "wan", PORTS: "9"}, "degraded: PortRefused; publish refused"),
        ({"opnsense.org/hostnames": "web.example.org"}, "name refused"),
        ({"opnsense.org/hostname": "web.home.example"}, "name refused"),
    ],
)
def test_a_service_that_lacks_a_published_address_or_a_name_has_a_note(world, shown, annotations, note):
    world.use_the_lan()
    world.create(service("web", 8080, annotations=annotations))
    world.settle(pools=[LAN, WAN | {"ports": 443}])
    _, row, _, hint, *_ = shown()
    assert (row.partition("3/3 ")[2], hint) == (
        f"the filter decides on opt1; {note}",
        "To find out why, run: opnsense-lb explain default/web",
    )


def test_it_goes_by_the_firewall_until_a_pass_has_run(world, shown):
    world.create(service("gone"), service("narrowed"))
    world.settle()
    world.delete("gone", force=True)
    world.edit("narrowed", loadBalancerSourceRanges=["10.0.0.0/8"])
    world.create(service("new"))
    *rows, _, pending, _, waiting = shown()[1:]
    assert rows == [
        "wan 203.0.113.10 80/tcp ANYONE default/gone 3/3 its Service is gone",
        "wan 203.0.113.11 80/tcp ANYONE default/narrowed 3/3 changes at the next pass",
    ]
    assert pending == "Pending, with no forward: default/new."
    assert waiting.startswith("The next pass makes")


def test_a_disabled_rule_is_not_open_and_an_edited_one_says_so(world, shown):
    world.create(service("web", 80, 443))
    world.settle()
    uuids = {rule["destination.port"]: uuid for uuid, rule in world.firewall.saved.rules.items()}
    world.admin.edit(uuids["80"], {"disabled": "1"})
    world.admin.edit(uuids["443"], {"source.port": "1024"})
    _, row, _, disabled, *_ = shown()
    assert row.startswith("wan 203.0.113.10 443/tcp ANYONE default/web 3/3 degraded: RuleDisabled; edited on the")
    assert disabled == "Disabled on the firewall: default/web 203.0.113.10 80/tcp."


@pytest.mark.parametrize(
    ("pool", "edit", "who"),
    [
        ("wan", {"source.network": "any"}, "ANYONE"),
        ("wan", {"source.network": "0.0.0.0/0"}, "ALMOST ANYONE"),
        ("wan", {"source.not": "1"}, "MAYBE ANYONE"),
        ("lan", {"source.network": "any", "interface": "lan,wan"}, "ANYONE"),
    ],
)
def test_a_rule_that_was_widened_by_hand_stands_out(world, shown, pool, edit, who):
    world.create(service("db", 5432, annotations={"opnsense.org/pool": pool}, loadBalancerSourceRanges=["10.0.0.0/8"]))
    world.settle()
    assert shown()[2] == "1 frontend, none open to anyone from a WAN."
    world.admin.edit(next(iter(world.firewall.saved.rules)), edit)
    _, row, total, *_ = shown()
    assert (f"5432/tcp {who} default/db" in row, total) == (True, "1 frontend, 1 open to ANYONE from a WAN.")


def test_ranges_that_leave_out_only_a_few_stand_out(world, shown):
    deny = {"service.cilium.io/src-ranges-policy": "deny"}
    world.create(service("web", annotations=deny, loadBalancerSourceRanges=["10.0.0.0/8"]))
    world.settle()
    assert shown()[1] == "wan 203.0.113.10 80/tcp ALMOST ANYONE default/web 3/3"


def test_a_wan_is_an_interface_with_a_gateway_whatever_its_name(world):
    world.create(service("web"))
    world.firewall.network.interfaces["opt1"].gateways[:] = ["198.51.100.254"]
    world.settle(pools=[{"addresses": "198.51.100.10", "interface": "opt1"}])
    assert [row.public for row in world.status().frontends] == [True]
    world.firewall.network.interfaces["opt1"].gateways.clear()
    assert [row.public for row in world.status().frontends] == [False]


def test_published_frontends_hairpin_and_host_names(world, shown):
    world.use_the_lan()
    world.create(*(make(make.__name__, annotations=named(make.__name__)) for make in (ours, theirs)))
    world.settle(pools=[LAN, WAN])
    assert shown()[:4] == [
        "INTERFACE ADDRESS PORTS FROM SERVICE NODES NAMES NOTE",
        "wan,lan 203.0.113.10 8080/tcp ANYONE default/ours 3/3 - published",
        "wan,lan 203.0.113.11 8080/tcp ANYONE default/theirs via 192.0.2.200 theirs.home.example published",
        "lan 192.0.2.240 8080/tcp anyone on lan default/ours 3/3 ours.home.example the filter decides on opt1",
    ]


def named(name):
    return {"opnsense.org/hostnames": f"{name}.home.example"}


def test_with_verify_it_has_counters_and_what_pf_has_is_what_counts(world, shown):
    grant(world)
    world.create(service("web", 80, 443, 8443))
    world.settle(verify=True)
    uuids = {rule["destination.port"]: uuid for uuid, rule in world.firewall.saved.rules.items()}
    del world.firewall.applied.rules[uuids["443"]]
    world.firewall.saved.rules[uuids["8443"]] = world.firewall.saved.rules[uuids["8443"]] | {"disabled": "1"}
    node_port = int(world.firewall.saved.rules[uuids["80"]]["local-port"])
    world.firewall.states.connect("198.18.0.1", "203.0.113.10", 80, TWO, node_port, count=7)

    head, _, _, unloaded, *_ = shown()
    assert (head.endswith("PACKETS STATES NOTE"), len(asked(world, "statistics"))) == (True, 1)
    assert unloaded.startswith("Not loaded by pf")
    assert unloaded.endswith("default/web 203.0.113.10 443/tcp.")
    [row] = world.status().frontends
    assert (row.ports, row.counters.states, "ForwardNotLoaded" in row.degraded) == (("80/tcp", "8443/tcp"), 7, True)


def test_a_key_with_no_optional_privilege_gets_the_rows_and_is_told_what_they_lack(world, shown):
    world.use_the_lan()
    grant(world)
    world.create(service("web", annotations=named("web")))
    world.settle(verify=True, live_tables=True)
    had = world.firewall.users["key"].privileges
    world.firewall.users["key"] = User("key", "secret", had - PF_PRIVILEGES - {SOURCE_NAT, UNBOUND})
    _, row, _, *warnings = shown()
    assert row == "wan,lan 203.0.113.10 80/tcp ANYONE default/web 3/3"
    assert [sum(name in each for each in warnings) for name in (FIREWALL_STATISTICS, SOURCE_NAT, UNBOUND)] == [1, 1, 1]


def test_it_warns_while_what_is_saved_is_not_applied(world, shown):
    world.create(service("web"))
    world.settle()
    world.set_ports("web", 443)
    world.firewall.fail("d_nat/apply")
    world.attempt()
    assert "80/tcp" not in shown()[1]
    assert "may still run earlier rules" in shown()[-1]


def healthy(world):
    return [(row.healthy_backends, row.backends) for row in world.status().frontends]


@pytest.mark.parametrize("live_tables", [False, True])
@pytest.mark.parametrize("verdict", ["draining", "dead"])
def test_a_node_that_fails_its_health_check_is_not_healthy_before_or_after_a_pass(world, verdict, live_tables):
    grant(world)
    world.create(service("web"))
    world.settle(live_tables=live_tables)
    world.judge({"node-2": verdict})
    assert healthy(world) == [(2, 3)]
    world.reconcile()
    assert (healthy(world), world.status().waiting_changes) == ([(2, 3)], 0)
    world.judge({})
    # It is well again, and only a live table's saved list has it.
    assert (healthy(world), world.status().waiting_changes) == ([(2, 3)], 1)


def test_a_node_that_has_flapped_counts_once_it_is_back_and_an_excluded_one_never(world):
    world.create(service("web"))
    world.create(node("node-4", "192.0.2.14", labels={"node.kubernetes.io/exclude-from-external-load-balancers": ""}))
    world.settle()
    flap(world)
    assert healthy(world) == [(2, 3)]
    world.clock.sleep(30)
    world.reconcile()
    assert healthy(world) == [(3, 3)]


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


def test_without_the_cluster_it_lists_the_forwards_of_every_cluster_and_says_so(world, shown):
    world.create(service("web"))
    world.settle()
    mark = world.rules("web")[0]["descr"].split()[0].removeprefix("opnsense-lb:")
    world.admin.add_rule(destination="203.0.113.50", port=25, descr="opnsense-lb:other:abcdef12 default/web")
    world.cluster.intercept = lambda *_: status(503, "gone")
    _, *rows, total, warning = shown()
    assert f"wan 203.0.113.10 80/tcp ANYONE default/web ? {mark} -" in rows
    assert (sum("other:abcdef12" in row for row in rows), total[:11]) == (1, "2 frontends")
    assert "from the firewall alone" in warning
    with world.outage():
        assert world.play("status").failed["failure"]["kind"] == "cluster"


def test_a_published_address_is_served_while_its_service_waits_for_one_of_its_own(world):
    world.create(service("web", loadBalancerIP="198.18.0.1", annotations={"opnsense.org/publish": "wan"}))
    world.settle(pools=[{"name": "wan", "addresses": "203.0.113.10", "publish": True}])
    assert (world.addresses(), [row.state for row in world.status().frontends]) == ({"web": []}, ["served"])


def test_a_service_that_asks_only_for_names_is_not_pending(world):
    world.use_the_lan()
    web = theirs("web", annotations=named("web"))
    del web["metadata"]["annotations"]["opnsense.org/publish"]
    world.create(web)
    world.settle(pools=[LAN, WAN])
    assert (len(world.firewall.saved.host_overrides), world.status().pending) == (1, ())


def test_it_warns_that_no_pass_would_use_its_settings(world, shown):
    world.create(service("web"))
    world.settle()
    differ_from_the_chart(world)
    assert "Warning: A pass would be refused. The settings in force come from" in " ".join(shown())
