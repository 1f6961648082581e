"""What the promises mean, worked out from manifests and firewall rows alone. It shares no code with the planner."""

import re
from collections import namedtuple
from copy import deepcopy
from functools import cache
from ipaddress import ip_address, ip_interface, ip_network
from itertools import product

from support import publishing
from support.scene import CLAIM
from support.world import ID

POOL, ADDRESSES, KEY = "opnsense.org/pool", "opnsense.org/addresses", "opnsense.org/sharing-key"
MISSPELT, MISSPELT_RANGES = "metallb.io/loadBalancerIP", "service.beta.kubernetes.io/load-balancer-source-range"
TAKEN_OVER = "opnsense.org/taken-over"
STRANGER = "stranger"
"""How the name of a Service that is not ours begins."""
_OURS = re.compile(rf"opnsense-lb:\w+:{ID}(?: (?:default/)?(\S+))?")
_WITH_A_NOTE = re.compile(rf"{_OURS.pattern}(?: .*)?")
Opening = namedtuple("Opening", "service interface place port source")


def family_of(place):
    return 6 if ":" in place or place.endswith("IPv6") else 4


@cache
def _covers(entry, place):
    if "/" in place or place == "any" or family_of(entry) != family_of(place):
        return False
    first, _, last = entry.partition("-")
    address = ip_address(place)
    return ip_address(first) <= address <= ip_address(last) if last else address in ip_network(entry)


def holds(pool, place):
    return any(_covers(entry, place) for entry in pool.get("addresses", ()))


def admits(pool, namespace):
    return any(re.fullmatch(each.replace("*", ".*"), namespace) for each in pool.get("namespaces") or "*")


def _mark(row):
    pattern = _WITH_A_NOTE if row.get("disabled") == "1" else _OURS
    return pattern.fullmatch(row.get("descr") or row.get("description", ""))


def _claimed(annotation, uid):
    """Each place, with the pool's name that follows it."""
    owner, _, entries = annotation.partition(" addresses=")
    return dict(entry.partition("@")[::2] for entry in entries.split(",")) if owner == f"uid={uid}" else {}


class Forward:
    """One of our rules. Its place is spelt as in a claim."""

    def __init__(self, uuid, row):
        self.uuid, self.row = uuid, row
        frontend, _, self.role = _mark(row)[1].partition("#")
        self.service, _, self.published_in = frontend.partition("@")
        self.port = f"{row['destination.port']}/{row['protocol']}"
        self.place = row["destination.network"]
        if self.place.endswith("ip"):
            self.place = f"{self.place[:-2]}/IPv{6 if row['ipprotocol'] == 'inet6' else 4}"
        self.interface = row["interface"].split(",")[0]
        self.is_disabled = row["disabled"] == "1"
        self.key = self.service, self.place, self.port


def _forwards(configuration):
    """With their twins, and without guards."""
    rules = (Forward(uuid, row) for uuid, row in configuration.rules.items() if _mark(row))
    return [each for each in rules if each.role in ("", "inside")]


def _openings(configuration):
    """Each (interface, address, port, source) that our rules let in, with the forward that does."""
    members = {row["name"]: row["content"].split() for row in configuration.aliases.values()}
    openings = {}
    for forward in _forwards(configuration):
        named, anyone = forward.row["source.network"], "::/0" if forward.row["ipprotocol"] == "inet6" else "0.0.0.0/0"
        sources = [anyone] if named == "any" else members.get(named, ())
        for interface, source in product(forward.row["interface"].split(","), () if forward.is_disabled else sources):
            openings[Opening(forward.service, interface, forward.place, forward.port, source)] = forward
    return openings


class Tenant:
    """What a Service asks for and shows."""

    def __init__(self, name, manifest):
        metadata, spec = manifest["metadata"], manifest["spec"]
        self.name, self.uid, self.namespace = name, metadata["uid"], metadata["namespace"]
        self.annotations, self.labels = dict(metadata["annotations"]), dict(metadata.get("labels", {}))
        self.stays = self.is_balanced = spec["type"] == "LoadBalancer" and "deletionTimestamp" not in metadata
        self.ports = {f"{port['port']}/{port['protocol'].lower()}" for port in spec["ports"]}
        self.families = [int(family[-1]) for family in spec.get("ipFamilies", ["IPv4"])]
        self.is_misspelt = MISSPELT in metadata["annotations"]
        self.ranges = (
            ["junk"] if MISSPELT_RANGES in metadata["annotations"] else spec.get("loadBalancerSourceRanges", [])
        )
        self.needs_both = spec.get("ipFamilyPolicy") == "RequireDualStack"
        self.node_ports = {
            f"{port['port']}/{port['protocol'].lower()}": str(port["nodePort"])
            for port in spec["ports"]
            if port["protocol"] != "SCTP" and "nodePort" in port
        }
        self.pool, self.key, asked = (metadata["annotations"].get(each, "") for each in (POOL, KEY, ADDRESSES))
        self.asked = asked.split(",")
        self.written = metadata["annotations"].get(CLAIM, "")
        self.claim = {family_of(place): place for place in _claimed(self.written, self.uid)}
        self.published_claim = _claimed(self.annotations.get(publishing.CLAIM, ""), self.uid)
        self.publishes, self.published = (
            self.annotations.get(name, "").replace(",", " ").split() for name in (publishing.PUBLISH, publishing.SHOWN)
        )
        self.status = [entry["ip"] for entry in manifest["status"]["loadBalancer"].get("ingress", ())]
        self.is_classless = spec["type"] == "LoadBalancer" and "loadBalancerClass" not in spec
        mark = metadata["annotations"].get(TAKEN_OVER, "")
        self.is_marked = self.is_classless and mark.startswith(f"uid={self.uid} ")
        self.taken_on = mark.partition(" shown=")[2].split(",") if self.is_marked and " shown=" in mark else []
        self.has_anothers_status = self.is_classless and bool(self.status) and not self.taken_on

    def count_as_asked(self, reserved, pool):
        is_open = self.pool in ("", pool) and all(family_of(each) != family_of(reserved) for each in self.asked if each)
        if is_open and self.claim.get(family_of(reserved), reserved) == reserved:
            self.asked = [*self.asked, reserved]

    def admitted(self, family):
        """The networks that may reach it."""
        try:
            ranges = [ip_network(each, strict=False) for each in self.ranges or ("0.0.0.0/0", "::/0")]
        except ValueError:
            return []
        return [each for each in ranges if each.version == family]


class Moment:
    """The world as it is now, kept for comparing."""

    def __init__(self, world):
        self.settings = deepcopy(world.settings)
        self.everyone = {name: Tenant(name, manifest) for name, manifest in world.services.items()}
        self.tenants = {name: tenant for name, tenant in self.everyone.items() if STRANGER not in name}
        stranger = world.services.get(STRANGER, {"spec": {}, "status": {"loadBalancer": {}}})
        shown = [entry["ip"] for entry in stranger["status"]["loadBalancer"].get("ingress", ())]
        self.listed = set(stranger["spec"].get("externalIPs", ()) if self.watches(STRANGER) else ())
        self.used = {*shown, *filter(self._counts_as_listed, self.listed)} if self.watches(STRANGER) else set()
        for tenant in (each for each in self.tenants.values() if each.is_classless):
            tenant.stays = tenant.stays and bool(self.settings.get("default_class"))
            self.used |= {*tenant.status} if tenant.has_anothers_status and self.watches(tenant.name) else set()
        for pool in self.settings["pools"]:
            for key, address in pool.get("reservations", {}).items():
                if tenant := self.tenants.get(key.removeprefix("default/")):
                    tenant.count_as_asked(address, pool["name"])
        self.saved = saved = world.firewall.saved.copy()
        rows = saved.vips | saved.aliases | saved.rules
        self.foreign = {uuid: row for uuid, row in rows.items() if not _mark(row)}
        self.our_names = {row.get("subnet") or row.get("name") for row in rows.values() if _mark(row)}
        self.openings, self.saved_openings = _openings(world.firewall.applied.copy()), _openings(saved)
        self.stopped = [forward for forward in _forwards(saved) if forward.is_disabled]
        enabled = [forward for forward in _forwards(saved) if not forward.is_disabled]
        self.forwards = [forward for forward in enabled if not forward.published_in and not forward.role]
        self.published = [forward for forward in enabled if forward.published_in and not forward.role]
        self.twins = [forward for forward in enabled if forward.role]
        # Where each name is served, shown, or was when its forwards last went.
        self.served = {name: set(tenant.status) for name, tenant in self.tenants.items()}
        for each in (*self.forwards, *self.stopped):
            self.served.setdefault(each.service, set()).add(each.place)
        state = str(world.cluster.objects["Lease"].get("kube-system/opnsense-org-opnsense-lb-state"))
        for name, places in re.findall(
            r"(?:default/)?([a-z/]+) since=\d+ addresses=(\S+) uid", state.replace("\\n", " ")
        ):
            self.served.setdefault(name, set()).update(places.split(","))
        self.subnets = {
            f"{name}/IPv{address.version}": address
            for name, interface in world.firewall.network.interfaces.items()
            for address in map(ip_interface, filter(None, (interface.addr4, interface.addr6)))
        }
        self.own = {place: str(address.ip) for place, address in self.subnets.items()}
        self.gateways = world.firewall.network.interfaces["wan"].gateways
        nodes = world.cluster.objects["Node"].values()
        self.nodes = {each["address"] for node in nodes for each in node["status"]["addresses"]}

    def _counts_as_listed(self, address):
        """Under a quota it depends on what else the namespace has, so either outcome is accepted."""
        pool = self.pool(address)
        is_reserved = address in pool.get("reservations", {}).values()
        return admits(pool, "default") and not is_reserved and not pool.get("max_per_namespace")

    def watches(self, name):
        return (name.rpartition("/")[0] or "default") in (self.settings.get("namespaces") or ("default", "team"))

    def address(self, place):
        return self.own.get(place, place)

    def pool(self, place):
        for pool in self.settings["pools"]:
            if pool.get("mode") == "interface" and place.startswith(f"{pool['interface']}/"):
                return pool
            if holds(pool, place):
                return pool
        return {}

    def lists(self, place, port):
        listed = self.pool(place).get("ports")
        return not listed or port in listed

    def places(self, name):
        return {each.place for each in self.forwards if each.service == name}

    def ruled_ports(self, name, place):
        return {each.port for each in self.forwards if (each.service, each.place) == (name, place)}

    def why_it_may_move(self, name, old, new, asked_then):
        """The cause, if there is one, for a Service to go from `old` to `new` (or nowhere) in the coming pass."""
        tenant, family = self.tenants[name], family_of(old)
        if not tenant.stays or family not in tenant.families:
            return "it has no more use for the address"
        if tenant.has_anothers_status and new in tenant.status:
            return "it is taken over where the other load balancer has it"
        if new and self.address(new) in tenant.asked and self.address(old) not in tenant.asked:
            return "it asks for the new address"
        if new and self.pool(old).get("name") != tenant.pool == self.pool(new).get("name") != asked_then:
            return "it has changed its pool request"
        if new and self.settings.get("renumber") and not self.pool(old):
            return "renumbering"
        if self._asks_for_another_interface(tenant, old):
            return "its other family is where it asks to be, and that is on another interface"
        if tenant.claim.get(family) != old and (old not in tenant.status or self._may_go_idle(tenant, old)):
            return "its owner changed the claim while no status showed the address"
        if old != tenant.claim.get(family, old) and not self.ruled_ports(name, old):
            return "its owner changed the claim, and no rule confirms the status"
        if old != tenant.claim.get(family, old) and "/" in tenant.claim[family] and not self.ruled_ports(name, old):
            return "its owner claimed an interface, so the status reads as that interface's former address"
        return self._why_it_may_lose(tenant, old)

    def interface(self, place):
        return self.interface_of(self.pool(place))

    def interface_of(self, pool):
        """None for a private range in no subnet, unless it is served inside already."""
        if named := pool.get("interface"):
            return {"DMZ": "opt1"}.get(named, named)
        own = (each for each in (*self.forwards, *self.published, *self.stopped) if holds(pool, each.place))
        inside = [each.interface for each in own if not each.role and "wan" not in each.row["interface"]]
        is_private = any(entry.startswith("10.") for entry in pool.get("addresses", ()))
        return min(self._subnets_of(pool) or inside, default=None if is_private else "wan")

    def _subnets_of(self, pool):
        starts = [ip_address(re.split("[-/]", entry)[0]) for entry in pool.get("addresses", ())]
        return {place.split("/")[0] for place, own in self.subnets.items() if any(s in own.network for s in starts)}

    @property
    def has_hairpin(self):
        return self.settings.get("hairpin") is not False

    def interfaces_with_nodes(self, family):
        nodes = [ip_address(address) for address in self.nodes if family_of(address) == family]
        found = {place.split("/")[0] for place, own in self.subnets.items() if any(n in own.network for n in nodes)}
        has_inside_nodes = any(not address.startswith("203.0.113.") for address in self.nodes)
        return found - {"wan"} if has_inside_nodes else found

    def is_out_of_use(self, pool):
        interface = self.interface_of(pool)
        return f"{interface}/IPv4" not in self.own or bool(self._subnets_of(pool) - {interface})

    def is_asked_for(self, tenant, place):
        if named := [each for each in tenant.asked if each and family_of(each) == family_of(place)]:
            return self.address(place) in named
        return bool(tenant.pool) and self.pool(place).get("name") == tenant.pool

    def _asks_for_another_interface(self, tenant, place):
        names_this_family = any(each and family_of(each) == family_of(place) for each in tenant.asked)
        return (
            len(tenant.families) == 2
            and (tenant.pool or any(tenant.asked))
            and not names_this_family
            and (not self.is_asked_for(tenant, place))
        )

    def _why_it_may_lose(self, tenant, place):
        if not (pool := self.pool(place)):
            return None
        bare = (False, True, False)
        strength = bare if self._may_go_idle(tenant, place) else self._strength(tenant, place)
        if strength == bare:
            if not admits(pool, tenant.namespace):
                return "a bare claim on a closed pool"
            if self.is_reserved(place, pool) or place in self.used:
                return "a bare claim on a reserved address"
            if pool.get("max_per_namespace") or place in pool.get("reservations", {}).values():
                return "a bare claim past a quota, or on what is reserved for another"
        if pool.get("shared") or pool.get("mode") == "interface":
            return None
        if not strength[2] and any(each.place == place and not self.watches(each.service) for each in self.forwards):
            return "a rule for a Service that is not watched has the address"
        for other in self._others(tenant):
            shares = tenant.key and (tenant.namespace, tenant.key) == (other.namespace, other.key)
            theirs = self._strength(other, place)
            shares_already = strength[0] and theirs[0] and theirs[1]
            if not shares and not shares_already and theirs >= strength:
                return f"{other.name} has at least as good a right"
        return None

    def _others(self, tenant):
        return [other for other in self.tenants.values() if other is not tenant and other.stays]

    def _strength(self, tenant, place):
        shown = self.address(place) in tenant.status
        return shown, place in tenant.claim.values(), bool(self.ruled_ports(tenant.name, place))

    def is_reserved(self, place, pool):
        if pool.get("mode", "alias") != "alias":
            return place in self.own.values()
        named = [row.get("subnet") or row.get("destination.network", "") for row in self.foreign.values()]
        used = [*self.own.values(), *self.gateways, *(entry for entry in named if entry[:1].isdigit())]
        return any(_covers(entry, place) for entry in used)

    def _may_go_idle(self, tenant, place):
        """Whether the pass might find nothing to forward there, which leaves only the claim."""
        family, address = family_of(place), self.address(place)
        lacking = {family, *tenant.families * tenant.needs_both} - set(map(family_of, self.nodes))
        if not tenant.admitted(family) or lacking or self.pool(place).get("source_ranges"):
            return True
        if place in (*self.own.values(), *self.gateways) and self.pool(place).get("mode", "alias") == "alias":
            return True
        ruled = self.ruled_ports(tenant.name, place)
        if not self.pool(place):
            return ruled.isdisjoint(tenant.node_ports)
        taken = {
            each.port for each in self.forwards if self.address(each.place) == address and each.service != tenant.name
        }
        for other in self._others(tenant):
            if address in (*other.status, *map(self.address, other.claim.values())):
                taken |= other.node_ports.keys() - (set() if other.status and not tenant.status else ruled)
        foreign = {row["destination.port"] for row in self.foreign.values() if "destination.port" in row}
        taken |= {port for port in tenant.node_ports.keys() - ruled if foreign & {"", port.partition("/")[0]}}
        return not any(self.lists(place, port) for port in tenant.node_ports.keys() - taken)


class Tenure:
    """What each Service holds, and which pool request that answered."""

    def __init__(self):
        self._places, self._answered = {}, {}  # both by UID and family

    def forget_request(self, uid):
        """The claim is the only record of it, so it goes when a tenant overwrites that."""
        self._answered |= {(uid, 4): None, (uid, 6): None}

    def check_nobody_moved_without_cause(self, before, now):
        for (name, tenant), family in product(now.tenants.items(), (4, 6)):
            if not now.watches(name):
                continue
            key, new = (tenant.uid, family), tenant.claim.get(family) if tenant.stays else None
            old, self._places[key] = self._places.get(key), new
            if old and old != new:
                assert before.why_it_may_move(name, old, new, self._answered.get(key)), (name, old, new)
            if new and now.pool(new).get("name") == tenant.pool:
                self._answered[key] = tenant.pool
            elif old != new or not tenant.pool:
                self._answered[key] = None


def check_only_ours_is_touched(before, now):
    assert now.foreign == before.foreign
    unwatched = [[each.row for each in m.forwards if not m.watches(each.service)] for m in (before, now)]
    assert unwatched[0] == unwatched[1]


def check_no_port_is_given_twice(now):
    users = {}
    for each in now.forwards:
        users.setdefault((now.address(each.place), each.port), []).append(each.service)
    for where, services in users.items():
        assert len(services) == 1 or not any(map(now.watches, services)), (where, services)


def check_no_source_is_let_in_unasked(world, now):
    for each in (each for each in now.forwards if now.watches(each.service)):
        family, named = family_of(each.place), each.row["source.network"]
        anyone = ["0.0.0.0/0" if family == 4 else "::/0"]
        for source in anyone if named == "any" else world.members(named):
            assert any(ip_network(source).subnet_of(asked) for asked in now.tenants[each.service].admitted(family))


def check_rules_open_only_what_is_asked(world, before, now):
    check_no_source_is_let_in_unasked(world, now)
    for each in now.forwards:
        if not now.watches(each.service):
            continue
        tenant, row, family = now.tenants[each.service], each.row, family_of(each.place)
        assert tenant.stays
        assert each.place == tenant.claim[family]
        assert row["local-port"] == tenant.node_ports[each.port]
        assert now.lists(each.place, each.port)
        assert (row["source.not"], row["destination.not"], row["nordr"]) == ("0", "0", "0")
        assert {family_of(backend) for backend in world.members(row["target"])} == {family}
        if "/" in each.place and not now.pool(each.place):
            assert each.port in before.ruled_ports(each.service, each.place)


def check_nobody_is_on_an_interface_that_it_did_not_ask_for(before, now):
    for name, tenant in now.tenants.items():
        rules = {
            each.place: each.row["interface"].split(",")[0]
            for each in now.forwards
            if each.service == name and now.watches(name)
        }
        if len(set(rules.values())) > 1 and not tenant.is_misspelt and "junk" not in tenant.asked:
            unasked = [place for place in rules if not now.is_asked_for(tenant, place)]
            named = {family_of(each) for each in tenant.asked if each}
            has_outlived_its_pool = tenant.pool and any(f"{place}@{tenant.pool}" in tenant.written for place in unasked)
            assert len(unasked) != 1 or family_of(unasked[0]) in named or has_outlived_its_pool, (name, rules)
        was = before.tenants[name]
        had = {*was.claim.values(), *was.status, *(each.place for each in before.forwards if each.service == name)}
        for place in (place for place in rules if place not in had and now.address(place) not in had):
            assert not tenant.is_misspelt, (name, place)
            assert place not in now.used, (name, place)
            assert now.is_asked_for(tenant, place) or _is_a_default(before, now, tenant, place), (name, place)


def _is_a_default(before, now, tenant, place):
    """It comes from a pool that assigns unasked, or from that of its other family or a partner; on their interface."""
    own = [each for each in tenant.claim.values() if each != place]
    asked = [each for each in tenant.asked if each and family_of(each) in tenant.families]
    partners = [
        each
        for other in (*before.tenants.values(), *now.tenants.values())
        if tenant.key and (other.namespace, other.key) == (tenant.namespace, tenant.key) and other.name != tenant.name
        for each in (*other.claim.values(), *other.status, *other.asked, other.pool)
        if each and each != "junk"
    ]
    asked = [next((name for name, own in now.own.items() if own == each and now.pool(name)), each) for each in asked]
    if asked and not any(now.pool(each) and now.interface(each) == now.interface(place) for each in asked):
        return any(now.is_asked_for(tenant, each) and not now.pool(each) for each in own)
    pool = now.pool(place)
    return not tenant.pool and (
        (pool.get("auto_assign", True) and pool.get("mode") != "interface")
        or any(now.pool(each) == pool for each in (*own, *asked))
        or bool(partners)
    )


def check_tenants_keep_to_their_pools(world, before, now):
    for each in (each for each in now.forwards if now.watches(each.service)):
        pool, tenant, named = now.pool(each.place), now.tenants[each.service], each.row["source.network"]
        if widest := [ip_network(entry) for entry in pool.get("source_ranges", ())]:
            assert named != "any"
            for source in map(ip_network, world.members(named)):
                assert any(source.version == limit.version and source.subnet_of(limit) for limit in widest)
        if each.place not in before.served.get(tenant.name, ()):
            owners = [key for key, address in pool.get("reservations", {}).items() if address == each.place]
            assert not owners or each.service in [key.removeprefix("default/") for key in owners], (each.row, owners)
        neighbours = [name for name, other in now.tenants.items() if other.namespace == tenant.namespace]
        has, had = ({p for n in neighbours for p in m.served.get(n, ()) if now.pool(p) == pool} for m in (now, before))
        if pool.get("max_per_namespace") and each.place not in had:
            serving = {f.place for f in now.forwards if f.service in neighbours} & has
            assert len(serving) <= pool["max_per_namespace"], (tenant.namespace, serving)


def check_statuses_tell_the_truth(world, now):
    live = {address for _, address in world.firewall.network.live()}
    assert live >= set(now.own.values())
    for name, tenant in now.tenants.items():
        if not now.watches(name):
            continue
        places = {each.place for each in now.forwards if each.service == name}
        shown = set() if tenant.has_anothers_status else set(tenant.status)
        stopped = {now.address(stop.place) for stop in now.stopped if stop.service == name}
        assert shown - stopped <= set(map(now.address, places)) <= shown
        assert tenant.status or not tenant.stays or world.warnings(name)[-1:] == world.events(name)[-1:] != []
        for place in places:
            assert place in live or now.pool(place).get("mode", "alias") != "alias" or not now.pool(place)


def _gives_way(before, was):
    """Only a status with a node's address does, as k3s leaves it, and only to a request for one of our own."""
    names_a_pool = any(pool.get("name") == was.pool for pool in before.settings["pools"])
    is_asking = names_a_pool or any(before.pool(each) for each in was.asked if each and each != "junk")
    return is_asking and not before.nodes.isdisjoint(was.status)


def check_only_what_may_be_is_taken_over(before, now, manifests_before, manifests):
    for name, was in before.tenants.items():
        is_pooled = all(map(before.pool, was.status))
        may_be = before.settings.get("default_class") and (is_pooled or _gives_way(before, was))
        if (
            was.is_classless
            and not was.is_marked
            and not may_be
            and not manifests_before[name]["metadata"]["finalizers"]
        ):
            is_published = "opnsense.org/publish" in manifests_before[name]["metadata"]["annotations"]
            for part in ("spec", "status") if is_published else manifests_before[name]:
                assert manifests[name][part] == manifests_before[name][part]
            assert not now.tenants[name].is_marked
            assert not now.watches(name) or now.places(name) <= before.places(name)


def check_a_takeover_costs_no_address(before, now):
    for name, was in before.tenants.items():
        is_given_up = was.is_marked and not now.settings.get("default_class")
        if was.has_anothers_status and name in now.tenants and not is_given_up:
            status = now.tenants[name].status
            assert set(was.status) <= set(status) if all(map(before.pool, was.status)) else status, name


def check_only_the_setting_gives_a_service_up(before, now):
    for name, tenant in now.tenants.items():
        if tenant.is_classless and before.tenants[name].is_marked and now.watches(name):
            assert tenant.is_marked == bool(now.settings.get("default_class")), name


def check_nobody_without_a_class_is_on_a_wan_unasked(before, now):
    for each in (each for each in now.forwards if each.row["interface"][:3] == "wan" and now.watches(each.service)):
        was = before.tenants[each.service]
        if was.is_classless and not (was.pool or any(was.asked)):
            had = (*was.claim.values(), *before.places(was.name))
            assert now.address(each.place) in was.status or each.place in had, each.row


def check_a_takeover_is_refused_only_for_a_cause_that_is_told(world):
    problems = world.summary.problems
    for each in (each for each in problems if each.reason == "NotTakenOver" and "other Warnings" in each.message):
        assert any(other.service == each.service and other != each for other in problems), each
