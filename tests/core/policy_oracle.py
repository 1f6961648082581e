"""What it means that the settings are the truth, from manifests and firewall rows alone."""

from ipaddress import ip_network

from core.oracle import admits, family_of

from support.publishing import PORTS

ANYONE = ["0.0.0.0/0", "::/0"]
NAMESPACES = ("default", "team")
RANKS = ("environment", "file", "loop", "chart")
DEFAULTS = dict.fromkeys(("hairpin", "live_tables", "clear_states", "verify"), "auto")
POOL_DEFAULTS = {"mode": "alias", "auto_assign": True}


def _as_parsed(settings):
    def given(mapping, defaults):
        written = {key: value for key, value in mapping.items() if value is not None}
        return {key: value for key, value in written.items() if (value or None) != defaults.get(key)}

    def by_family(pool):
        return pool | {"addresses": sorted(pool.get("addresses", ()), key=lambda entry: ":" in entry)}

    pools = [given(by_family(pool), POOL_DEFAULTS) for pool in settings["pools"]]
    return given(settings, DEFAULTS) | {"pools": pools}


class Record:
    """The settings in force, and where they came from. A file has a loop's rank for as long as that loop leads."""

    def __init__(self, settings):
        self.settings, self.origin, self.has_a_leader = settings, "file", False

    def accepts(self, origin, settings, is_replacing):
        """Whether a runner with a policy of its own may run. If so, that policy is in force from now on."""
        in_force = "loop" if self.origin == "file" and self.has_a_leader else self.origin
        is_equal = _as_parsed(settings) == _as_parsed(self.settings)
        is_accepted = is_equal or is_replacing or RANKS.index(origin) >= RANKS.index(in_force)
        if origin == "loop":
            origin, self.has_a_leader = "file", is_accepted
        if is_accepted:
            self.settings, self.origin = settings, max(self.origin, origin, key=RANKS.index) if is_equal else origin
        return is_accepted


def _within(sources, limits):
    limits = [ip_network(limit) for limit in limits]
    networks = map(ip_network, sources)
    return all(any(one.version == limit.version and one.subnet_of(limit) for limit in limits) for one in networks)


def _sources(pool):
    return pool.get("source_ranges") or ANYONE


def _was_open(opening, earlier):
    same_port = [old.source for old in earlier if old._replace(source=opening.source) == opening]
    return _within([opening.source], same_port)


def _is_asked_for(now, forward, opening):
    tenant = now.everyone.get(opening.service)
    if not tenant or not tenant.is_balanced or opening.port not in tenant.ports:
        return False
    if forward.published_in:
        is_wanted = forward.published_in in tenant.publishes and tenant.annotations.get(PORTS) in (None, opening.port)
    else:
        is_wanted = opening.service in now.tenants and tenant.stays
    family = family_of(opening.place)
    return is_wanted and family in tenant.families and _within([opening.source], tenant.admitted(family))


def _is_allowed(now, forward, opening):
    pool = now.pool(opening.place)
    is_filtered = forward.role and not forward.row["pass"] and "wan" not in (opening.interface, now.interface_of(pool))
    return (
        (opening.interface == now.interface(opening.place) or is_filtered or _is_a_hairpin(now, opening))
        and admits(pool, now.everyone[opening.service].namespace)
        and now.lists(opening.place, opening.port)
        and _within([opening.source], _sources(pool))
        and (not forward.published_in or pool.get("publish"))
    )


def check_what_is_open_is_asked_for_and_allowed(before, now, is_complete=True):
    """A pass that was interrupted may leave open what was open, and is held to this for the rest."""
    earlier = {*before.openings, *before.saved_openings}
    for opening, forward in now.openings.items():
        was_open = _was_open(opening, earlier)
        if not now.watches(opening.service) or (was_open and not is_complete):
            continue
        assert _is_asked_for(now, forward, opening), opening
        if not (pool := now.pool(opening.place)) or now.is_out_of_use(pool):
            assert pool or not forward.published_in, opening
            # Its twin shows that an inside forward was edited or deleted by hand, so it may be put back.
            twins = (old._replace(interface="lan") for old, own in before.openings.items() if own.role)
            assert was_open or _was_open(opening, twins), opening
        else:
            assert _is_allowed(now, forward, opening), (opening, pool)


def _is_a_hairpin(now, opening):
    """While there is no node, the last known ones count."""
    beside_nodes = now.interfaces_with_nodes(family_of(opening.place)) or {"lan", "opt1"}
    return now.has_hairpin and opening.interface in beside_nodes - {"wan"}


def check_a_forbidden_port_closes_alone(before, now):
    """A forward that was in order stays open for as long as its Service shows the address and may have the port."""
    taken = {(now.address(forward.place), forward.port) for forward in (*now.forwards, *now.published, *now.stopped)}
    for forward in before.forwards:
        tenant, address = now.tenants.get(forward.service), now.address(forward.place)
        if tenant and now.watches(tenant.name) and forward.place in now.places(tenant.name):
            is_due = forward.port in tenant.node_ports and now.lists(forward.place, forward.port)
            assert not is_due or (address, forward.port) in taken, forward.row


def _selects(pool, tenant):
    is_edge = tenant.labels.get("tier") == "edge"
    return {"tier=edge": is_edge, "!tier": not is_edge}.get(pool.get("service_selector"), True)


def _assigns(pool):
    return pool.get("auto_assign", True) and pool.get("mode") != "interface"


def matching_pools(now, tenant, family):
    """In order, for a Service that asks for none. Only wan has a gateway, so it alone is outside."""
    pools, is_after_an_inside_pool = [], False
    for pool in filter(_assigns, now.settings["pools"]):
        is_outside = now.interface_of(pool) == "wan"
        names_it = pool.get("namespaces") or pool.get("service_selector")
        is_hidden = is_outside and (tenant.is_classless or (is_after_an_inside_pool and not names_it))
        is_after_an_inside_pool |= not is_outside
        has_family = family in map(family_of, pool["addresses"])
        has_ports = tenant.node_ports.keys() <= set(pool.get("ports") or tenant.node_ports)
        if admits(pool, tenant.namespace) and _selects(pool, tenant) and has_family and has_ports and not is_hidden:
            pools.append(pool)
    return pools


def pools_open_to(now, tenant, family):
    """The names of the first pool that matches, and of those that may stand in for it."""
    pools = matching_pools(now, tenant, family)
    return [
        pool["name"]
        for pool in pools
        if now.interface_of(pool) == now.interface_of(pools[0]) and _within(_sources(pool), _sources(pools[0]))
    ]


def _partners(moment, tenant):
    others = (other for other in moment.everyone.values() if other.name != tenant.name)
    return [other for other in others if tenant.key and (other.namespace, other.key) == (tenant.namespace, tenant.key)]


def check_nobody_spills(before, now):
    """This is about addresses that are picked freely. A request, a sharing partner or the other family may choose."""
    for name, tenant in now.tenants.items():
        was, places = before.tenants[name], now.places(name)
        had = {*was.claim.values(), *before.served.get(name, ())}
        is_guided = was.pool or any(was.asked) or _partners(before, was)
        if places and now.watches(name) and not is_guided and not had & {*tenant.claim.values(), *tenant.status}:
            first_choices = [pools_open_to(now, tenant, family_of(place)) for place in places]
            given = [now.pool(place).get("name") for place in places]
            assert any(map(list.__contains__, first_choices, given)), (name, given, first_choices)
            assert len(set(map(now.interface, places))) == 1, (name, places)


def narrows(old, new):
    """Whether the new settings differ from the old only in allowing less."""
    switches = ("hairpin", "default_class")
    old, new = ({"hairpin": "auto"} | each for each in (old, new))
    pools = {pool["name"]: pool for pool in old["pools"]}
    kept = [pool["name"] for pool in new["pools"]]
    return (
        old != new
        and all(old.get(key) == new.get(key) for key in {*old, *new} - {"pools", "dns_domains", *switches})
        and all(old.get(key) or not new.get(key) for key in switches)
        and all(domain in old.get("dns_domains", ()) for domain in new.get("dns_domains", ()))
        and kept == [name for name in pools if name in kept]
        and all(_narrows_pool(pools[pool["name"]], pool) for pool in new["pools"])
    )


def _narrows_pool(old, new):
    limits = {"addresses", "namespaces", "ports", "source_ranges", "publish", "publish_targets", "max_per_namespace"}
    return (
        all(old.get(key) == new.get(key) for key in {*old, *new} - limits - {"reservations"})
        and set(new.get("addresses", ())) <= set(old.get("addresses", ()))
        and all(admits(old, namespace) for namespace in NAMESPACES if admits(new, namespace))
        and (not old.get("ports") or set(new.get("ports") or ["any"]) <= set(old["ports"]))
        and _within(_sources(new), _sources(old))
        and (old.get("publish") or not new.get("publish"))
        and _within(new.get("publish_targets", ()), old.get("publish_targets", ()))
        and new.get("max_per_namespace", 99) <= old.get("max_per_namespace", 99)
        and new.get("reservations", {}).items() <= old.get("reservations", {}).items()
    )


def check_narrowing_opened_nothing(before, now):
    for opening, forward in now.openings.items():
        if not _was_open(opening, before.openings):
            assert _why_narrowing_may_open(before, now, forward), opening


def _why_narrowing_may_open(before, now, forward):
    """The cases that other rules force. What opens must still be asked for and allowed."""
    was, family = before.everyone[forward.service], family_of(forward.place)
    pool = now.pool(forward.place)
    if pool and before.is_out_of_use(before.pool(forward.place)):
        return "the pool has lost the addresses that kept it out of use"
    if forward.published_in and forward.row["target"].endswith(("_t4", "_t6")):
        if any(before.pool(target) and not now.pool(target) for target in was.status):
            return "its target, which publish_targets allows, no longer lies in a pool of ours"
        if before.nodes & {*was.status} and pool.get("ports") and not before.pool(forward.place).get("ports"):
            return "its target is a node, which a pool may forward to once it lists ports"
    if forward.published_in:
        held = [place for place in was.published_claim if family_of(place) == family]
    else:
        held = [was.claim[family]] if family in was.claim else []
    if now.settings.get("renumber") and not all(map(now.pool, held)):
        return "renumbering"
    if not forward.published_in and not held:
        if was.asked != now.everyone[was.name].asked:
            return "it was waiting for a reserved address, and the reservation has gone"
        given_up = (tenant for tenant in before.tenants.values() if tenant.stays and not now.tenants[tenant.name].stays)
        if any(before.pool(place).get("name") == pool["name"] for other in given_up for place in other.claim.values()):
            return "it was pending, and a Service with no class has been given up, which makes room in this pool"
        families = [(tenant, one) for tenant in (was, *_partners(before, was)) for one in tenant.families]
        if was.needs_both and any(pools_open_to(now, *key)[:1] != pools_open_to(before, *key)[:1] for key in families):
            return "it was waiting for both families, and one of them has another first match"
        if any(pool["name"] in {*pools_open_to(now, *key)} - {*pools_open_to(before, *key)} for key in families):
            return "it was pending, and this pool is now its first match, or may now stand in for that"
    return None


def check_addresses_are_back(before, now, gave_up_classless):
    """`before` and `now` have the same settings, and nothing but the settings was edited between them."""
    for name, was in before.everyone.items():
        tenant = now.everyone[name]
        for address in {*was.status, *was.published} - {*tenant.status, *tenant.published}:
            moved_to = [place for place in tenant.claim.values() if now.address(place) not in was.status]
            has_moved_as_asked = any(now.is_asked_for(tenant, place) for place in moved_to)
            # A pool that is out of use reopens nothing, and a Service that was taken over meanwhile is now bound.
            is_closed = was.has_anothers_status or now.is_out_of_use(now.pool(address))
            if _is_the_firewalls_by_now(now, was, address) or (is_closed and address in tenant.claim.values()):
                continue
            is_a_newcomer = gave_up_classless and was.is_marked and address in was.status
            assert has_moved_as_asked or (is_a_newcomer and not _is_on_offer(now, tenant, address)), (name, address)


def _is_the_firewalls_by_now(now, was, address):
    """A holder keeps what the firewall has begun to use only for as long as its forward stays."""
    place = next((place for place in (*was.claim.values(), *was.published_claim) if now.address(place) == address), "")
    if "/" in place:
        return any(row.get("destination.network") == f"{place.partition('/')[0]}ip" for row in now.foreign.values())
    return now.is_reserved(address, now.pool(address))


def _is_on_offer(now, tenant, address):
    """A Service that was given up has no claim left, so it gets only what one that comes back would."""
    is_free = not any(address in other.status for other in now.everyone.values())
    return is_free and now.pool(address).get("name") in pools_open_to(now, tenant, family_of(address))


def check_nobody_was_surprised(before, now):
    """With no record of the settings, a pass neither widens nor closes a served Service."""
    places = {(opening.service, opening.place) for opening in before.openings}
    for opening in now.openings:
        assert (opening.service, opening.place) not in places or _was_open(opening, before.openings), opening
    assert {service for service, _ in places} <= {opening.service for opening in now.openings}


def check_the_emergency_stop(before, now):
    stops = {forward.uuid: forward for forward in before.stopped}
    assert {uuid: now.saved.rules.get(uuid) for uuid in stops} == {uuid: stop.row for uuid, stop in stops.items()}
    named = {
        stop.row[field] for stop in stops.values() for field in ("destination.network", "source.network", "target")
    }
    assert named & before.our_names <= now.our_names

    stopped = {stop.service for stop in stops.values()}
    was_enabled = {forward.key for forward in (*before.forwards, *before.published, *before.twins)}
    for forward in (*now.forwards, *now.published, *now.twins):
        assert forward.service not in stopped or forward.key in was_enabled, forward.row
    is_enabled = {forward.key for forward in (*now.forwards, *now.published)}
    for forward in now.stopped:
        if forward.uuid not in stops:
            assert forward.service in stopped, forward.row
            assert forward.key not in was_enabled - is_enabled, forward.row


def check_a_stopped_address_is_not_handed_out(before, now):
    places = {stop.place for stop in before.stopped if stop.service not in before.everyone}
    for forward in now.forwards:
        pool, was = now.pool(forward.place), before.tenants.get(forward.service)
        if forward.place in places and not pool.get("shared") and pool.get("mode") != "interface":
            assert forward.place in before.served[forward.service] or _partners(before, was), forward.row
