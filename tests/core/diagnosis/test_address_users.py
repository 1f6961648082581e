"""What the doctor says of DHCP, 1:1 NAT and neighbours."""

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.simulator import CONFLICT_PRIVILEGES, access

LAN = {"name": "lan", "interface": "lan", "addresses": ["192.0.2.200-209", "2001:db8:2::1f00/120"]}
MAC, NODE_MAC = "02:00:00:00:00:63", "02:00:00:00:00:11"


@pytest.fixture
def users(world):
    world.firewall.allow(*CONFLICT_PRIVILEGES)
    world.settings["pools"] = [LAN]
    return world.admin.address_users


def news(world, change):
    """The lines that a change adds."""
    before = world.doctor(with_ok=True)
    change()
    return [line for line in world.doctor(with_ok=True) if line not in before]


def kea_reserves(users, address):
    users.add_kea_subnet("2001:db8:2::/64" if ":" in address else "192.0.2.0/24")
    users.add_kea_reservation("nas", address)


def dnsmasq_reserves_a_suffix(users):
    users.add_dnsmasq_range("::", "", constructor="lan", mode="static")
    users.add_dnsmasq_host("nas", "192.0.2.9", "::1f01", client_id="01")


@pytest.mark.parametrize(
    ("use", "said"),
    [
        (lambda u: u.add_dnsmasq_range("192.0.2.100", "192.0.2.201"), "192.0.2.200-192.0.2.201 is in a DHCP range"),
        (lambda u: u.add_dnsmasq_range("::1000", "::1f00", constructor="lan"), "2001:db8:2::1f00 is in a DHCP range"),
        (lambda u: u.add_dnsmasq_range("2001:db8:2::1fff", "2001:db8:2::3000"), "2001:db8:2::1fff is in a DHCP range"),
        (lambda u: u.add_dnsmasq_host("nas", "192.0.2.203", hwaddr=MAC), '.203 is reserved in Dnsmasq for "nas"'),
        (dnsmasq_reserves_a_suffix, '2001:db8:2::1f01 is reserved in Dnsmasq for "nas"'),
        (lambda u: u.add_kea_subnet("192.0.2.0/24", "192.0.2.50-192.0.2.60", "192.0.2.208/28"), ".208-192.0.2.209 is"),
        (lambda u: u.add_kea_subnet("2001:db8:2::/64", "2001:db8:2::1 - 2001:db8:2::1f00"), "a DHCP range of Kea"),
        (lambda u: kea_reserves(u, "192.0.2.204"), '192.0.2.204 is reserved in Kea for "nas"'),
        (lambda u: kea_reserves(u, "2001:db8:2::1f04"), '2001:db8:2::1f04 is reserved in Kea for "nas"'),
        (lambda u: u.add_one_to_one("192.0.2.208/30", "10.0.0.0/30", description="mail"), '1:1 NAT rule "mail"'),
        (lambda u: u.add_neighbour("192.0.2.205", MAC), f'"{MAC}" answers for 192.0.2.205. Passes'),
        (lambda u: u.add_neighbour("2001:db8:2::1f05", MAC), f'"{MAC}" answers for 2001:db8:2::1f05'),
    ],
)
def test_another_use_of_a_pools_address_is_named(world, users, use, said):
    [line] = news(world, lambda: use(users))
    assert line.startswith('ok pool "lan": ')
    assert said in line
    assert "whose key may read that skip it" in line


def test_a_service_that_has_an_address_of_a_dhcp_range_is_a_warning(world, users):
    world.create(service("web", 8080))
    world.reconcile()
    users.add_dnsmasq_range("192.0.2.100", "192.0.2.201")
    assert sum("A Service has 192.0.2.200, which is in a DHCP range" in line for line in world.doctor()) == 1


def kea_is_off(users):
    users.add_kea_subnet("192.0.2.0/24", "192.0.2.0/24")
    users.kea_families.clear()


@pytest.mark.parametrize(
    "use",
    [
        lambda u: u.add_dnsmasq_range("192.0.2.100", "192.0.2.199"),
        lambda u: u.add_dnsmasq_range("192.0.2.200", "", mode="static"),
        lambda u: u.add_dnsmasq_range("::1000", "::2000", "wan", constructor="wan"),
        lambda u: u.add_dnsmasq_range("::1000", "::2000", constructor="lan", ra_mode="ra-stateless"),
        lambda u: u.add_dnsmasq_host("only-a-name", "192.0.2.200"),
        lambda u: u.add_one_to_one("192.0.2.200", "10.0.0.1", enabled=False),
        lambda u: u.add_neighbour("192.0.2.99"),
        kea_is_off,
    ],
)
def test_what_takes_no_address_of_a_pool_is_not_named(world, users, use):
    assert news(world, lambda: use(users)) == []


def test_the_ranges_of_a_dnsmasq_that_is_off_do_not_count(world, users):
    world.firewall.dnsmasq.enabled = False
    assert news(world, lambda: users.add_dnsmasq_range("192.0.2.1", "192.0.2.254")) == []


def test_our_own_addresses_are_no_neighbours(world, users):
    world.create(service("web", 8080, ipFamilies=["IPv4", "IPv6"], ipFamilyPolicy="RequireDualStack"))
    world.reconcile()
    assert len(world.addresses()["web"]) == 2
    assert not any("answers for" in line for line in world.doctor())


@pytest.mark.parametrize("takes_over", [False, True])
def test_a_node_that_answers_for_metallb_is_no_stranger(world, users, takes_over):
    world.settings["default_class"] = takes_over
    world.create(service("web", loadBalancerClass=None))
    world.write_status("web", "192.0.2.200")
    users.add_neighbour("192.0.2.11", NODE_MAC)
    [line] = news(world, lambda: users.add_neighbour("192.0.2.200", NODE_MAC))
    assert "node node-1 answers for 192.0.2.200 of default/web. That is expected while another load balancer" in line
    assert "out of the pool" not in line


def test_one_line_names_what_was_skipped_and_is_no_warning(world):
    def about_pools():
        [line] = (line for line in world.doctor(with_ok=True) if " pools: " in line)
        return line

    world.firewall.allow(access.KEA_V4)
    line = about_pools()
    assert line.startswith("ok pools: Skipped")
    assert {name for name in CONFLICT_PRIVILEGES if name in line} == {
        access.DNSMASQ,
        access.ONE_TO_ONE,
        access.ARP_TABLE,
    }
    world.firewall.allow(*CONFLICT_PRIVILEGES, access.GATEWAYS)
    assert about_pools().startswith("ok pools: They were checked against")


@pytest.mark.parametrize("status", [404, 500])
def test_a_read_that_fails_hides_no_other(world, users, status):
    world.firewall.fail("dnsmasq", status)
    users.add_neighbour("192.0.2.205")
    lines = world.doctor(with_ok=True)
    assert any(line.startswith("warning pools: Not checked against Dnsmasq's DHCP.") for line in lines)
    assert any("answers for 192.0.2.205" in line for line in lines)
    assert not any(line.startswith("error") for line in lines)


def test_the_doctor_reads_the_clusters_id_and_nodes_once(world):
    world.doctor()
    paths = [path.partition("?")[0] for _, path in world.cluster.requests]
    assert (paths.count("/api/v1/namespaces/kube-system"), paths.count("/api/v1/nodes")) == (1, 1)
