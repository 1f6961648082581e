"""A loop whose settings are refused does not lead, and leads again once they are not."""

from opnsense_lab.manifests import service
from support.loop import LEADER, Replica
from support.scene import RECORDS

CHARTS = {"pools": "203.0.113.50-203.0.113.59", "env": {"OPNSENSE_LB_CHART": "true"}}
OWN = "203.0.113.10-203.0.113.20"


def test_it_takes_no_lease_until_its_file_agrees_with_the_chart(lab):
    lab.reconcile(**CHARTS)
    lab.create(service("web"))
    lab.reset_counters()
    with Replica(lab, pools=OWN) as loop:
        loop.wait_until(lambda: loop.said("the Helm chart", "error"))
        assert [request for request in lab.relay.requests if request[0] != "GET"] == []
        assert (loop.probe("/healthz"), loop.probe("/readyz")) == (200, 503)

        loop.config.write_text(f"opnsense_lb_pools: {CHARTS['pools']}")
        loop.wait_until(lambda: lab.addresses() == {"web": ["203.0.113.50"]})
        assert loop.probe("/readyz") == 200


def test_it_replaces_the_settings_once_and_then_gives_way(lab):
    lab.reconcile(**CHARTS)
    with Replica(lab, "--replace-settings", pools=OWN) as loop:
        loop.settle()
        assert loop.said(f"{CHARTS['pools']} -> {OWN}")
        assert "a loop that is running" in lab.attempt(pools="203.0.113.99").refusal

        lab.reconcile(**CHARTS)
        lab.create(service("web"))
        loop.wait_until(lambda: loop.said("the Helm chart", "error"))
        assert (lab.addresses(), lab.cluster.get(LEADER)["spec"]["holderIdentity"]) == ({"web": []}, "")


def test_with_no_pools_it_follows_the_record(lab):
    lab.reconcile(pools=OWN)
    with Replica(lab, env={"VIP_POOL": ""}, renumber=None) as loop:
        loop.settle()
        lab.reconcile(pools=CHARTS["pools"])
        lab.create(service("web"))
        loop.wait_until(lambda: lab.addresses() == {"web": ["203.0.113.50"]})


def test_after_an_upgrade_it_gives_up_the_lead_rather_than_widen_a_service(lab):
    lab.create(service("web"))
    lab.reconcile(pools=[{"addresses": OWN, "source_ranges": "198.51.100.0/24"}])
    lab.cluster.delete(f"{RECORDS}/opnsense-org-opnsense-lb-settings")
    lab.reset_counters()
    with Replica(lab, pools=OWN) as loop:
        loop.wait_until(lambda: loop.said("default/web: 203.0.113.10 opens beyond", "error"))
        assert (lab.cluster_writes(), lab.firewall.saves, loop.metric("leader")) == ([], 0, 0)

        loop.config.write_text(f"opnsense_lb_pools: [{{addresses: {OWN}, source_ranges: 198.51.100.0/24}}]")
        loop.wait_until(lambda: loop.metric("passes_total", result="success"))
