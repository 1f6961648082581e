"""An upgrade finds what a release stored, and has nothing to change."""

from compatibility import state
from compatibility.outputs import plan_json, wait_for_a_pass
from compatibility.releases import Release
from opnsense_lab.manifests import service
from support.loop import Replica

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
LOCK, LEADER, SETTINGS_RECORD = (f"opnsense-org-opnsense-lb-{name}" for name in ("lock", "leader", "settings"))
WITH_EVERY_FEATURE = Release("8c128a1")


def lease_versions(lab):
    leases = (lease["metadata"] for lease in lab.cluster.get(state.LEASES)["items"])
    return {lease["name"]: lease["resourceVersion"] for lease in leases}


def has_settings_record(lab):
    return any(found["metadata"]["name"] == SETTINGS_RECORD for found in lab.cluster.get(CONFIG_MAPS)["items"])


def served_state(lab):
    """Whatever a moved address or a recreated object would change."""
    services = lab.cluster.get("/api/v1/services")["items"]
    return services, lab.firewall.backup(), lab.firewall.tables.contents(), lab.firewall.saves, lab.firewall.applies


def once(lab):
    return lab.run("opnsense-lb", "once", "--config", lab.config())


def test_what_a_release_stored_gives_an_empty_plan_and_a_quiet_pass(lab, release):
    state.load(lab, release.read("state/at_rest"))
    lab.reset_counters()
    before, leases = served_state(lab), lease_versions(lab)

    [plan] = plan_json(lab)["clusters"]
    assert (plan["failure"], plan["changes"]) == (None, [])
    planned = {row["service"].removeprefix("default/"): row["addresses"] for row in plan["services"]}
    # A Service that we only publish shows another load balancer's address.
    shown = {name: addresses for name, addresses in lab.addresses().items() if name not in ("theirs", "not-ours")}
    assert planned.items() >= shown.items()

    with Replica(lab) as loop:
        wait_for_a_pass(loop)
        assert loop.log("error") == []
    assert served_state(lab) == before
    # An old and a new runner take turns only if they use the same Leases.
    written = {name for name, version in lease_versions(lab).items() if version != leases.get(name)}
    assert {LOCK, LEADER} <= written <= leases.keys()
    assert [path for _, path in lab.cluster_writes() if not path.startswith(CONFIG_MAPS)] == []
    assert has_settings_record(lab)


def test_an_apply_that_a_release_still_owed_is_planned(lab, release):
    at_rest = release.read("state/at_rest")
    others = [lease for lease in at_rest["leases"] if lease["metadata"]["name"] != LOCK]
    [lock] = [lease for lease in release.read("state/leases_owing_an_apply") if lease["metadata"]["name"] == LOCK]
    state.load(lab, at_rest | {"leases": [*others, lock]})
    [plan] = plan_json(lab)["clusters"]
    assert ("apply", "firewall") in [(change["action"], change["kind"]) for change in plan["changes"]]


def test_what_a_release_remembered_of_addresses_and_nodes_still_counts(lab):
    state.load(lab, WITH_EVERY_FEATURE.read("state/at_rest"))
    lab.create(service("gone"))
    lab.set_ready("node-5", True)
    [plan] = plan_json(lab)["clusters"]
    [gone] = [row for row in plan["services"] if row["service"] == "default/gone"]
    assert gone["addresses"] == ["203.0.113.45"]
    assert "192.0.2.15" not in gone["backends"], "it has flapped, and has to wait"
    assert "HealthChecksLapsed" in [problem["reason"] for problem in plan["problems"]]


def test_source_ranges_that_a_release_kept_are_not_opened_by_the_upgrade(lab):
    state.load(lab, WITH_EVERY_FEATURE.read("state/source_ranges_deleted"))
    lab.reset_counters()
    before = served_state(lab)

    with lab.nothing_written():
        refused = once(lab)
    assert (refused.returncode, has_settings_record(lab)) == (2, False), refused
    assert "default/wiki" in refused.stderr
    planned = lab.run("opnsense-lb", "plan", "--config", lab.config())
    assert "default/wiki would widen" in planned.stdout

    lab.settings = WITH_EVERY_FEATURE.read("state/at_rest")["settings"]
    mended = once(lab)
    assert (mended.returncode, "Nothing to change" in mended.stdout) == (0, True), mended
    assert (served_state(lab), has_settings_record(lab)) == (before, True)
