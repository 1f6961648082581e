"""What the commands say of real networks, and of the settings that take `auto`."""

import pytest

from opnsense_lab.layout import SITES
from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.simulator import (
    CONFLICT_PRIVILEGES,
    FILTER_RULES,
    FOUR_PRIVILEGES,
    GATEWAYS,
    HA_SETTINGS,
    HA_STATUS,
    INTERFACE_STATUS,
    PF_TABLES,
    SHOW_STATES,
    SOURCE_NAT,
    User,
)
from support.pf import PF_PRIVILEGES, grant
from support.world import World

RECOMMENDED = {*PF_PRIVILEGES, *CONFLICT_PRIVILEGES, SOURCE_NAT, GATEWAYS, HA_STATUS}
FEATURES = ("health_checks", "hairpin", "live_tables", "clear_states", "verify", "ha_sync")


def on(site, *more, but=(), mode="hybrid", world=None):
    world = world or World()
    SITES[site].wire(world.firewall)
    world.firewall.allow(*RECOMMENDED, *more)
    grant(world, but)
    world.admin.set_outbound_mode(mode)
    world.settings["pools"] = SITES[site].pool
    return world


def serving(world):
    world.create(service("web", 8080), endpoint_slice("web", "node-1"))
    world.reconcile()
    return world


def line(world, name, **settings):
    [found] = (each for each in world.doctor(with_ok=True, **settings) if f" opnsense_lb_{name}: " in each)
    return found.replace(f" opnsense_lb_{name}", "")


def said(world, step):
    return [each.message for each in world.explain("web").checks if each.step == step]


@pytest.mark.parametrize("site", SITES)
def test_a_healthy_site_gives_no_warning_and_one_line_for_each_feature(site):
    world = on(site, mode="automatic" if site == "pair" else "hybrid")
    assert world.doctor() == []
    assert serving(world).doctor() == []
    assert [each.topic[12:] for each in world.findings() if each.topic.startswith("opnsense_lb_")] == list(FEATURES)
    assert line(world, "ha_sync").startswith("ok: On" if site == "pair" else "ok: Not called for")


@pytest.mark.parametrize(
    ("site", "name", "privilege", "level", "cost"),
    [
        ("home", "live_tables", PF_TABLES, "ok", "a save and a reload"),
        ("home", "clear_states", SHOW_STATES, "ok", "UDP flow stays"),
        ("home", "hairpin", SOURCE_NAT, "warning", "get no answer from the pool"),
        ("pair", "hairpin", SOURCE_NAT, "ok", "get no answer"),
        ("pair", "ha_sync", HA_STATUS, "warning", "Virtual IPs, Aliases, NAT"),
    ],
)
def test_a_missing_privilege_warns_only_of_harm_and_is_one_error_if_insisted_on(site, name, privilege, level, cost):
    world = on(site, but=[privilege])
    told = line(world, name)
    assert (told.partition(":")[0], privilege in told, cost in told) == (level, True, True)
    [error] = world.doctor(**{name: True})
    assert error.startswith(f"error opnsense_lb_{name}: ")


def test_what_is_not_ticked_is_named_and_the_password_never():
    world = on("pair", HA_SETTINGS)
    assert world.doctor() == []
    world.firewall.ticked = frozenset({"aliases"})
    assert line(world, "ha_sync").endswith("tick Virtual IPs, NAT.")
    assert "backups-password" not in str(world.findings())


def test_the_outbound_mode_is_named():
    world = serving(on("home", mode="automatic"))
    assert "Hybrid" in line(world, "hairpin")
    assert "Hybrid" in world.explain("web").broken.message


@pytest.mark.parametrize("release", ["26.1.6", "26.7.2"])
@pytest.mark.parametrize("is_mended", [False, True])
def test_a_rule_that_names_a_gateway_is_named_unless_an_earlier_one_spares_the_nodes(release, is_mended):
    world = serving(on("vlans", FILTER_RULES, world=World(release)))
    world.admin.add_filter_rule("opt1", gateway="OTHER")
    world.admin.add_filter_rule("lan", destination="lan" if is_mended else "opt1")
    world.admin.add_filter_rule("lan", gateway="VPN")
    assert ['"VPN"' in each for each in world.doctor()] == [True] * (not is_mended)
    assert any('"VPN"' in each for each in said(world, "filter")) != is_mended


def test_block_private_networks_is_named_and_is_no_warning():
    world = on("pair")
    world.admin.block_private_networks("wan")
    assert serving(world).doctor() == []
    assert any("Block private networks" in each for each in world.doctor(with_ok=True))
    assert "Block private networks" in said(world, "filter")[-1]


def test_a_twin_shows_as_where_the_filter_decides_and_a_static_route_makes_no_wan():
    world = on("vlans")
    world.admin.add_route("10.9.0.0/16", "192.0.2.254")
    [row] = serving(world).status().frontends
    assert (row.interface, row.filtered_on, row.public) == ("lan", ("opt1", "opt2", "wireguard"), False)
    ours, theirs = said(world, "filter")
    rule = world.rules("web")[0]
    assert ours.startswith("On lan, our pass rule lets clients in.")
    assert theirs.startswith("On opt1, opt2, wireguard, your filter decides.")
    assert theirs.endswith(f"{rule['target']} port {rule['local-port']}/tcp.")


def test_a_twin_that_was_put_on_a_wan_stands_out():
    world = serving(on("vlans"))
    [twin] = (uuid for uuid, rule in world.firewall.saved.rules.items() if rule["descr"].endswith("#inside"))
    world.admin.edit(twin, {"interface": "opt1,wan"})
    assert [row.public for row in world.status().frontends] == [True, False]


def test_the_selftest_passes_on_a_pair():
    result = on("pair").play("selftest", selftest_address="203.0.113.9", selftest_confirmed=True).results
    assert not result.get("failed"), result["msg"]


@pytest.mark.parametrize("lacking", [*([each] for each in sorted(FOUR_PRIVILEGES)), sorted(FOUR_PRIVILEGES)])
def test_one_round_names_each_missing_privilege_of_a_pass_once(lacking):
    world = on("home")
    world.firewall.users["key"] = User("key", "secret", (FOUR_PRIVILEGES | RECOMMENDED) - set(lacking))
    lines = world.doctor()
    assert [sum(f'"{name}"' in line for line in lines) for name in lacking] == [1] * len(lacking), lines


def test_a_node_counts_at_the_address_that_the_firewall_reaches():
    world = on("home")
    world.create(node("node-1", "10.99.0.1", "192.0.2.11"), node("node-4", "10.99.0.4"))
    assert "ok nodes: 3 of 4 can take traffic." in world.doctor(with_ok=True)
    [row] = serving(world).status().frontends
    assert (row.healthy_backends, row.backends) == (3, 3)
    assert said(world, "nodes")[0] == "node-1, node-2, node-3 can take traffic."


def test_a_pair_saves_its_backends_and_explain_names_the_carp_group():
    world = serving(on("pair"))
    assert "are then saved" in line(world, "live_tables")
    assert "no save" in line(on("home"), "live_tables")
    assert "fails over with the CARP group" in said(world, "virtual IP")[0]


@pytest.mark.parametrize(("name", "path"), [("live_tables", "alias_util/list"), ("verify", "pf_statistics")])
def test_a_feature_whose_reads_fail_is_not_called_on(name, path):
    world = serving(on("home"))
    world.firewall.fail(path)
    assert line(world, name).startswith("warning: Off.")
    assert len(world.doctor()) == 1


@pytest.mark.parametrize("unreadable", ["cluster", "site"])
def test_what_cannot_be_read_is_not_blamed_on_a_pool_or_the_nodes(unreadable):
    world = on("home")
    world.admin.add_interface("opt3", "SERVERS", "10.3.0.1/24")
    if unreadable == "cluster":
        world.deny("GET", "/")
    else:
        world.firewall.users["key"] = User("key", "secret", (FOUR_PRIVILEGES | RECOMMENDED) - {INTERFACE_STATUS})
    lines = world.doctor(with_ok=True, pools=["10.3.0.200-10.3.0.210"])
    assert [line for line in lines if line.startswith("error pool") or "no node is on" in line] == []


def test_no_virtual_ip_is_advised_for_an_address_that_is_never_handed_out(world):
    world.admin.add_vip("203.0.113.3/24")
    [told] = world.doctor(pools=[{"addresses": "203.0.113.0-203.0.113.4", "mode": "existing"}])
    assert "does not answer for 203.0.113.4." in told


@pytest.mark.parametrize(("family", "has_carp"), [(4, False), (4, True), (6, False)])
def test_proxy_arp_is_advised_only_where_it_can_work(family, has_carp):
    world = on("home")
    world.settings["pools"] = [{"addresses": "192.0.2.240" if family == 4 else "::100", "interface": "lan"}]
    if has_carp:
        world.admin.add_vip("192.0.2.5/24", interface="lan", mode="carp")
    world.create(service("web", 443, ipFamilies=[f"IPv{family}"]))
    world.reconcile()
    [finding] = (each for each in world.doctor(with_ok=True) if "keeps its own ports" in each)
    [warning] = (each for each in world.warnings("web") if "comes first" in each)
    assert ["proxy_arp" in advice for advice in (finding, warning)] == [family == 4 and not has_carp] * 2
