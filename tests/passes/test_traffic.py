import pytest

from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.server import Response
from opnsense_lab.simulator import FOUR_PRIVILEGES, HA_STATUS
from support.scene import on

NODES = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]


def test_a_dead_node_leaves_in_one_save_a_cordoned_one_stays_and_the_last_are_kept(lab_of_each_release):
    lab = lab_of_each_release
    lab.create(service("a"), service("b"), service("local", externalTrafficPolicy="Local"))
    lab.create(endpoint_slice("local", "node-1", "node-2"))
    lab.reconcile()
    rules = lab.firewall.backup().rules
    lab.set_ready("node-1", False)
    lab.cluster.patch("/api/v1/nodes/node-2", {"spec": {"unschedulable": True}})
    lab.reset_counters()

    lab.reconcile()
    assert (lab.backends("a"), lab.backends("local")) == (NODES[1:], NODES[1:2])
    assert (lab.firewall.saves, lab.firewall.saved.rules) == (1, rules)

    lab.set_ready("node-2", False)
    lab.set_ready("node-3", False)
    lab.reconcile()
    assert (lab.backends("a"), lab.addresses()["a"]) == (NODES[1:], ["203.0.113.10"])
    assert lab.warnings("a")[0].startswith("NoBackends: ")


def test_a_local_service_follows_its_only_pod_to_another_node(lab):
    lab.create(service("web", externalTrafficPolicy="Local"))
    [old] = lab.create(endpoint_slice("web", "node-1"))
    lab.reconcile()
    assert lab.backends("web") == ["192.0.2.11"]

    lab.cluster.delete(lab.cluster.path(old))
    lab.reconcile()
    assert lab.backends("web") == ["192.0.2.11"]

    lab.create(endpoint_slice("web", "node-1", ready=False, serving=True, terminating=True))
    lab.create(endpoint_slice("web", "node-2", name="new"), endpoint_slice("web", "node-3", namespace="other"))
    lab.reconcile()
    assert lab.backends("web") == ["192.0.2.12"]


def test_a_node_selector_narrows_the_backends(lab):
    lab.create(node("edge", "192.0.2.20", labels={"example.org/edge": "true"}), service("web"))
    lab.reconcile(node_selector={"example.org/edge": True})
    assert lab.backends("web") == ["192.0.2.20"]


def test_rules_pass_the_administrators_filter_unless_told_otherwise(lab):
    lab.create(service("web", sessionAffinity="ClientIP"))
    lab.reconcile()
    [rule] = lab.rules()
    assert (rule["pass"], rule["natreflection"], rule["poolopts"]) == ("rule", "", "round-robin sticky-address")

    lab.reconcile(firewall_pass="Manual", reflection=True)
    [rule] = lab.rules()
    assert (rule["pass"], rule["natreflection"]) == ("", "purenat")


def test_an_ha_pair_gets_rules_only_and_one_sync_for_each_changing_pass(lab):
    user = lab.firewall.add_user(FOUR_PRIVILEGES | {HA_STATUS})
    pool = {"addresses": "203.0.113.10", "mode": "existing", "shared": True}
    lab.settings = {"pools": [pool], "ha_sync": True, "api_key": user.key, "api_secret": user.secret}
    lab.firewall.admin.add_vip("203.0.113.10/24", mode="carp")
    carp = lab.firewall.backup().vips
    lab.create(service("web", 80), service("mail", 25))

    lab.firewall.intercept = on("hasync", lambda *_: Response(200, {"status": "error"}))
    assert "High Availability" in lab.reconcile().problems[0].message
    assert lab.addresses() == {"mail": ["203.0.113.10"], "web": ["203.0.113.10"]}

    lab.firewall.intercept = None
    lab.firewall.reset_counters()
    lab.reconcile()
    lab.reconcile()
    assert (lab.firewall.steps, lab.firewall.saved.vips) == (["sync"], carp)


def test_a_source_range_that_cannot_be_used_closes_the_service_and_keeps_its_address(lab):
    lab.create(service("web"))
    lab.reconcile()

    lab.edit("web", loadBalancerSourceRanges=["2001:db8:7::/48"])
    lab.create(service("late"))
    lab.reconcile()
    assert (lab.rules("web"), lab.addresses()) == ([], {"late": ["203.0.113.11"], "web": []})
    assert lab.warnings("web")[0].startswith("SourceRangesRefused: ")

    lab.edit("web", loadBalancerSourceRanges=["198.51.100.7/24"])
    lab.reconcile()
    [rule] = lab.rules("web")
    assert (lab.members(rule["source.network"]), lab.addresses()["web"]) == (["198.51.100.0/24"], ["203.0.113.10"])


def test_what_the_firewall_refuses_holds_up_no_other_and_opens_nothing(lab):
    def refuse(request, proceed):
        if b"10.66.0.0" in request.body or b"default/bad" in request.body:
            return Response(200, {"result": "failed", "validations": {"alias.aliases.alias.1.content": "no"}})
        return proceed()

    lab.create(service("narrowed"))
    lab.reconcile()
    lab.edit("narrowed", loadBalancerSourceRanges=["10.66.0.0/16"])
    lab.create(service("bad"), *(service(f"good-{number}") for number in range(5)))
    lab.firewall.intercept = refuse

    lab.reconcile()

    assert sorted(name for name, addresses in lab.addresses().items() if not addresses) == ["bad", "narrowed"]
    assert (lab.rules("bad"), lab.rules("narrowed"), len(lab.rules())) == ([], [], 5)
    assert lab.warnings("bad")[0].startswith("ApplyNATRulesFailed: ")
    with lab.nothing_written():
        lab.reconcile()


def test_saved_is_not_believed_until_it_is_read_back(lab):
    lab.create(service("web"))
    lab.firewall.intercept = on("vip_settings/set", lambda *_: Response(200, {"result": "saved"}))
    lab.reconcile()
    assert (lab.addresses(), lab.rules()) == ({"web": []}, [])
    assert lab.warnings("web")[0].startswith("EnsureVIPFailed: ")


@pytest.mark.parametrize(
    ("status", "said"), [(400, "admission webhook denied the request"), (500, 'failed calling webhook "policy"')]
)
def test_a_service_that_cannot_be_patched_holds_up_no_other(lab, status, said):
    denied = Response(status, {"kind": "Status", "message": said})
    paths = ("/services/unclaimed", "/services/unshown/status")
    lab.relay.intercept = lambda request, proceed: denied if request.path.endswith(paths) else proceed()
    lab.create(service("good"), service("unclaimed"), service("unshown"))

    lab.reconcile()

    assert sum(path.endswith(paths) for _, path in lab.relay.requests) == 2
    assert lab.addresses() == {"good": ["203.0.113.10"], "unclaimed": [], "unshown": []}
    assert lab.vips() == ["203.0.113.10", "203.0.113.12"]
    assert [lab.warnings(name)[0].partition(":")[0] for name in ("unclaimed", "unshown")] == [
        "ClaimFailed",
        "StatusPatchFailed",
    ]


def test_a_rule_on_the_interfaces_own_address_that_would_catch_the_traffic_is_named(lab):
    lab.create(service("web", 443))
    lab.reconcile(pools=[{"addresses": "192.0.2.200", "interface": "lan"}])
    assert lab.addresses() == {"web": ["192.0.2.200"]}
    assert lab.warnings("web")[0].startswith('ForeignRule: The firewall\'s rule "Anti-Lockout Rule"')
