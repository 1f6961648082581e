from opnsense_lab.manifests import service
from support.scene import CLAIM, FINALIZER


def test_a_service_gets_an_address_keeps_it_quietly_and_leaves_nothing_behind(lab_of_each_release):
    lab = lab_of_each_release
    untouched = lab.firewall.backup()
    lab.create(service("web", 80, "53/udp"))

    lab.reconcile()
    web = lab.service("web")
    assert web["status"] == {"loadBalancer": {"ingress": [{"ip": "203.0.113.10", "ipMode": "Proxy"}]}}
    assert web["metadata"]["finalizers"] == [FINALIZER]
    assert web["metadata"]["annotations"] == {CLAIM: f"uid={web['metadata']['uid']} addresses=203.0.113.10"}
    assert lab.forwards() == ["203.0.113.10 53/udp", "203.0.113.10 80/tcp"]
    assert lab.backends("web") == ["192.0.2.11", "192.0.2.12", "192.0.2.13"]
    assert [event["reason"] for event in lab.events("web")] == ["ExposureChanged", "Synced"]

    with lab.nothing_written():
        lab.reconcile()

    lab.delete("web")
    lab.reconcile()
    assert lab.service("web") is None
    assert lab.firewall.saved == lab.firewall.applied == untouched


def test_a_hundred_services_take_one_pass_and_three_saves(lab_of_each_release):
    lab = lab_of_each_release
    lab.create(*(service(f"web-{number}", 80, 443) for number in range(100)))

    lab.reconcile()
    assert len({address for [address] in lab.addresses().values()}) == 100
    assert (lab.firewall.saves, len(lab.rules())) == (3, 200)
    assert sum("/services/" in path for _, path in lab.cluster_writes()) == 200

    with lab.nothing_written():
        lab.reconcile()
    assert not any("interfaces_info" in path for _, path in lab.firewall.requests), "that call is slow"

    for number in range(100):
        lab.delete(f"web-{number}")
    lab.reconcile()
    assert (lab.addresses(), lab.rules(), lab.vips()) == ({}, [], [])
    in_one_list = any("vip_settings/del_item" in path and "," in path for _, path in lab.firewall.requests)
    assert in_one_list == (lab.firewall.release != "26.1.6"), "early releases leave listed addresses live"


def test_a_service_that_changes_type_is_released_and_keeps_other_peoples_finalizers(lab):
    lab.settings = {"ready_condition": True}
    web = service("web")
    web["metadata"]["finalizers"] = ["example.org/keep"]
    lab.create(web)
    lab.reconcile()
    [ready] = lab.service("web")["status"]["conditions"]
    assert (ready["type"], ready["status"]) == ("Ready", "True")

    lab.edit("web", type="NodePort")
    lab.reconcile()

    web = lab.service("web")
    assert web["metadata"]["finalizers"] == ["example.org/keep"]
    assert ("annotations" not in web["metadata"], web["status"]) == (True, {"loadBalancer": {}})
    assert (lab.rules(), lab.vips()) == ([], [])


def test_services_of_other_classes_and_namespaces_are_left_alone(lab):
    lab.create(service("mine"), service("theirs", namespace="other"), service("plain", loadBalancerClass=None))
    lab.reconcile()
    lab.create(service("late"), service("unwatched", namespace="other"))

    lab.reconcile(namespaces="default")

    assert lab.addresses() == {
        "late": ["203.0.113.12"],
        "mine": ["203.0.113.10"],
        "other/theirs": ["203.0.113.11"],
        "other/unwatched": [],
        "plain": [],
    }
    assert lab.forwards("other/theirs") == ["203.0.113.11 80/tcp"]


def test_ten_passes_write_nothing_however_ipv6_is_spelt(lab):
    asking = {"opnsense.org/addresses": "203.0.113.10, 2001:DB8:1:0:0::00A0"}
    dual = {"ipFamilyPolicy": "RequireDualStack", "loadBalancerSourceRanges": [" 2001:DB8:7::1/48", "10.1.2.3/8 "]}
    lab.create(service("web", annotations=asking, **dual), service("stuck", "9/sctp"))
    lab.settings = {"pools": ["203.0.113.10", "2001:0db8:0001::a0 - 2001:DB8:1::AF"], "ready_condition": True}
    lab.reconcile()
    assert lab.addresses() == {"web": ["203.0.113.10", "2001:db8:1::a0"], "stuck": []}
    for table, field in (("vips", "subnet"), ("rules", "destination.network"), ("aliases", "content")):
        for uuid, row in list(getattr(lab.firewall.saved, table).items()):
            respelt = "\n".join(reversed(row[field].replace("2001:db8:", "2001:0DB8:").split()))
            lab.firewall.admin.edit(uuid, {field: respelt})

    with lab.nothing_written():
        for _ in range(10):
            lab.reconcile()

    [warning] = lab.warnings("stuck")
    assert "9/sctp" in warning
