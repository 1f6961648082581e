"""Publishing, through the real playbook and API server."""

from support.publishing import FINALIZER, LAN, PUBLISH, SHOWN, WAN, ours, routes, theirs

THEIR_FINALIZER = "service.kubernetes.io/load-balancer-cleanup"


def test_services_are_published_and_left_as_they_were_found(lab):
    ingress = theirs("ingress", annotations={"metallb.io/address-pool": "first"})
    ingress["metadata"]["finalizers"] = [THEIR_FINALIZER]
    lab.create(ingress, ours("web", ports=[{"port": 8080, "nodePort": 30080}]))
    found = lab.service("ingress")

    lab.reconcile(pools=[LAN, WAN])

    assert routes(lab) == [
        "203.0.113.10 8080/tcp -> 192.0.2.200 8080",
        "203.0.113.11 8080/tcp -> 192.0.2.11,192.0.2.12,192.0.2.13 30080",
    ]
    metadata = lab.service("ingress")["metadata"]
    assert (metadata["annotations"][SHOWN], {*metadata["finalizers"]}) == ("203.0.113.10", {THEIR_FINALIZER, FINALIZER})
    assert lab.addresses()["web"] == ["192.0.2.240"]

    lab.edit("ingress", annotations={PUBLISH: None})
    lab.delete("web")
    lab.reconcile(pools=[LAN, WAN])

    left = lab.service("ingress")
    assert (lab.rules(), lab.vips(), lab.service("web")) == ([], [], None)
    assert (left["status"], left["metadata"]["finalizers"]) == (found["status"], [THEIR_FINALIZER])
    assert left["metadata"]["annotations"] == {"metallb.io/address-pool": "first"}
