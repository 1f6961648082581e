"""What is opened, for whom and by whose hand, through the real playbook and API server."""

import json

from opnsense_lab.manifests import endpoint_slice, node, service

PREFER = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}
PUBLIC = {"name": "public", "addresses": ["203.0.113.10-203.0.113.20", "2001:db8:1::10-2001:db8:1::20"]}
INSIDE = {"name": "inside", "addresses": "192.0.2.240/29", "interface": "lan", "auto_assign": False}


def test_nothing_is_opened_unasked_and_no_address_in_use_is_handed_out(lab):
    busy = node("node-4", "192.0.2.14")
    busy["status"]["addresses"].append({"type": "ExternalIP", "address": "203.0.113.10"})
    lab.create(
        busy,
        service("listed", type="ClusterIP", externalIPs=["203.0.113.11"]),
        service("dns", "53/udp", loadBalancerIP="192.0.2.245", **PREFER),
        service("typo", annotations={"opnsense.org/address": "192.0.2.246"}),
        service("web", externalTrafficPolicy="Local", **PREFER),
        endpoint_slice("web", "node-1", "node-2"),
        endpoint_slice("web", "node-2", family="IPv6"),
    )
    lab.reconcile(pools=[PUBLIC, INSIDE])
    assert lab.addresses() == {"dns": ["192.0.2.245"], "typo": [], "web": ["203.0.113.12", "2001:db8:1::10"]}
    assert lab.backends("web") == ["192.0.2.11", "192.0.2.12", "2001:db8:2::12"]
    assert "Write opnsense.org/addresses" in lab.warnings("typo")[0]


def test_deleted_services_come_back_to_their_own_addresses(lab):
    lab.create(service("a"), service("b"))
    lab.reconcile()
    lab.delete("a")
    lab.delete("b")
    lab.reconcile()
    lab.create(service("newcomer"), service("b"))
    lab.reconcile()
    assert lab.addresses() == {"b": ["203.0.113.11"], "newcomer": ["203.0.113.12"]}


def test_a_change_of_exposure_names_who_made_it(lab):
    lab.settings["pools"] = [
        PUBLIC | {"reservations": {"default/db": "203.0.113.15"}, "max_per_namespace": 1, "log": True}
    ]
    lab.create(service("db", 5432, loadBalancerSourceRanges=["10.0.0.0/8"]))
    lab.reconcile()
    patch = json.dumps({"spec": {"loadBalancerSourceRanges": ["0.0.0.0/0"]}})
    lab.kubectl("patch", "service", "db", "--field-manager", "argocd", "-p", patch)

    printed = lab.run("opnsense-lb", "once", "--config", lab.config())

    at = "5432/tcp at 203.0.113.15 on wan"
    message = f'Before: {at}, from 10.0.0.0/8. Now: {at}, from anyone. Last set: its sources by "argocd".'
    assert [(each["reason"], each["message"]) for each in lab.events("db")][2:] == [("ExposureChanged", message)]
    assert (f"exposure default/db: {message}" in printed.stdout, lab.rules()[0]["log"]) == (True, "1")
