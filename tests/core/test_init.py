"""From an administrator's key to a served Service."""

import os
import re
from contextlib import suppress
from itertools import count
from unittest.mock import Mock

import pytest
import yaml

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.addresses import AddressSet, Port
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.errors import PassError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import Access
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import Settings
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.init import Dialogue, Init
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.init_files import Folder, read_key
from opnsense_lab.layout import SITES
from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.server import Response
from opnsense_lab.simulator import FOUR_PRIVILEGES, HA_STATUS, PF_TABLES, SHOW_STATES, SOURCE_NAT, UNBOUND, User
from opnsense_lab.simulator.access import ARP_TABLE, FIREWALL_STATISTICS, NDP_TABLE
from opnsense_lb import chart_values
from support.engine import NoTemplates
from support.memory_cluster import status
from support.old_balancer import classless, custom
from support.scene import ROOT
from support.world import ACCESS, ID, World

USER = f"opnsense-lb-{ID}"
PUBLISH = {"opnsense.org/publish": "wan"}
BALANCERS = {
    "metallb": custom("IPAddressPool", "home", addresses=["192.0.2.240/29"]),
    "cilium": custom("CiliumLoadBalancerIPPool", "home", "cilium.io/v2", blocks=[{"cidr": "192.0.2.240/29"}]),
    "nothing": None,
}
EVERYWHERE = {*FOUR_PRIVILEGES, PF_TABLES, SHOW_STATES, FIREWALL_STATISTICS, SOURCE_NAT}


class Newcomer:
    def __init__(self, folder, site="home", beside="nothing", release="26.7.2"):
        self.world, self.out, self.said = World(release), folder, []
        self.firewall, self.admin = self.world.firewall, self.world.admin
        SITES[site].wire(self.firewall)
        self._pool, self.uid = BALANCERS[beside], None
        self.world.cluster.intercept = self._answer
        self.use_key("key", "secret", {"All pages"})

    def _answer(self, request, proceed):
        path, pool = request.path.partition("?")[0], self._pool
        if pool and path == f"/apis/{pool['apiVersion']}/{pool['kind'].lower()}s":
            return Response(200, {"kind": f"{pool['kind']}List", "metadata": {"resourceVersion": "1"}, "items": [pool]})
        if self.uid and path == "/api/v1/namespaces/kube-system":
            return Response(200, {"metadata": {"uid": self.uid}})
        is_absent = path.startswith(("/apis/metallb", "/apis/cilium", "/apis/apps", "/api/v1/namespaces/metallb"))
        return status(404, "not found") if is_absent else proceed()

    def use_key(self, key, secret, privileges):
        """The firewall in memory takes every request to come with this one key."""
        self.firewall.users[key] = User(key, secret, frozenset(privileges))

    def init(self, out="", ask=None, is_admin=True, lan_range=""):
        self.folder = Folder(self.out / out)
        with self.world.connected():
            init = Init(Settings(), {"url": ACCESS["url"]}, self.folder, Dialogue(self.said.append, ask))
            policy = init.run(Access(*ACCESS.values()), is_admin, lan_range, self._earlier())
        self.pools = {pool.name: pool for pool in policy.pools}
        return self

    def _earlier(self):
        if self.folder.settings in self.folder.missing():
            return None
        return Variables(yaml.safe_load(self.folder.settings.read_text()), NoTemplates()).settings(with_key=False)

    def go_on(self):
        """With the written settings, and no more than the written key may do."""
        written = yaml.safe_load(self.folder.settings.read_text())
        self.world.settings = {name.removeprefix("opnsense_lb_"): value for name, value in written.items()}
        self.use_key("key", "secret", self.privileges())
        return self.world

    def privileges(self):
        key, secret = read_key(self.folder.key)
        assert self.firewall.users[key].secret == secret
        return self.firewall.users[key].privileges

    def users(self):
        return [user for user in self.firewall.accounts["user"].values() if user["name"] != "root"]

    def api_keys(self):
        return {key for key, user in self.firewall.users.items() if user.account}

    def files(self):
        return {path: path.read_bytes() for path in self.out.rglob("*") if path.is_file()}

    def interrupt(self, number, has_effect, out=""):
        """Whether the run got as far as that request. No later one arrives."""
        requests = count()

        def cut(request, proceed):
            if (this := next(requests)) < number:
                return proceed()
            if this == number and has_effect:
                proceed()
            raise KeyboardInterrupt

        self.firewall.intercept = cut
        try:
            self.init(out)
        except KeyboardInterrupt:
            return True
        finally:
            self.firewall.intercept = None
        return False


@pytest.fixture
def home(tmp_path):
    return Newcomer(tmp_path)


@pytest.mark.parametrize("release", ["26.7.2", "26.1.6"])
@pytest.mark.parametrize("beside", BALANCERS)
@pytest.mark.parametrize("site", SITES)
def test_one_annotated_service_and_one_pass_follow_init(tmp_path, site, beside, release):
    new = Newcomer(tmp_path, site, beside, release).init()
    tables = set() if beside != "nothing" else {ARP_TABLE} if site == "pair" else {ARP_TABLE, NDP_TABLE}
    assert new.privileges() == EVERYWHERE | tables | ({HA_STATUS} if site == "pair" else set())
    world = new.go_on()
    assert world.doctor() == []
    if beside == "nothing":
        port = 8443 if site == "pair" else 443  # With CARP, the web interface keeps 443 on the LAN.
        world.create(service("web", port, annotations=PUBLISH), endpoint_slice("web", "node-1"))
    else:
        world.create(classless("web", 443, showing="192.0.2.241", annotations=PUBLISH))
    world.settle()
    assert (world.warnings("web"), world.doctor()) == ([], [])
    public = "203.0.113.4" if site == "pair" else "203.0.113.2"
    assert world.services["web"]["metadata"]["annotations"]["opnsense.org/published-addresses"] == public
    assert world.addresses() == {"web": ["192.0.2.231" if beside == "nothing" else "192.0.2.241"]}
    assert chart_values.read(yaml.safe_load(new.folder.values.read_text()))[0].pools == tuple(new.pools.values())


@pytest.mark.parametrize("site", SITES)
def test_nothing_opens_on_a_wan_unasked(tmp_path, site):
    world = Newcomer(tmp_path, site).init(lan_range="192.0.2.50").go_on()
    world.create(service("a", 8080), service("b", 8081))
    world.settle()
    assert world.addresses() == {"a": ["192.0.2.50"], "b": []}
    assert not any(row.public for row in world.status().frontends)


def test_a_dual_stack_service_gets_both_families(home):
    world = home.init().go_on()
    world.create(service("web", 8080, ipFamilies=["IPv4", "IPv6"], ipFamilyPolicy="RequireDualStack"))
    world.settle()
    assert world.addresses() == {"web": ["192.0.2.231", f"2001:db8:2::{ID[:4]}:100"]}


def test_nodes_without_ipv6_get_none_and_a_moved_web_interface_needs_no_proxy_arp(home):
    home.world.create(*(node(f"node-{n}", f"192.0.2.1{n}") for n in (1, 2, 3)))
    home.admin.move_web_interface(8443)
    lan = home.init().pools["lan"]
    assert (list(home.pools), lan.mode, str(lan.addresses)) == (["lan", "wan"], "alias", "192.0.2.231-192.0.2.250")


def test_the_range_avoids_what_others_have(home):
    home.admin.address_users.add_neighbour("192.0.2.240")
    home.admin.address_users.add_dnsmasq_host("nas", "192.0.2.225", hwaddr="02:00:00:00:00:01")
    with pytest.raises(PassError, match=r"192\.0\.2\.199 is in use"):
        home.init(lan_range="192.0.2.199-192.0.2.210")
    assert str(home.init().pools["lan"].addresses) == "192.0.2.205-192.0.2.224"


def test_without_sight_of_dhcp_no_range_is_guessed_and_an_ordinary_key_changes_nothing(home):
    home.use_key("key", "secret", FOUR_PRIVILEGES)
    with home.world.nothing_written():
        with pytest.raises(PassError, match="as --key-file"):
            home.init()
        with pytest.raises(PassError, match="--lan-range"):
            home.init(is_admin=False)
        home.init(is_admin=False, ask=lambda question: "192.0.2.20-29" if "Which" in question else "y")
    assert (str(home.pools["lan"].addresses), read_key(home.folder.key)) == ("192.0.2.20-192.0.2.29", ("key", "secret"))


def test_the_wan_pool_leaves_out_the_ports_of_the_firewall_and_of_its_forwards(home):
    home.admin.add_rule(destination="wanip", port=8080)
    vpn = {"enabled": "1", "action": "pass", "protocol": "UDP", "destination_net": "wanip", "destination_port": "5555"}
    home.firewall.answer_with("filter/search_rule", {"rows": [vpn]})
    wan = home.init().pools["wan"]
    asked = [(443, "tcp"), (5555, "tcp"), (5555, "udp"), (8080, "tcp"), (22, "tcp"), (51820, "udp")]
    assert [port for port in asked if wan.allows(Port(*port))] == asked[:2]
    assert home.go_on().doctor() == []


def test_beside_k3s_only_ports_in_use_lead_to_the_nodes(home):
    home.world.create(classless("game", 25565, showing="192.0.2.11", annotations=PUBLISH))
    home.world.create(classless("api", 6443, showing="192.0.2.11"))
    world = home.init().go_on()
    world.settle()
    assert (list(home.pools), world.forwards("game"), world.doctor()) == (["wan"], ["wanip 25565/tcp"], [])
    assert [port for port in (443, 6443, 9100) if home.pools["wan"].allows(Port(port, "tcp"))] == [443]


@pytest.mark.parametrize("kind", ["new", "legacy", "unreadable"])
def test_yes_never_wakes_a_rule_and_a_person_sees_it_first(home, kind):
    if kind == "new":
        home.admin.add_source_nat(description="old; VPN")
    elif kind == "legacy":
        home.firewall.legacy_outbound.append({"enabled": "1", "interface": "wan", "description": "old; VPN"})
    else:
        home.firewall.fail("download_outbound", 403)
    assert home.init().firewall.outbound_mode == "automatic"
    assert ("cannot list" if kind == "unreadable" else '"old; VPN" on wan') in home.said[-4]
    assert home.init(ask=lambda _: "y").firewall.outbound_mode == "hybrid"


@pytest.mark.parametrize(
    ("mode", "beside"), [("disabled", "nothing"), ("advanced", "nothing"), ("automatic", "cilium")]
)
def test_the_outbound_mode_stays_unless_hybrid_is_needed_and_right(tmp_path, mode, beside):
    new = Newcomer(tmp_path, beside=beside)
    new.admin.set_outbound_mode(mode)
    assert new.init().firewall.outbound_mode == mode


def test_each_change_waits_for_its_yes(home):
    seen = []

    def ask(question):
        seen.append((len(home.users()), len(home.api_keys()), home.firewall.outbound_mode, len(home.files())))
        return "y"

    with pytest.raises(PassError, match="Stopped"), home.world.nothing_written():
        home.init(ask=lambda question: "y" if "pools" in question else "")
    home.init(ask=ask)
    assert seen == [*[(0, 0, "automatic", 0)] * 2, (1, 0, "automatic", 0), (1, 1, "automatic", 1), (1, 1, "hybrid", 1)]


@pytest.mark.parametrize("has_effect", [False, True])
@pytest.mark.parametrize("story", ["first run", "a key is in use", "another run comes between"])
@pytest.mark.sweep
def test_an_interruption_at_any_request_leaves_no_second_user_and_no_stray_key(tmp_path, story, has_effect):
    for number in count():
        new = Newcomer(tmp_path / str(number))
        if story == "a key is in use":
            new.init("other")
        if not new.interrupt(number, has_effect, "own"):
            break
        if story == "another run comes between":
            new.init("other")
        new.init("own")
        saved = [path for path in new.files() if "apikey" in path.name]
        assert sorted(new.api_keys()) == sorted(read_key(path)[0] for path in saved), number
        assert [(user["name"], user["comment"]) for user in new.users()] == [(USER, "")]
        assert (len(new.files()), new.firewall.outbound_mode) == (3 * len(saved), "hybrid")
    assert number > 20


def test_run_again_it_mends_the_privileges_and_overwrites_nothing(home):
    granted = home.init().privileges()
    home.folder.settings.write_text(home.folder.settings.read_text() + "# mine\n")
    files = home.files()
    with home.world.nothing_written():
        home.init()
    [uuid] = (uuid for uuid, user in home.firewall.accounts["user"].items() if user["name"] == USER)
    home.firewall.send("POST", f"/api/auth/user/set/{uuid}", {"user": {"priv": "page-services-unbound"}}, 1)
    assert (home.init().privileges(), home.files()) == (granted | {UNBOUND}, files)
    assert home.folder.key.stat().st_mode & 0o777 == 0o600
    assert read_key(home.folder.key)[1] not in "".join(home.said)


def test_the_settings_in_force_are_kept(home):
    home.world.settle(pools="192.0.2.20-192.0.2.29")
    assert str(home.init().pools["default"].addresses) == "192.0.2.20-192.0.2.29"
    assert chart_values.read(yaml.safe_load(home.folder.values.read_text()))[0]
    assert home.go_on().doctor() == []


def test_a_second_cluster_gets_its_own_user_name_and_addresses(home):
    first = AddressSet.of(pool.addresses for pool in home.init("one").pools.values())
    home.uid = "another"
    with pytest.raises(PassError, match="overwrites nothing"), home.world.nothing_written():
        home.init("one")
    assert not any(pool.addresses.meets(first) for pool in home.init("two").pools.values())
    assert (len(home.users()), len(home.api_keys()), home.go_on().settings["name"][:4]) == (2, 2, "k8s-")


def test_a_user_that_init_did_not_make_is_left_alone(home):
    home.firewall.send("POST", "/api/auth/user/add", {"user": {"name": USER, "password": "x"}}, 1)
    with pytest.raises(PassError, match="did not make"), home.world.nothing_written():
        home.init()


def test_the_administrators_key_never_becomes_the_stored_one(home):
    with home.world.nothing_written():
        with pytest.raises(PassError, match="must not be stored"):
            home.init(is_admin=False)
        (home.out / "apikey.txt").write_text("key=key\nsecret=secret\n")
        with pytest.raises(PassError, match="overwrites nothing"):
            home.init()


def test_the_charts_example_works_with_the_privileges_that_init_gives(tmp_path):
    world = Newcomer(tmp_path, beside="metallb").init().go_on()
    world.settings = yaml.safe_load((ROOT / "deploy/chart/ci/example-values.yaml").read_text())["settings"]
    del world.settings["secret_name"]
    world.create(service("web"), endpoint_slice("web", "node-1"))
    world.settle()
    assert (world.addresses(), world.doctor()) == ({"web": ["203.0.113.10"]}, [])


def key_by_hand(home):
    return home.firewall.send("POST", f"/api/auth/user/add_api_key/{USER}", {}, 1).json()["key"]


def interrupt_the_key(home, has_effect):
    def cut(request, proceed):
        if "add_api_key" not in request.path:
            return proceed()
        if has_effect:
            proceed()
        raise KeyboardInterrupt

    home.firewall.intercept = cut
    with pytest.raises(KeyboardInterrupt):
        home.init()
    home.firewall.behave()


@pytest.mark.parametrize("number", [1, 2])
@pytest.mark.parametrize("has_effect", [False, True])
def test_after_an_interruption_our_lost_key_goes_and_those_made_by_hand_stay(home, has_effect, number):
    interrupt_the_key(home, has_effect)
    theirs = {key_by_hand(home) for _ in range(number)}
    assert home.init().api_keys() == {*theirs, read_key(home.folder.key)[0]}


@pytest.mark.parametrize("has_effect", [False, True])
def test_a_key_that_is_put_in_the_folder_after_an_interruption_is_the_one_that_stays(home, has_effect):
    interrupt_the_key(home, has_effect)
    key = key_by_hand(home)
    home.folder.write_key(home.folder.key, (key, home.firewall.users[key].secret))
    assert home.init().api_keys() == {key}
    assert key in home.init("other").api_keys()


@pytest.mark.parametrize("history", ["too short", "forbidden"])
def test_a_key_whose_maker_the_history_does_not_show_is_left_to_the_administrator(home, history):
    interrupt_the_key(home, has_effect=True)
    [key] = home.api_keys()
    if history == "too short":
        home.firewall.history.clear()
    else:
        home.firewall.fail("core/backup", 403)
    with pytest.raises(PassError, match=f"{re.escape(key[:8])}.*delete"), home.world.nothing_written():
        home.init()
    del home.firewall.users[key]
    assert len(home.init().api_keys()) == 1


def test_a_key_that_was_made_by_hand_in_place_of_the_lost_one_stays(home):
    interrupt_the_key(home, has_effect=True)
    del home.firewall.users[home.api_keys().pop()]
    key = key_by_hand(home)
    with pytest.raises(PassError, match="take the line"), home.world.nothing_written():
        home.init()
    home.users()[0]["comment"] = ""
    assert key in home.init().api_keys()


@pytest.mark.parametrize("has_effect", [False, True])
def test_a_key_that_came_by_a_sync_is_not_taken_for_ours(home, has_effect):
    home.init("other")
    interrupt_the_key(home, has_effect)
    key = key_by_hand(home)
    home.firewall.history.popleft()
    with suppress(PassError):
        home.init()
    assert key in home.api_keys()


def test_what_the_administrator_writes_around_our_note_stays(home):
    interrupt_the_key(home, has_effect=True)
    [user] = home.users()
    user["comment"] = f"Ask Kim.\r\n{user['comment']}\r\nOr Sam."
    assert (len(home.init().api_keys()), home.users()[0]["comment"]) == (1, "Ask Kim.\r\nOr Sam.")


def served(world, **spec):
    world.create(service("web", 8080, **spec), endpoint_slice("web", "node-1"))
    world.settle()
    assert world.doctor() == []
    return world.addresses()["web"]


def move_nodes(home, *patterns):
    home.world.create(*(node(f"node-{n}", *(each.format(n) for each in patterns)) for n in (1, 2, 3)))


@pytest.mark.parametrize("lan_address", ["", "192.0.2.1/24"])
@pytest.mark.parametrize("prefix", ["2001:db8:2::", "fd00:2::"])
def test_nodes_with_only_ipv6_get_an_ipv6_pool_and_need_no_sight_of_dhcp(home, lan_address, prefix):
    home.admin.add_interface("lan", "LAN", lan_address, f"{prefix}1/64")
    home.firewall.answer_with("search_range", {"rows": [], "total": 0})
    move_nodes(home, prefix + "1{}")
    assert served(home.init().go_on(), ipFamilies=["IPv6"]) == [f"{prefix}{ID[:4]}:100"]


def test_the_range_may_have_ipv6(home):
    world = home.init(lan_range="192.0.2.50, 2001:db8:2::50").go_on()
    assert served(world, ipFamilies=["IPv4", "IPv6"], ipFamilyPolicy="RequireDualStack") == [
        "192.0.2.50",
        "2001:db8:2::50",
    ]


def test_the_range_chooses_among_several_lans(tmp_path):
    new = Newcomer(tmp_path, "vlans")
    with pytest.raises(PassError, match="--lan-range"):
        new.init(lan_range="203.0.113.50")
    assert served(new.init(lan_range="198.51.100.50-60").go_on()) == ["198.51.100.50"]


def test_the_range_lies_in_the_nodes_subnet_and_needs_sight_of_that_ones_dhcp(home):
    home.admin.add_vip("198.51.100.1/24", "lan")
    move_nodes(home, "198.51.100.1{}")
    with pytest.raises(PassError, match=r"--lan-range 198\.51\.100\.231"):
        home.init()
    move_nodes(home, "192.0.2.1{}")
    assert str(home.init().pools["lan"].addresses) == "192.0.2.231-192.0.2.250"


def test_a_tiny_lan_gives_what_it_has_and_a_full_one_says_so(tmp_path):
    def tiny(last):
        new = Newcomer(tmp_path / last)
        new.admin.add_interface("lan", "LAN", "198.51.100.9/29")
        new.admin.address_users.add_dnsmasq_range("198.51.100.10", last, "lan")
        move_nodes(new, "198.51.100.1{}")
        return new

    assert served(tiny("198.51.100.13").init().go_on()) == ["198.51.100.14"]
    with pytest.raises(PassError, match="Shrink its DHCP range"):
        tiny("198.51.100.14").init()


@pytest.mark.parametrize("has_device", [True, False])
@pytest.mark.parametrize("beside", ["nothing", "metallb"])
def test_a_pppoe_link_that_is_down_gets_its_pool(tmp_path, monkeypatch, beside, has_device):
    new = Newcomer(tmp_path, beside=beside)
    new.admin.add_interface("wan", "WAN", link_type="pppoe")
    rows = new.firewall.network.overview
    with monkeypatch.context() as patch:
        patch.setattr(
            new.firewall.network, "overview", lambda: [r for r in rows() if has_device or r["identifier"] != "wan"]
        )
        assert new.init().pools["wan"].interface == "wan"


def test_a_wan_with_no_port_left_is_named(tmp_path):
    alone, beside = Newcomer(tmp_path / "alone"), Newcomer(tmp_path / "beside", beside="metallb")
    for new in (alone, beside):
        new.admin.add_rule(protocol="tcp/udp", descr="All to the console")
    assert "take all of its ports" in "".join(alone.init().said)
    with pytest.raises(PassError, match="--lan-range"):
        beside.init()
    assert list(beside.init(lan_range="192.0.2.60").pools) == ["lan", "lan6"]


@pytest.mark.parametrize("beside", ["nothing", "metallb"])
def test_an_address_that_kube_vip_gave_without_a_pool_can_be_published(tmp_path, beside):
    new = Newcomer(tmp_path, beside=beside)
    new.world.create(classless("web", 443, showing="192.0.2.60", annotations=PUBLISH))
    new.world.create(classless("elsewhere", showing="198.18.0.9"))
    world = new.init().go_on()
    world.settle()
    assert (world.forwards("web"), "198.18.0.9" in new.folder.settings.read_text()) == (["wanip 443/tcp"], False)


def test_a_pool_that_is_a_nodes_address_opens_no_more_than_k3s_does(tmp_path):
    new = Newcomer(tmp_path)
    new._pool = custom("IPAddressPool", "node", addresses=["192.0.2.11/32"])
    assert [port for port in (443, 6443, 9100) if new.init().pools["wan"].allows(Port(port, "tcp"))] == [443]


@pytest.mark.parametrize("out", ["file", "file/lb", "x" * 300, "dangling"], ids=lambda out: out[:8])
def test_a_folder_that_cannot_be_filled_is_found_before_any_change(home, out):
    (home.out / "file").touch()
    (home.out / "dangling").mkdir()
    (home.out / "dangling/apikey.txt").symlink_to("gone")
    with pytest.raises(PassError, match=r"--out|correct the path"), home.world.nothing_written():
        home.init(out)


def test_a_whole_folder_need_not_be_writable(home, monkeypatch):
    home.init()
    monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError(13, "Permission denied")))
    home.init()


def test_settings_without_pools_get_no_proposal_that_could_not_be_written(home):
    (home.out / "settings.yml").write_text("opnsense_lb_url: fw\n")
    with pytest.raises(PassError, match="has no opnsense_lb_pools"), home.world.nothing_written():
        home.init()
