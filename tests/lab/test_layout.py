"""A user's own network in the lab."""

import pytest

from opnsense_lab import LabError
from opnsense_lab.layout import read_layout
from opnsense_lab.simulator import UNBOUND, Simulator
from support.scene import ROOT

NODES = "nodes: {a: {addresses: 10.0.0.2}}\n"


def test_the_firewall_gets_their_interfaces_and_no_other(tmp_path):
    (tmp_path / "lab.yml").write_text(NODES + "interfaces: {opt7: {addresses: 10.7.0.2/24, carp: [10.7.0.1/24]}}")
    firewall = Simulator()
    read_layout(tmp_path / "lab.yml").wire(firewall)
    assert firewall.live_addresses == {("opt7", "10.7.0.1"), ("opt7", "10.7.0.2")}
    assert [vip["mode"] for vip in firewall.applied.vips.values()] == ["carp"]


def test_it_has_their_dhcp_ranges_outbound_mode_and_privileges(tmp_path):
    text = "interfaces: {lan: {dhcp: 10.0.0.100-10.0.0.199}}\noutbound_nat: manual\nprivileges: ['Services: Unbound']"
    (tmp_path / "lab.yml").write_text(NODES + text)
    firewall, layout = Simulator(), read_layout(tmp_path / "lab.yml")
    layout.wire(firewall)
    (row,) = firewall.admin.address_users.rows["dnsmasq/settings/search_range"]
    assert (row["start_addr"], row["end_addr"], layout.privileges) == ("10.0.0.100", "10.0.0.199", (UNBOUND,))
    assert firewall.admin.add_source_nat() in firewall.applied.source_nat


def test_the_example_can_be_read():
    assert read_layout(ROOT / "molecule/own_settings/files/lab.yml").interfaces["opt1"].description == "DMZ"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "write a mapping"),
        ("a: [", "is not YAML"),
        (NODES, "interfaces must be a mapping"),
        (NODES + "interfaces: {DMZ: {}}", "interfaces: DMZ: this is no identifier"),
        (NODES + "interfaces: {wan: {address: x}}", 'unknown key "address"'),
        (NODES + "interfaces: {wan: {addresses: [10.0.0.1]}}", "lacks its subnet's prefix length"),
        (NODES + "interfaces: {wan: {addresses: [10.0.0.1/24, 10.0.1.1/24]}}", "put the second under aliases"),
        (NODES + "interfaces: {lan: {dhcp: 10.0.0.0/25}}", "lan: dhcp: 10.0.0.0/25 is no range"),
        (NODES + "interfaces: {wan: {}}\noutbound_nat: mixed", "use one of automatic, hybrid, manual"),
        (NODES + "interfaces: {wan: {}}\nprivileges: Unbound", 'lab.yml: .*Choose from .*"Services: Unbound"'),
        ("interfaces: {wan: {}}\nnodes: {a: {addresses: [10.0.0.400]}}", "nodes: a: '10.0.0.400'"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, said):
    (tmp_path / "lab.yml").write_text(text)
    with pytest.raises(LabError, match=said):
        read_layout(tmp_path / "lab.yml")
