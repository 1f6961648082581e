from opnsense_lb.lab.manifests import service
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
    assert [event["reason"] for event in lab.events("web")] == ["Synced"]

    with lab.nothing_written():
        lab.reconcile()

    lab.delete("web")
    lab.reconcile()
    assert lab.service("web") is None
    assert lab.firewall.saved == lab.firewall.applied == untouched
