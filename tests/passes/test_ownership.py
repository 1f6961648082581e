import shlex

from opnsense_lab.manifests import node, service
from opnsense_lab.server import Response
from support.scene import FINALIZER, LOCK, on

OTHER = {"class": "example.org/other", "pools": "203.0.113.251-253"}


def test_what_only_resembles_our_mark_is_never_touched(lab_of_each_release):
    lab = lab_of_each_release
    mark = f"opnsense-lb:k8s:{lab.reconcile().id}"
    lookalikes = [f"copy of {mark} default/web", f"{mark} default/web (mine)", f"{mark}0 default/web", mark.upper()]
    for number, description in enumerate([*lookalikes, "{{ 1 + 1 }}", f" {mark}"]):
        lab.firewall.admin.add_rule(destination=f"198.51.100.{20 + number}", port=80, descr=description)
        lab.firewall.admin.add_vip(f"198.51.100.{40 + number}", "opt1", descr=description)
        lab.firewall.admin.add_alias(f"lb_theirs{number}", "192.0.2.99", description=description)
    theirs = lab.firewall.backup()

    lab.create(service("web"))
    lab.reconcile()
    lab.delete("web")
    lab.reconcile()

    assert lab.firewall.saved == theirs


def test_two_clusters_share_a_firewall_only_under_different_names(lab):
    # The ID is a hash of the cluster and the class, so another class is another cluster to the firewall.
    lab.create(service("web"))
    first = lab.reconcile().id
    theirs = lab.firewall.backup()
    lab.cluster.reset()
    lab.create(node("node-1", "192.0.2.21"), service("web", loadBalancerClass=OTHER["class"]))

    failure = lab.attempt(**OTHER).failure
    assert all(part in failure.message for part in (first, "opnsense_lb_name", "opnsense_lb_adopt"))
    assert (lab.firewall.saved, lab.addresses()) == (theirs, {"web": []})

    lab.reconcile(**OTHER, name="second")
    assert lab.forwards("web") == ["203.0.113.10 80/tcp", "203.0.113.251 80/tcp"]
    assert theirs.rules.items() <= lab.firewall.saved.rules.items()


def test_a_new_name_rewrites_the_marks_and_nothing_else(lab):
    lab.create(service("web"))
    lab.reconcile()
    uuids = set(lab.firewall.saved.rules)

    cluster_id = lab.reconcile(name="Renamed").id

    assert [rule["descr"] for rule in lab.rules()] == [f"opnsense-lb:renamed:{cluster_id} default/web"]
    assert (set(lab.firewall.saved.rules), lab.addresses()) == (uuids, {"web": ["203.0.113.10"]})


def test_a_service_deleted_in_an_outage_waits_and_says_how_to_force_it(lab):
    lab.create(service("web"), service("forced"), service("stays"))
    lab.reconcile()
    addresses = lab.addresses()
    lab.firewall.stop()
    lab.delete("web")
    lab.delete("forced")

    assert "Cannot reach the firewall" in lab.attempt().failure.message
    assert lab.service("web")["metadata"]["finalizers"] == [FINALIZER]
    assert (lab.addresses()["stays"], lab.warnings("stays")[0][:20]) == ([], "FirewallUnavailable:")
    lab.kubectl(*shlex.split(lab.warnings("forced")[0].partition(": kubectl ")[2]))
    assert lab.service("forced") is None
    with lab.nothing_written():
        lab.attempt()

    lab.firewall.start()
    lab.reconcile()
    assert (lab.addresses(), lab.vips()) == ({"stays": addresses["stays"]}, addresses["stays"])
    assert lab.events("forced")[-1]["reason"] == "OrphansCleaned"


def test_keep_address_in_outage_keeps_the_status_and_still_warns(lab):
    lab.settings = {"keep_address_in_outage": "yes"}
    lab.create(service("web"))
    lab.reconcile()
    lab.firewall.intercept = lambda request, proceed: Response(503, "<html>down</html>")
    assert lab.attempt().failure.kind == "outage"
    assert lab.addresses() == {"web": ["203.0.113.10"]}

    lab.firewall.intercept = None
    lab.reconcile()
    assert [event["reason"] for event in lab.events("web")][1:] == ["Synced", "FirewallUnavailable", "Synced"]


def refusing(status):
    return lambda request, proceed: Response(status, {"kind": "Status", "code": status, "message": "no"})


def half_the_bytes(request, proceed):
    body = proceed().body
    return Response(200, body[: len(body) // 2])


def only_the_first_page(request, proceed):
    if "continue=" in request.path:
        return refusing(410)(request, proceed)
    return Response(200, proceed().json() | {"items": [], "metadata": {"resourceVersion": "1", "continue": "more"}})


BAD_LISTS = {
    "400": ("services", refusing(400)),
    "403": ("endpointslices", refusing(403)),
    "404": ("services", refusing(404)),
    "500": ("nodes", refusing(500)),
    "half the bytes": ("services", half_the_bytes),
    "only the first page": ("services", only_the_first_page),
    "another kind": ("services", lambda request, proceed: Response(200, {"kind": "Status", "items": []})),
}


def test_a_failed_or_partial_list_fails_the_pass_and_deletes_nothing(lab):
    lab.create(service("web", externalTrafficPolicy="Local"))
    lab.reconcile()
    for name, (resource, answer) in BAD_LISTS.items():
        lab.relay.intercept = on(f"/{resource}?", answer)
        with lab.nothing_written():
            failure = lab.attempt().failure
        assert (name, failure.kind, resource in failure.message) == (name, "cluster", True)
        assert lab.cluster.get(LOCK)["spec"]["holderIdentity"] == ""


def test_half_a_list_from_the_firewall_is_not_taken_for_the_whole(lab):
    lab.create(service("web", 80, 443))
    lab.reconcile()
    lab.firewall.intercept = on("search_rule", lambda _, proceed: Response(200, proceed().json() | {"rows": []}))
    lab.reset_counters()
    assert "part of the list" in lab.attempt().failure.message
    assert lab.firewall.saves == 0


def test_drift_is_repaired_but_a_disabled_rule_stays_disabled(lab_of_each_release):
    lab = lab_of_each_release
    lab.create(service("web", 80, 443))
    lab.reconcile()
    saved, admin = lab.firewall.backup(), lab.firewall.admin
    stopped, edited = saved.rules
    admin.edit(stopped, {"disabled": "1", "log": "1", "sequence": "7"})
    admin.edit(stopped, {"local-port": "22"})
    wanted = lab.firewall.backup()
    admin.edit(edited, {"destination.not": "1", "nordr": "1", "source.port": "9", "tagged": "x"})
    admin.edit(*saved.aliases, {"content": "192.0.2.99", "enabled": "0"})
    admin.edit(*saved.vips, {"nobind": "0", "subnet_bits": "24"})

    lab.reconcile()

    assert lab.firewall.saved == lab.firewall.applied == wanted
    assert lab.warnings("web")[0].startswith("RuleDisabled: ")


def test_a_virtual_ip_that_someone_elses_rule_uses_stays_and_the_service_goes(lab):
    lab.create(service("web"))
    lab.reconcile()
    lab.firewall.admin.add_rule(destination="203.0.113.10", port=25, descr="{{ 1 + 1 }}")
    lab.delete("web")

    lab.reconcile()

    assert (lab.service("web"), lab.vips()) == (None, ["203.0.113.10"])
    assert "{{ 1 + 1 }}" in lab.warnings("web")[0]


def test_text_from_the_cluster_stays_text(lab):
    text = "{{ 1 + 1 }}"
    lab.create(service("pool", annotations={"opnsense.org/pool": text}), service("ip", loadBalancerIP=text))
    lab.create(service("loud", loadBalancerIP="{% for %}\x1b[2J" + "x" * 100_000), service("good"))

    printed = lab.run("opnsense-lb", "once")

    assert (printed.returncode, printed.stderr) == (0, "")
    assert lab.addresses() == {"good": ["203.0.113.10"], "ip": [], "loud": [], "pool": []}
    assert text in lab.warnings("pool")[0]
    assert ("default/pool: NoVIP" in printed.stdout, "\x1b" in printed.stdout) == (True, False)
