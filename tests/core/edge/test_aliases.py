"""The administrator's aliases as allowed and denied sources."""

from uuid import UUID

import pytest

from opnsense_lab.manifests import service
from support.publishing import WAN, theirs
from support.tracing import node_port, reaches

ADDRESS = "203.0.113.10"
GERMAN, GERMAN_ABUSER, OFFICE, STRANGER = "198.18.1.1", "198.18.1.66", "198.18.2.1", "198.18.9.9"
ALLOW, DENY = "opnsense.org/allow-from", "opnsense.org/deny-from"


@pytest.fixture
def lists(world):
    return {
        "GeoIP_DE": world.admin.add_list("GeoIP_DE", ["198.18.1.0/24"], type="geoip"),
        "Blocklist": world.admin.add_list("Blocklist", [GERMAN_ABUSER]),
        "Office": world.admin.add_alias("Office", "198.18.2.0/24", type="network"),
    }


def admitted(world, address=ADDRESS, **packet):
    clients = (GERMAN, GERMAN_ABUSER, OFFICE, STRANGER)
    return [client for client in clients if reaches(world, address, 80, client=client, **packet)]


def pool(**keys):
    return [{"addresses": "203.0.113.10-203.0.113.20", **keys}]


@pytest.mark.parametrize(
    ("annotations", "ranges", "keys", "clients"),
    [
        ({ALLOW: "GeoIP_DE"}, None, {}, [GERMAN, GERMAN_ABUSER]),
        ({ALLOW: " geoip_de; Office,"}, None, {}, [GERMAN, GERMAN_ABUSER, OFFICE]),
        ({ALLOW: "Office"}, ["198.18.9.0/24"], {}, [OFFICE, STRANGER]),
        ({ALLOW: "GeoIP_DE", DENY: "Blocklist"}, None, {}, [GERMAN]),
        ({DENY: "Blocklist, Office"}, None, {}, [GERMAN, STRANGER]),
        ({}, None, {"source_ranges": ["GeoIP_DE"]}, [GERMAN, GERMAN_ABUSER]),
        ({}, None, {"source_ranges": "GeoIP_DE, 198.18.9.0/24", "deny_from": "Blocklist"}, [GERMAN, STRANGER]),
        ({ALLOW: "GeoIP_DE, Office"}, None, {"source_ranges": ["Office"]}, [OFFICE]),
        ({ALLOW: "GeoIP_DE"}, None, {"source_ranges": ["198.18.1.0/26", "198.18.2.0/24"]}, [GERMAN]),
        ({}, ["198.18.1.0/26", "198.18.9.0/24"], {"source_ranges": ["GeoIP_DE"]}, [GERMAN]),
        ({ALLOW: "Office"}, ["0.0.0.0/0"], {"source_ranges": ["GeoIP_DE"]}, [GERMAN, GERMAN_ABUSER]),
        ({ALLOW: "Blocklist"}, None, {"deny_from": ["Blocklist"]}, []),
    ],
)
def test_who_gets_in(world, lists, annotations, ranges, keys, clients):
    before = {uuid: dict(world.firewall.saved.aliases[uuid]) for uuid in lists.values()}
    world.create(service("web", annotations=annotations, loadBalancerSourceRanges=ranges))
    world.settle(pools=pool(**keys))
    assert (admitted(world), world.warnings("web")) == (clients, [])
    assert not [path for _, path in world.firewall.requests if "alias_util" in path]
    assert world.play("teardown", teardown_confirmed=True).failed is None
    assert (world.firewall.saved.aliases, world.firewall.saved.rules) == (before, {})


def test_a_denial_holds_on_every_interface_that_the_forward_reaches(world, lists):
    world.use_the_lan()
    world.admin.add_filter_rule("opt1")
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle(pools=[{"addresses": "192.0.2.200", "mode": "proxy_arp", "reachable_from": ["wan"]}])
    for interface in ("lan", "opt1", "wan"):
        assert admitted(world, "192.0.2.200", on=interface) == [GERMAN, OFFICE, STRANGER]


@pytest.mark.parametrize(
    ("annotations", "keys"),
    [({DENY: "Six"}, {}), ({ALLOW: "Six, Office"}, {"source_ranges": "2001:db8:aa::/48, GeoIP_DE"})],
)
def test_a_client_that_is_kept_out_does_not_get_in_at_a_nodes_own_address(world, lists, annotations, keys):
    world.admin.add_list("Six", [abuser := "2001:db8:bad::1"])
    world.create(service("web", annotations=annotations, ipFamilies=["IPv6"]))
    world.settle(pools=[{"addresses": "2001:db8:1::10", **keys}])
    assert world.addresses() == {"web": ["2001:db8:1::10"]}
    for address, port in (("2001:db8:1::10", 80), ("2001:db8:2::11", node_port(world, "web"))):
        assert not world.firewall.trace("wan", abuser, address, port).passed


def test_a_denial_touches_no_other_service_on_the_address(world, lists):
    world.create(service("other", 80), service("web", 443, annotations={DENY: "Blocklist"}))
    world.settle(pools=pool(shared=True))
    assert GERMAN_ABUSER in admitted(world)
    assert not reaches(world, ADDRESS, 443, client=GERMAN_ABUSER)


def test_a_guard_follows_a_forward_that_the_administrator_has_moved(world, lists):
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle()
    [uuid] = (uuid for uuid, rule in world.firewall.saved.rules.items() if "#" not in rule["descr"])
    world.admin.edit(uuid, {"sequence": 50})
    world.settle()
    assert admitted(world) == [GERMAN, OFFICE, STRANGER]


SPOILERS = {
    "renamed": (lambda world, uuid, name: world.admin.rename_alias(name, "Other"), "has no alias"),
    "disabled": (lambda world, uuid, name: world.admin.edit(uuid, {"enabled": "0"}), "is disabled"),
}


@pytest.mark.parametrize("how", SPOILERS)
@pytest.mark.parametrize(
    ("annotations", "keys"),
    [
        ({ALLOW: "Blocklist"}, {}),
        ({ALLOW: "Blocklist, Office"}, {}),
        ({DENY: "Blocklist"}, {}),
        ({}, {"deny_from": "Blocklist"}),
        ({ALLOW: "Office"}, {"source_ranges": "Blocklist"}),
    ],
)
def test_an_alias_that_goes_closes_the_service_and_it_keeps_its_address(world, lists, how, annotations, keys):
    world.create(service("web", annotations=annotations))
    world.settle(pools=pool(**keys))
    spoil, words = SPOILERS[how]
    spoil(world, lists["Blocklist"], "Blocklist")
    world.settle()
    assert (world.firewall.saved.rules, world.claim("web")) == ({}, ADDRESS)
    assert words in world.warnings("web")[-1]


@pytest.mark.parametrize("denied", ["Blocklist", "AllLists"])
def test_a_denied_list_that_did_not_download_closes(world, lists, denied):
    world.admin.add_alias("AllLists", ["Office", "Blocklist"], type="network")
    world.create(service("web", annotations={DENY: denied}))
    world.settle()
    world.admin.add_list("Blocklist", [])
    world.settle()
    assert admitted(world) == []
    assert '"Blocklist" has no entries' in world.warnings("web")[-1]


def test_an_empty_allowed_list_degrades(world, lists):
    world.admin.add_list("GeoIP_DE", [], type="geoip")
    world.create(service("web", annotations={ALLOW: "GeoIP_DE"}))
    world.settle()
    assert (admitted(world), world.summary.degraded) == ([], {"default/web": ("EmptyAlias",)})


@pytest.mark.parametrize(
    "annotations",
    [
        {ALLOW: ""},
        {ALLOW: " , "},
        {ALLOW: "any"},
        {ALLOW: "198.18.0.0/16"},
        {ALLOW: "Office, !Blocklist"},
        {ALLOW: "Ports"},
        {ALLOW: "lan"},
        {ALLOW: "lb_b32784a7_nodes4"},
        {ALLOW: ",".join(f"a{n}" for n in range(17))},
        {DENY: "Blocklst"},
        {DENY: "{{ 1 }}"},
        {"opnsense.org/allow_from": "Office"},
        {"opnsense.org/deny": "Blocklist"},
    ],
)
def test_what_cannot_be_honoured_opens_nothing_and_blocks_no_other(world, lists, annotations):
    world.admin.add_alias("Ports", "80", type="port")
    world.create(service("other"), service("web", annotations=annotations))
    world.settle()
    assert (world.forwards("web"), len(world.forwards("other"))) == ([], 1)
    assert world.warnings("web")[0].startswith("SourceRangesRefused")


@pytest.mark.parametrize(
    "keys", [{"deny_from": "Blocklist", "source_ranges": "GeoIP_DE"}, {"source_ranges": "198.18.1.0/26"}]
)
@pytest.mark.parametrize("allowed", [None, "GeoIP_DE, Office"])
def test_an_address_whose_pool_is_deleted_keeps_its_limits(world, lists, keys, allowed):
    world.create(service("web", annotations=allowed and {ALLOW: allowed}))
    world.settle(pools=pool(**keys))
    world.settle(pools="203.0.113.50")
    assert admitted(world) == [GERMAN]
    world.edit("web", annotations={ALLOW: None})
    world.settle()
    assert admitted(world) == [GERMAN]


def test_a_full_pool_does_not_spill_into_one_that_denies_less(world, lists):
    world.create(service("a"), service("b"))
    world.settle(
        pools=[{"name": "guarded", "addresses": ADDRESS, "deny_from": "Blocklist"}, {"addresses": "203.0.113.11"}]
    )
    assert world.addresses() == {"a": [ADDRESS], "b": []}


def test_a_new_denial_is_a_change_of_exposure(world, lists):
    world.create(service("web", annotations={ALLOW: "GeoIP_DE"}))
    world.settle()
    world.edit("web", annotations={DENY: "Blocklist"})
    world.settle()
    assert "Now: 80/tcp at 203.0.113.10 on wan, from" in (event := world.events("web", exposure=True)[-1])
    assert "GeoIP_DE, but not Blocklist" in event


@pytest.mark.parametrize(("annotations", "ranges"), [({ALLOW: "GeoIP_DE"}, None), ({}, ["198.18.1.0/24"])])
def test_an_exception_in_a_pools_alias_binds_a_service_that_names_only_the_rest(world, lists, annotations, ranges):
    world.admin.add_alias("Except", [f"!{GERMAN_ABUSER}"], type="network")
    world.create(service("web", annotations=annotations, loadBalancerSourceRanges=ranges), service("plain"))
    world.settle(pools=pool(source_ranges=["GeoIP_DE", "198.18.1.0/24", "Except"]))
    assert [admitted(world, world.addresses()[name][0]) for name in ("plain", "web")] == [[GERMAN], [GERMAN]]


def test_a_denial_is_lifted_while_the_firewall_refuses_another_services_forward(world, lists):
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle()
    world.create(service("bad"))
    world.firewall.refuse("d_nat/", naming="default/bad")
    world.edit("web", annotations={DENY: None})
    world.attempt()
    assert GERMAN_ABUSER in admitted(world)


def test_a_denied_client_on_an_inside_interface_does_not_get_in_at_a_node_port(world, lists):
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle(pools=pool(reachable_from=["opt1"]))
    assert admitted(world, on="opt1") == [GERMAN, OFFICE, STRANGER]
    assert not world.firewall.trace("opt1", GERMAN_ABUSER, "192.0.2.11", node_port(world, "web")).passed


def test_inside_clients_keep_another_balancers_address_whatever_its_publishing_denies(world, lists):
    world.admin.add_filter_rule("opt1")
    world.create(theirs("web"))
    world.settle(pools=[WAN | {"deny_from": "Blocklist", "reachable_from": ["opt1"]}])
    direct = world.firewall.trace("opt1", GERMAN_ABUSER, "192.0.2.200", 8080)
    assert (bool(world.rules("web")), direct.passed, bool(direct.forwarded_to)) == (True, True, False)


def test_a_guarded_address_follows_its_pool_to_another_interface(world, lists):
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle(pools=[{"addresses": "198.19.0.10"}])
    world.settle(pools=[{"addresses": "198.19.0.10", "interface": "opt1"}])
    assert admitted(world, "198.19.0.10", on="opt1") == [GERMAN, OFFICE, STRANGER]


@pytest.mark.parametrize("alias", ["Office", "Nesting", "Downloaded"])
def test_a_range_moves_into_an_alias_and_back_with_no_interruption(world, lists, alias):
    """The table's members stay the same, and so does the time of its last update."""
    world.admin.add_alias("Nesting", "Office", type="networkgroup")
    world.admin.add_list("Downloaded", ["198.18.2.0/24"])
    world.admin.add_alias("Unused", "", type="network")
    both, other = ["198.18.2.0/24", "198.18.9.0/24"], ["198.18.9.0/24"]
    world.create(service("web", loadBalancerSourceRanges=both))
    world.settle()
    for allowed, ranges in ((alias, both), (alias, other), (f"{alias}, Unused", other), (None, both)):
        world.edit("web", annotations={ALLOW: allowed}, loadBalancerSourceRanges=ranges)
        world.settle()
        assert admitted(world) == [OFFICE, STRANGER]


@pytest.mark.parametrize("uuid", [UUID(int=0), UUID(int=2**128 - 1)])
def test_a_narrower_copy_of_a_guard_does_not_take_its_place(world, lists, uuid):
    world.create(service("web", annotations={DENY: "Blocklist"}))
    world.settle(pools=pool())
    [guard] = world.rules(role="denied")
    world.firewall.saved.rules[str(uuid)] = guard | {"interface": "lan"}
    world.reconcile()
    assert admitted(world) == [GERMAN, OFFICE, STRANGER]
