"""The endpoints that show who else has an address."""

import pytest
from lab.client import MemoryClient

from opnsense_lab.simulator import access


def column(api, path, *names):
    return [tuple(row.get(name) for name in names) for row in api.post(path)["rows"]]


def test_the_neighbour_tables_list_the_firewall_itself_and_only_arp_says_so():
    api = MemoryClient()
    api.admin.add_vip("2001:db8:2::80", "lan")
    for address in ("192.0.2.99", "2001:db8:2::99"):
        api.admin.address_users.add_neighbour(address, "02:00:00:00:00:63")
    arp = column(api, "diagnostics/interface/search_arp", "ip", "intf", "permanent")
    assert {("192.0.2.1", "vtnet1", True), ("192.0.2.99", "vtnet1", False)} < set(arp)
    macs = dict(column(api, "diagnostics/interface/search_ndp", "ip", "mac"))
    assert macs["2001:db8:2::80"] == macs["2001:db8:2::1"] != macs["2001:db8:2::99"]
    assert set(column(api, "diagnostics/interface/search_ndp", "permanent")) == {(None,)}


def test_each_dhcp_server_lists_its_own_and_kea_does_so_by_family():
    api = MemoryClient()
    users = api.admin.address_users
    users.add_dnsmasq_range("::1000", "::2000", constructor="lan")
    users.add_kea_subnet("198.51.100.0/24", "198.51.100.100-198.51.100.150", "198.51.100.192/28")
    users.add_lease("dnsmasq", "192.0.2.99", "laptop")
    assert column(api, "dnsmasq/settings/search_range", "start_addr", "constructor") == [("::1000", "lan")]
    assert column(api, "kea/dhcpv4/search_subnet", "pools") == [("198.51.100.100-198.51.100.150\n198.51.100.192/28",)]
    assert column(api, "dnsmasq/leases/search", "address", "if_descr") == [("192.0.2.99", "LAN")]
    assert column(api, "kea/dhcpv6/search_subnet") == column(api, "kea/leases4/search") == []
    assert [api.get(f"kea/{each}/get")[each]["general"]["enabled"] for each in ("dhcpv4", "dhcpv6")] == ["1", "0"]


def test_the_dashboard_names_the_firewall_and_its_release():
    api = MemoryClient("26.1.11")
    api.admin.set_name("gateway.home.example")
    answer = api.get("diagnostics/system/system_information")
    assert (answer["name"], answer["versions"][0]) == ("gateway.home.example", "OPNsense 26.1.11-amd64")


@pytest.mark.parametrize(
    ("privilege", "path"),
    [
        (access.DNSMASQ, "dnsmasq/settings/search_host"),
        (access.KEA_V4, "kea/dhcpv4/search_reservation"),
        (access.KEA_V6, "kea/leases6/search"),
        (access.ONE_TO_ONE, "firewall/one_to_one/search_rule"),
        (access.ARP_TABLE, "diagnostics/interface/search_arp"),
        (access.NDP_TABLE, "diagnostics/interface/search_ndp"),
        (access.DASHBOARD, "diagnostics/system/system_information"),
    ],
)
def test_each_needs_its_own_privilege(privilege, path):
    api = MemoryClient()
    api.firewall.grant("key", access.CONFLICT_PRIVILEGES - {privilege})
    assert api.send(path, {}).status == 403
    api.firewall.grant("key", [privilege])
    assert api.send(path, {}).status == 200
