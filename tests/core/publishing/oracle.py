"""What the promises mean for published addresses, worked out from manifests and firewall rows alone."""

from ipaddress import ip_network

from core.oracle import STRANGER, Tenant, family_of, holds

from support.publishing import FINALIZER, PORTS


def _annotation(manifest, name):
    return manifest["metadata"]["annotations"].get(name, "")


def check_rules_open_only_what_is_asked_and_allowed(world, now):
    for each in (each for each in now.published if now.watches(each.service)):
        manifest, pool, family = world.services[each.service], now.pool(each.place), family_of(each.place)
        tenant, targets = now.everyone[each.service], world.members(each.row["target"])
        assert tenant.is_balanced
        assert each.published_in in tenant.publishes
        assert tenant.published_claim[each.place] == each.published_in
        assert FINALIZER in manifest["metadata"]["finalizers"]
        assert _annotation(manifest, PORTS) in ("", each.port)
        assert now.lists(each.place, each.port)
        assert pool.get("publish")
        if STRANGER in each.service or each.row["target"].endswith(("_t4", "_t6")):
            assert STRANGER in each.service or (tenant.is_classless and not tenant.is_marked)
            assert each.row["local-port"] == each.row["destination.port"]
            assert set(targets) <= set(tenant.status) - set(now.own.values())
            assert not any(now.pool(target) or (target in now.nodes and not pool.get("ports")) for target in targets)
            assert all(holds({"addresses": pool.get("publish_targets", ())}, target) for target in targets)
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
            tenant = Tenant(name, manifest)
            asked, shown = set(tenant.publishes), set(tenant.published)
            stopped = {now.address(stop.place) for stop in now.stopped if stop.service == name}
            assert shown - stopped <= {now.address(forward.place) for forward in own} <= shown
            is_served = name in now.tenants and now.tenants[name].stays
            is_ours_to_answer = tenant.stays and (tenant.status or is_served) and 4 in tenant.families
            assert asked <= {each.published_in for each in own} or name in warned or not is_ours_to_answer
            assert asked or FINALIZER not in manifest["metadata"]["finalizers"]


def _why_it_may_go(before, now, tenant, place, name):
    """The cause, if there is one, for a Service to lose the address that it claimed under this pool's name."""
    if not tenant.is_balanced or family_of(place) not in tenant.families:
        return "it has no more use for the address"
    if not {name, now.pool(place).get("name")} & set(tenant.publishes):
        return "it asks for the pool by neither its old name nor its new one"
    if now.settings.get("renumber") and not now.pool(place):
        return "renumbering"
    has_forward = any((forward.service, forward.place) == (tenant.name, place) for forward in before.published)
    if not has_forward and before.is_reserved(place, before.pool(place)):
        return "the administrator uses the address, and the Service has no forward left there"
    return None


class Tenure:
    """Which published addresses each Service holds."""

    def __init__(self):
        self._claims = {}  # by UID

    def check_nobody_moved(self, before, now):
        for tenant in now.everyone.values():
            if now.watches(tenant.name):
                for place, name in self._claims.get(tenant.uid, {}).items():
                    is_kept = place in tenant.published_claim
                    assert is_kept or _why_it_may_go(before, now, tenant, place, name), (tenant.name, place)
                self._claims[tenant.uid] = tenant.published_claim
