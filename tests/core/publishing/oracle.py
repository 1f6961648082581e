"""What the promises mean for published addresses, worked out from manifests and firewall rows alone."""

from ipaddress import ip_network

from core.oracle import STRANGER, Tenant, family_of, holds

from support.publishing import CLAIM, FINALIZER, PORTS, PUBLISH, SHOWN


def _annotation(manifest, name):
    return manifest["metadata"]["annotations"].get(name, "")


def _pool(now, name):
    return next((each for each in now.settings["pools"] if each["name"] == name), {})


def _claim(manifest):
    """By pool and family."""
    uid, _, entries = _annotation(manifest, CLAIM).partition(" addresses=")
    pairs = [each.split("@") for each in entries.split(",")] if uid == f"uid={manifest['metadata']['uid']}" else []
    return {(pool, family_of(place)): place for place, pool in pairs}


def _is_wanted(now, name, manifest, pool):
    is_asked = Tenant(name, manifest).stays and pool in _annotation(manifest, PUBLISH).split(",")
    return is_asked and _pool(now, pool).get("publish") is not False


def check_rules_open_only_what_is_asked_and_allowed(world, before, now):
    for each in (each for each in now.published if now.watches(each.service)):
        manifest, pool, family = world.services[each.service], _pool(now, each.published_in), family_of(each.place)
        tenant, targets = Tenant(each.service, manifest), world.members(each.row["target"])
        assert _is_wanted(now, each.service, manifest, each.published_in)
        assert _claim(manifest)[each.published_in, family] == each.place
        assert FINALIZER in manifest["metadata"]["finalizers"]
        assert _annotation(manifest, PORTS) in ("", each.port)
        assert now.lists(each.place, each.port)
        earlier = [old for old in before.published if (old.service, old.published_in) == (each.service, pool["name"])]
        assert pool.get("publish") or each.port in {old.port for old in earlier}
        if STRANGER in each.service or each.row["target"].endswith(("_t4", "_t6")):
            assert STRANGER in each.service or (tenant.is_classless and not tenant.is_marked)
            assert each.row["local-port"] == each.row["destination.port"]
            assert set(targets) <= set(tenant.status) - set(now.own.values())
            assert not any(now.pool(target) or (target in now.nodes and not pool.get("ports")) for target in targets)
            is_allowed = all(holds({"addresses": pool.get("publish_targets", ())}, target) for target in targets)
            assert is_allowed or (earlier and not (pool.get("publish") and "publish_targets" in pool))
        else:
            assert each.row["local-port"] == tenant.node_ports[each.port]
        named = each.row["source.network"]
        for source in ["0.0.0.0/0" if family == 4 else "::/0"] if named == "any" else world.members(named):
            assert any(ip_network(source).subnet_of(asked) for asked in tenant.admitted(family))
    taken = [(now.address(each.place), each.port) for each in now.published if now.watches(each.service)]
    assert len(set(taken)) == len(taken)


def check_annotations_tell_the_truth(world, now):
    warned = {problem.service.removeprefix("default/") for problem in world.summary.problems}
    for name, manifest in world.services.items():
        if now.watches(name):
            own = [each for each in now.published if each.service == name]
            assert set(filter(None, _annotation(manifest, SHOWN).split(","))) == {now.address(f.place) for f in own}
            tenant = Tenant(name, manifest)
            asked = set(filter(None, _annotation(manifest, PUBLISH).split(",")))
            is_served = name in now.tenants and now.tenants[name].stays
            is_ours_to_answer = tenant.stays and (tenant.status or is_served) and 4 in tenant.families
            assert asked <= {each.published_in for each in own} or name in warned or not is_ours_to_answer
            assert asked or FINALIZER not in manifest["metadata"]["finalizers"]


def _is_given_away(before, name, pool, place):
    """The administrator uses the address, and the Service has no forward left there."""
    has_forward = any((each.service, each.place) == (name, place) for each in before.published)
    return not has_forward and before.is_reserved(place, _pool(before, pool))


class Tenure:
    """Which published addresses each Service holds."""

    def __init__(self):
        self._places = {}  # by UID

    def check_nobody_moved(self, world, before, now):
        for name, manifest in world.services.items():
            if now.watches(name):
                uid, claim = manifest["metadata"]["uid"], _claim(manifest)
                for (pool, family), place in self._places.get(uid, {}).items():
                    if _is_wanted(now, name, manifest, pool) and family in Tenant(name, manifest).families:
                        assert claim.get((pool, family)) == place or _is_given_away(before, name, pool, place), name
                self._places[uid] = claim
