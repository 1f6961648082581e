"""An upgrade finds what a release stored, moves no address and recreates nothing."""

from compatibility import state
from compatibility.outputs import is_addition, plan_json, wait_for_a_pass
from compatibility.releases import Release
from opnsense_lab.manifests import service
from support.loop import Replica

CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
LOCK, LEADER, STATE, SETTINGS_RECORD = (
    f"opnsense-org-opnsense-lb-{name}" for name in ("lock", "leader", "state", "settings")
)
WITH_EVERY_FEATURE = Release("8c128a1")


def lease_versions(lab):
    leases = (lease["metadata"] for lease in lab.cluster.get(state.LEASES)["items"])
    return {lease["name"]: lease["resourceVersion"] for lease in leases}


def has_settings_record(lab):
    return any(found["metadata"]["name"] == SETTINGS_RECORD for found in lab.cluster.get(CONFIG_MAPS)["items"])


def sources_of(lab, name):
    return [lab.members(rule["source.network"]) for rule in lab.rules(name)]


def identities(lab):
    saved = lab.firewall.backup()
    tables = (saved.vips, saved.aliases, saved.rules, saved.source_nat, saved.host_overrides)
    return {uuid for table in tables for uuid in table}


def once(lab):
    return lab.run("opnsense-lb", "once", "--config", lab.config())


def test_what_a_release_stored_is_only_added_to(lab, release):
    state.load(lab, release.read("state/at_rest"))
    lab.reset_counters()
    addresses, stored, leases = lab.addresses(), identities(lab), lease_versions(lab)

    [plan] = plan_json(lab)["clusters"]
    # The alias apply also saves a live table's list, and the Services beside a CARP address are told to sync.
    others = {(change["action"], change["kind"]) for change in plan["changes"] if not is_addition(change)}
    assert plan["failure"] is None
    assert others <= {("update", "alias"), ("apply", "firewall"), ("update", "status")}
    planned = {row["service"].removeprefix("default/"): row["addresses"] for row in plan["services"]}
    # A Service that we only publish shows another load balancer's address.
    shown = {name: addresses for name, addresses in lab.addresses().items() if name not in ("theirs", "not-ours")}
    assert planned.items() >= shown.items()

    with Replica(lab) as loop:
        wait_for_a_pass(loop)
        assert loop.log("error") == []
    assert (lab.addresses(), stored - identities(lab)) == (addresses, set())
    # An old and a new runner take turns only if they use the same Leases.
    written = {name for name, version in lease_versions(lab).items() if version != leases.get(name)}
    assert {LOCK, LEADER} <= written <= {STATE, *leases}
    assert has_settings_record(lab)
    with lab.nothing_written():
        lab.reconcile()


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
    addresses, stored, wiki = lab.addresses(), identities(lab), sources_of(lab, "wiki")
    with lab.nothing_written():
        refused = once(lab)
    assert (refused.returncode, has_settings_record(lab)) == (2, False), refused
    assert "default/wiki" in refused.stderr
    planned = lab.run("opnsense-lb", "plan", "--config", lab.config())
    assert "default/wiki would widen" in planned.stdout

    lab.settings = WITH_EVERY_FEATURE.read("state/at_rest")["settings"]
    mended = once(lab)
    assert (mended.returncode, has_settings_record(lab)) == (0, True), mended
    assert (lab.addresses(), stored - identities(lab), sources_of(lab, "wiki")) == (addresses, set(), wiki)
