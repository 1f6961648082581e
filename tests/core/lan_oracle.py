"""What the promises mean for hairpin and split DNS, from manifests and firewall rows alone."""

from core.oracle import family_of

from support.world import ID

HOSTNAMES, KINDS = "opnsense.org/hostnames", "opnsense.org/kinds-in-use"


def _is_ours(row):
    return row["description"].startswith("opnsense-lb:")


def _name(row):
    return f"{row['hostname']}.{row['domain']}"


def _owner(row):
    return row["description"].partition(" ")[2].removeprefix("default/")


def kinds_in_use(world):
    """A kind that is not on is read only while it is among these, whatever a restored backup has brought back."""
    state = world.cluster.objects["Lease"].get("kube-system/opnsense-org-opnsense-lb-state", {"metadata": {}})
    return (state["metadata"].get("annotations") or {}).get(KINDS) or ""


def check_only_ours_is_touched(before, now):
    theirs = [{uuid: row for uuid, row in each.host_overrides.items() if not _is_ours(row)} for each in (before, now)]
    assert theirs[0] == theirs[1]


def check_hairpin(world, before, now, kinds):
    setting, rules = now.has_hairpin, world.firewall.saved.source_nat
    forwards = [each for each in (*now.forwards, *now.published) if now.watches(each.service)]
    translated = {(row["interface"], row["ipprotocol"]) for row in rules.values()}
    for each in forwards:
        own, *further = each.row["interface"].split(",")
        assert each.row["tag"] in ("", f"lb_{ID}" * setting)
        assert "wan" not in further
        if not setting:
            assert further == []
        elif beside_nodes := now.interfaces_with_nodes(family_of(each.place)):
            assert set(further) <= beside_nodes
            assert each.row["tag"] or not {own, *further} & beside_nodes
            assert {(name, each.row["ipprotocol"]) for name in {own, *further} & beside_nodes} <= translated
            has_rivals = any("nordr" in row and row["interface"] != "wan" for row in now.foreign.values())
            pool = now.pool(each.place)
            can_only_narrow = not pool or now.is_out_of_use(pool)
            assert has_rivals or can_only_narrow or beside_nodes - {"wan"} <= {own, *further}
    if not setting and "snat" not in kinds:
        assert rules == before.source_nat
    elif all(now.watches(each.service) for each in (*now.forwards, *now.published)):
        assert bool(rules) <= bool(setting and (forwards or now.stopped))
        for row in rules.values():
            assert (row["tagged"], row["source_net"]) == (f"lb_{ID}", row["interface"])


def check_names(world, before, now, kinds):
    domains, saved = now.settings.get("dns_domains"), world.firewall.saved.host_overrides
    if not domains and "host" not in kinds:
        assert saved.items() <= before.host_overrides.items()
        return
    ours = {uuid: row for uuid, row in saved.items() if _is_ours(row) and now.watches(_owner(row))}
    assert {_owner(row) for row in ours.values()} <= world.services.keys()
    assert not ours or (domains and all(row["enabled"] == "1" for row in ours.values()))
    for row in ours.values():
        manifest = world.services[_owner(row)]
        assert _name(row) in _asked(manifest, domains)
        assert row["server"] in [each["ip"] for each in manifest["status"]["loadBalancer"]["ingress"]]
        assert [other for other in saved.values() if _owner(other) != _owner(row) and _meet(row, other)] == []
    for name in {
        each.service for each in now.forwards if now.watches(each.service) and world.firewall.unbound.is_running
    }:
        for asked in _asked(world.services[name], domains):
            row = dict(zip(("hostname", "domain"), asked.split(".", 1), strict=True))
            assert any(_meet(row, other) for other in saved.values()), (name, asked)


def _asked(manifest, domains):
    """The names that it asks for and may have."""
    names = manifest["metadata"]["annotations"].get(HOSTNAMES, "").lower().split(", ")
    is_team = manifest["metadata"]["namespace"] == "team"
    open_to_it = (".home.example",) * bool(domains) + (".team.example",) * (is_team and len(domains or ()) == 2)
    return [name.rstrip(".") for name in names if name.rstrip(".").endswith(open_to_it)]


def _meet(one, other):
    def covers(wildcard, row):
        return wildcard["hostname"] == "*" and _name(row).endswith(f".{wildcard['domain']}")

    return _name(one) == _name(other) or covers(one, other) or covers(other, one)
