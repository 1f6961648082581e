"""Source NAT, which differs in each of three releases."""

import pytest
from lab.client import ALIAS, NAT, UNKNOWN, MemoryClient, only, refused_fields, rule

from opnsense_lab.simulator import SOURCE_NAT

BASE = "firewall/source_nat"
HAIRPIN = {"interface": "lan", "source_net": "lan", "tagged": "lb", "target": "lanip", "description": "hairpin"}


def listed(api):
    return [row["uuid"] for row in api.post(f"{BASE}/search_rule")["rows"]]


def upload(api, *lines):
    return api.post(f"{BASE}/upload_rules", payload="\n".join(["@uuid;interface;tagged", *lines]))


@pytest.mark.parametrize(
    ("release", "modes"),
    [
        ("26.1.6", {"automatic", "hybrid", "advanced", "disabled"}),
        ("26.1.11", {"hybrid", "advanced"}),
        ("26.7.2", {"hybrid", "advanced"}),
    ],
)
@pytest.mark.parametrize("mode", ["automatic", "hybrid", "advanced", "disabled"])
def test_the_mode_decides_whether_a_rule_is_listed_and_loaded(release, modes, mode):
    api = MemoryClient(release)
    api.admin.set_outbound_mode(mode)
    uuid = api.post(f"{BASE}/add_rule", rule=HAIRPIN)["uuid"]
    assert not api.firewall.applied.source_nat
    assert api.post(f"{BASE}/apply") == {"status": "OK\n\n"}
    assert (uuid in listed(api), uuid in api.firewall.applied.source_nat) == (mode in modes, mode in modes)
    assert api.get(f"{BASE}/get_rule/{uuid}")["rule"]["description"] == "hairpin"


@pytest.mark.parametrize(
    ("release", "names"),
    [
        ("26.1.6", []),
        ("26.1.11", ["isakmp_wan_lan", "wan_lan", "isakmp_wan_opt1", "wan_opt1"]),
        ("26.7.2", ["isakmp_wan", "wan"]),
    ],
)
def test_automatic_rows_are_listed_unless_the_mode_is_manual(release, names):
    api = MemoryClient(release)
    assert listed(api) == [f"automatic_{name}" for name in names]
    api.admin.set_outbound_mode("advanced")
    assert listed(api) == []


@pytest.mark.parametrize(
    ("release", "rules", "mode"), [("26.1.6", 2, "automatic"), ("26.1.11", 2, "hybrid"), ("26.7.2", 0, "hybrid")]
)
def test_set_says_saved_and_keeps_what_the_release_takes(release, rules, mode):
    api = MemoryClient(release)
    sent = {"general": {"snat_mode": "hybrid"}, "snatrules": {"rule": {"a": HAIRPIN, "b": HAIRPIN}}}
    assert api.post(f"{BASE}/set", filter=sent) == {"result": "saved"}
    assert (api.firewall.saves, len(api.firewall.saved.source_nat), api.firewall.outbound_mode) == (1, rules, mode)
    shown = api.get(f"{BASE}/get")["filter"].get("general", {}).get("snat_mode", {})
    assert [name for name, each in shown.items() if each["selected"]] == ([] if release == "26.1.6" else ["hybrid"])


def test_an_upload_creates_and_updates_by_uuid_and_skips_bad_lines():
    api = MemoryClient()
    assert upload(api, f"{UNKNOWN};lan;old")["inserted"] == 1
    answer = upload(api, f"{UNKNOWN};lan;new", ";opt9;new", "00000000-0000-5000-8000-000000000000;lan;new")
    assert {(each["sequence"], each["field"]) for each in answer["validations"]} == {(1, "interface"), (2, "@uuid")}
    assert (list(api.firewall.saved.source_nat), api.firewall.saves) == ([UNKNOWN], 2)
    assert only(api.firewall.saved.source_nat)["tagged"] == "new"
    assert MemoryClient("26.1.6").send(f"{BASE}/upload_rules", {"payload": ""}).status == 404


@pytest.mark.parametrize(
    "fields",
    [
        {"interface": "lan,opt1"},
        {"protocol": "tcp"},
        {"source_net": "2001:db8::/64"},
        {"destination_port": "80"},
        {"target": "any"},
        {"tagged": "a b"},
    ],
)
def test_a_bad_field_is_refused(fields):
    assert refused_fields(MemoryClient().post(f"{BASE}/add_rule", rule=HAIRPIN | fields)) == fields.keys()


def test_a_rule_is_changed_and_deleted_while_hidden_and_holds_on_to_its_alias():
    api = MemoryClient()
    nodes, uuid = api.admin.add_alias("nodes", "192.0.2.11"), api.admin.add_source_nat()
    assert not api.firewall.applied.source_nat
    assert api.post(f"{BASE}/set_rule/{uuid}", rule={"destination_net": "nodes"}) == {"result": "saved"}
    assert api.send(f"{ALIAS}/del_item/{nodes}", {}).status == 500
    assert api.post(f"{BASE}/del_rule/{uuid}") == api.post(f"{ALIAS}/del_item/{nodes}") == {"result": "deleted"}


def test_one_reload_loads_source_nat_and_a_tagged_forward_on_two_interfaces():
    api = MemoryClient("26.1.6")
    api.post(f"{BASE}/add_rule", rule=HAIRPIN)
    api.set_rules({"new": rule(interface="wan,lan", tag="lb")})
    api.post(f"{NAT}/apply")
    forward = only(api.firewall.applied.rules)
    assert (forward["interface"], forward["tag"]) == ("wan,lan", only(api.firewall.applied.source_nat)["tagged"])


def test_it_needs_a_privilege_of_its_own():
    api = MemoryClient()
    api.firewall.grant("key", [])
    assert api.send(f"{BASE}/get").status == 403
    api.firewall.grant("key", [SOURCE_NAT])
    assert api.send(f"{BASE}/get").status == 200
