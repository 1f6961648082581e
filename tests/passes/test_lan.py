"""Hairpin and split DNS through the real playbook and API server."""

from opnsense_lab.manifests import service
from opnsense_lab.simulator import SOURCE_NAT, UNBOUND

HOSTNAMES = "opnsense.org/hostnames"


def test_hairpin_and_host_names_are_made_and_go_with_their_settings(lab):
    lab.grant(SOURCE_NAT, UNBOUND)
    lab.firewall.admin.set_outbound_mode("hybrid")
    lab.create(service("web", annotations={HOSTNAMES: "Web.Home.Example., {{7*7}}.home.example"}))
    lab.reconcile(hairpin="yes", dns_domains="home.example")
    [forward], [source_nat] = lab.rules("web"), lab.firewall.applied.source_nat.values()
    assert (forward["interface"], source_nat["interface"], source_nat["tagged"]) == ("wan,lan", "lan", forward["tag"])
    assert lab.firewall.unbound.resolve("web.home.example") == {"203.0.113.10"}
    assert '"{{7*7}}.home.example": it is not a host name' in lab.warnings("web")[0]

    lab.reconcile(hairpin=False)
    assert [(rule["interface"], rule["tag"]) for rule in lab.rules("web")] == [("wan", "")]
    assert (lab.firewall.applied.source_nat, lab.firewall.applied.host_overrides) == ({}, {})
