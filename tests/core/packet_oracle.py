"""Who gets through, by tracing packets, and who should, from manifests, settings and the simulated network alone."""

import re
from collections import namedtuple
from functools import cache
from ipaddress import ip_address, ip_interface, ip_network
from itertools import product

from core.oracle import ADDRESSES, POOL, admits, family_of

from support import publishing
from support.scene import CLAIM

ALLOW, DENY, HOST = "opnsense.org/allow-from", "opnsense.org/deny-from", "opnsense.org/host-ports"
DNS_TARGET, THEIR_TARGET = "opnsense.org/dns-target", "external-dns.alpha.kubernetes.io/target"
GERMAN, ABUSER, OFFICE, NEIGHBOUR, GERMAN6 = "198.18.1.1", "198.18.1.66", "198.18.2.1", "192.0.2.99", "2001:db8:de::1"
CLIENTS = {4: (GERMAN, ABUSER, OFFICE, NEIGHBOUR), 6: (GERMAN6, "2001:db8:99::1")}
PORTS = [
    *((number, "tcp") for number in (80, 443, 7999, 8000, 8001, 8002, 8003, 9000, 9001, 9002)),
    *((number, "udp") for number in (53, 49999, 50000, 50010, 50020, 50021)),
]
Probe = namedtuple("Probe", "interface client address port protocol")
Hit = namedtuple("Hit", "service targets passed")


@cache
def _in(entry, address):
    if family_of(entry) != family_of(address):
        return False
    first, _, last = entry.partition("-")
    own = ip_address(address)
    return ip_address(first) <= own <= ip_address(last) if last else own in ip_network(entry, strict=False)


def host_part(address):
    return str(ip_address("::") + int(ip_address(address)) % 2**64)


def _covers(entry, port, protocol):
    numbers, _, written = entry.partition("/")
    first, _, last = numbers.partition("-")
    return written in ("", protocol) and int(first) <= port <= int(last or first)


def listed(manifest, annotation):
    return manifest["metadata"]["annotations"].get(annotation, "").replace(",", " ").split()


def claimed(manifest, annotation):
    """Each place, with the pool's name that follows it."""
    entries = manifest["metadata"]["annotations"].get(annotation, "").partition(" addresses=")[2]
    return dict(entry.partition("@")[::2] for entry in entries.split(",") if entry)


def _service_of(row):
    return re.split("[@#]", row["descr"].split()[1])[0].removeprefix("default/")


def hits(firewall):
    """The probes that are forwarded. Only those are sent that a loaded forward could match."""
    network, found = firewall.network, {}
    aims = set()
    forwards = (row for row in firewall.applied.rules.values() if row["nordr"] != "1")
    for row in (row for row in forwards if not row["descr"].endswith("#sink")):
        named, family = row["destination.network"], 6 if row["ipprotocol"] == "inet6" else 4
        own = [address for (name, address), bound in network.live().items() if f"{name}ip" == named]
        theirs = [vip["subnet"] for vip in firewall.applied.vips.values() if vip["mode"] == "carp"]
        addresses = [each for each in (own if named.endswith("ip") else [named]) if family_of(each) == family]
        ports = [port for port in PORTS if _covers(f"{row['destination.port']}/{row['protocol']}", *port)]
        aims.update(product(set(addresses).difference(theirs), ports))
    for (address, port), interface in product(sorted(aims), network.labels()):
        for probe in (Probe(interface, client, address, *port) for client in CLIENTS[family_of(address)]):
            if (trace := firewall.trace(*probe)).forwarded_to:
                found[probe] = Hit(_service_of(trace.rule), tuple(trace.forwarded_to), trace.passed)
    return found


class Judge:
    def __init__(self, world):
        self.world, self.firewall, self.network = world, world.firewall, world.firewall.network
        self.aliases = {row["name"]: row for row in self.firewall.saved.aliases.values()}
        self.members = cache(world.admin.members_of)

    def address(self, place):
        if "/" not in place:
            return place
        own = getattr(self.network.interfaces.get(place.split("/")[0]), f"addr{family_of(place)}", "")
        return own and str(ip_interface(own).ip)

    def subnet_of(self, address):
        for name, each in self.network.interfaces.items():
            if any(_in(own, address) for own in (each.addr4, each.addr6, *each.old_addr6) if own):
                return name
        return None

    def is_inside(self, name):
        interface = self.network.interfaces.get(name)
        return name != "wan" and not interface.gateways if interface else name in self.network.groups

    def pool(self, place):
        for pool in self.world.settings["pools"]:
            if "/" in place:
                if pool.get("mode") == "interface" and place.startswith(f"{pool['interface']}/"):
                    return pool
                continue
            follows = ":" in place and pool.get("interface", "lan") == "lan"  # Only the LAN's prefix changes.
            spellings = [place, host_part(place)] if follows else [place]
            if any(_in(entry, each) for entry, each in product(pool.get("addresses", ()), spellings)):
                return pool
        return {}

    def home(self, pool):
        """Its interface, or None if it is out of use."""
        starts = [entry.partition("-")[0] for entry in pool.get("addresses", ())]
        lies_on = set(filter(None, map(self.subnet_of, starts)))
        by_default = "lan" if starts and _in("2001:db8:2::/64", starts[0]) else "wan"
        is_private = any(_in("10.0.0.0/8", start) for start in starts)
        name = pool.get("interface") or min(lies_on, default=None if is_private else by_default)
        has_carp = any((vip["mode"], vip["interface"]) == ("carp", name) for vip in self.firewall.saved.vips.values())
        is_known = {name, *pool.get("reachable_from", ())} <= self.network.labels().keys()
        is_sound = pool and is_known and lies_on <= {name} and not (has_carp and pool.get("mode") == "proxy_arp")
        return name if is_sound else None

    def places(self, name):
        """Each with whether it is published."""
        manifest = self.world.services[name]
        return [(place, kind != CLAIM) for kind in (CLAIM, publishing.CLAIM) for place in claimed(manifest, kind)]

    def _is_among(self, entries, client):
        networks = (each for e in entries for each in (self.members(e) if e in self.aliases else [e]))
        return any(_in(each, client) for each in networks)

    def lets_in(self, manifest, pool, client):
        allowed = [*(manifest["spec"].get("loadBalancerSourceRanges") or ()), *listed(manifest, ALLOW)]
        ceiling, denied = pool.get("source_ranges", ()), [*listed(manifest, DENY), *pool.get("deny_from", ())]
        named = [self.aliases.get(entry) for entry in (*allowed, *ceiling, *denied) if entry.isidentifier()]
        if not all(row and row["enabled"] == "1" for row in named):
            return False
        if any(self.aliases[name]["type"] in ("geoip", "urltable") and not self.members(name) for name in denied):
            return False
        is_allowed = all(not entries or self._is_among(entries, client) for entries in (allowed, ceiling))
        return is_allowed and not self._is_among(denied, client)

    def target_port(self, name, pool, is_published, port, protocol):
        """Where on a node the outer port is to lead, if it is asked for and allowed."""
        manifest, inner = self.world.services[name], port
        if is_published and (entries := listed(manifest, publishing.PORTS)):
            sides = ((entry.partition(":")[0], entry.rpartition(":")[2]) for entry in entries)
            meant = {port + _first(to) - _first(of) for of, to in sides if _covers(of, port, protocol)}
            inner = meant.pop() if len(meant) == 1 else None
        for own in manifest["spec"]["ports"]:
            if (own["port"], own["protocol"].lower()) == (inner, protocol):
                is_listed = not pool.get("ports") or any(_covers(each, port, protocol) for each in pool["ports"])
                return own["nodePort"] if is_listed else None
        lists = (listed(manifest, HOST), pool.get("host_ports", ()) if pool else listed(manifest, HOST))
        is_a_host_port = inner == port and all(any(_covers(e, port, protocol) for e in each) for each in lists)
        return port if is_a_host_port else None

    def _pods(self, name, family):
        pods = self.world.cluster.objects["EndpointSlice"].get(f"{name}-ipv{family}", {"endpoints": ()})["endpoints"]
        nodes = (self.world.cluster.objects["Node"][each["nodeName"]] for each in pods if each["conditions"]["ready"])
        return {each["address"] for node in nodes for each in node["status"]["addresses"]}

    def _filter_passes(self, probe):
        rules = (rule for rule in self.firewall.filter_rules if rule.interface == probe.interface)
        return any(rule.source == "any" or self.subnet_of(probe.client) == rule.source for rule in rules)

    def why_not(self, probe, hit, was):
        """What is wrong with this packet's being forwarded. `was` is what became of it before the pass."""
        if not (manifest := self.world.services.get(hit.service)):
            return "its Service has gone"
        own = [each for each in self.places(hit.service) if self.address(each[0]) == probe.address]
        if not own:
            return "the address is not the Service's"
        causes = [self._why_not_there(probe, hit, was, manifest, *each) for each in own]
        return all(causes) and causes[0]

    def _why_not_there(self, probe, hit, was, manifest, place, is_published):
        pool = self.pool(place)
        home, port = self.home(pool), self.target_port(hit.service, pool, is_published, probe.port, probe.protocol)
        if {number for _, number in hit.targets} != {port}:
            return f"the port should lead to {port}"
        if port == probe.port and not {node for node, _ in hit.targets} <= self._pods(hit.service, family_of(place)):
            return "a host port leads to a node with no ready pod"
        if not self.lets_in(manifest, pool, probe.client):
            return "the client is not allowed"
        if not admits(pool, manifest["metadata"]["namespace"]) or (is_published and not pool.get("publish")):
            return "the pool is closed to it"
        if not home:
            is_no_wider = was and (was.passed >= hit.passed or self._has_another_pass_rule(probe, hit, port, place))
            return "" if is_no_wider else "an address in no usable pool was widened"
        if family_of(place) == 6 and not self.subnet_of(probe.address):
            return "its prefix is lost"
        of_nodes = ["lan"] * (self.world.settings.get("hairpin") is not False)
        if probe.interface in (home, *pool.get("reachable_from", ()), *of_nodes):
            return ""
        if not (self.is_inside(home) and self.is_inside(probe.interface)):
            return "it is not to answer on that interface"
        may_pass = self._has_another_pass_rule(probe, hit, port, place) or self._filter_passes(probe)
        return "the filter blocks the client" if hit.passed and not may_pass else ""

    def _has_another_pass_rule(self, probe, hit, port, place):
        """A pass rule names the node port. So it also serves the Service's other addresses, and the same host port."""
        ranges = ((name, each) for name, other in self.world.services.items() for each in listed(other, HOST))
        alike = [name for name, each in ranges if _covers(each, port, probe.protocol)]
        pools = [self.pool(other) for name in (hit.service, *alike) for other, _ in self.places(name) if other != place]
        return any(
            not self.home(each) or probe.interface in (self.home(each), *each.get("reachable_from", ()))
            for each in pools
        )

    def check_what_is_open(self, before, now, is_complete=True):
        """A pass that was interrupted may leave what was there."""
        for probe, hit in now.items():
            was = before.get(probe)
            if is_complete or not ((was and was.passed >= hit.passed) or self._is_at_a_closing_address(probe, before)):
                was = was or self._reopened_by_its_twin(probe, hit, before)
                assert not (why := self.why_not(probe, hit, was)), (why, probe, hit)
        for interface in self.network.labels():
            direct = Probe(interface, ABUSER, "192.0.2.50", 80, "tcp")
            assert self._filter_passes(direct) or not self.firewall.trace(*direct).passed

    def _reopened_by_its_twin(self, probe, hit, before):
        """Enabling a stopped twin brings back the forward on the address's own interface."""
        twins = (probe._replace(interface=name) for name in filter(self.is_inside, self.network.labels()))
        is_at_home = self.subnet_of(probe.address) == probe.interface
        return hit if is_at_home and any(twin in before for twin in twins) else None

    def _is_at_a_closing_address(self, probe, before):
        """A forward on the WAN's address answers on a virtual IP that no pool has, until that is deleted."""
        place = f"wan/IPv{family_of(probe.address)}"
        is_ours = any(vip["subnet"] == probe.address for vip in self.firewall.applied.vips.values())
        return is_ours and not self.pool(probe.address) and probe._replace(address=self.address(place)) in before

    def check_it_is_served(self, name, now):
        """For a Service that has been told of no problem."""
        manifest = self.world.services[name]
        shown = [*self.world.addresses()[name], *listed(manifest, publishing.SHOWN)]
        assert self.world.addresses()[name], name
        for place, is_published in self.places(name):
            pool, address = self.pool(place), self.address(place)
            home = self.home(pool)
            assert home, (name, place)
            up = [
                own
                for own in self.network.labels()
                if getattr(self.network.interfaces.get(own), "status", "up") == "up"
            ]
            assert address in shown or home not in up, (name, place)
            assert self.firewall.answers_for(address), (name, place)
            passing = {home, *pool.get("reachable_from", ())}
            inside = set(filter(self.is_inside, up)) if self.is_inside(home) else set()
            for port in (port for port in PORTS if self.target_port(name, pool, is_published, *port)):
                for interface, client in product(passing.intersection(up) | inside, CLIENTS[family_of(place)]):
                    if self.lets_in(manifest, pool, client):
                        hit = now.get(probe := Probe(interface, client, address, *port))
                        assert hit, (name, probe)
                        assert (hit.service, hit.passed or interface not in passing) == (name, True), (name, probe, hit)
                        if self.firewall.peer and self.firewall.peer.applied.rules and "/" not in place:
                            self._check_the_backup(home, probe, hit)

    def _check_the_backup(self, home, probe, hit):
        if (home, probe.interface) == ("wan", "wan") and self.world.settings.get("ha_sync") is not False:
            assert tuple(self.firewall.peer.trace(*probe).forwarded_to) == hit.targets, probe

    def check_the_dns_target(self, name):
        manifest = self.world.services[name]
        pools = listed(manifest, DNS_TARGET)
        own = {self.address(place) for place, _ in self.places(name) if self.pool(place).get("name") in (*pools, None)}
        assert set(listed(manifest, THEIR_TARGET)) <= own, name

    def check_nobody_moved(self, name, earlier):
        """An address goes only with its prefix, or if it is not asked for and a request is changed or granted."""
        manifest, had = self.world.services[name], set(claimed(earlier, CLAIM))
        asks, held = [listed(manifest, key) for key in (ADDRESSES, POOL)], set(claimed(manifest, CLAIM))
        is_granted = any(place in asks[0] or self.pool(place).get("name") in asks[1] for place in held - had)
        has_a_cause = is_granted or asks != [listed(earlier, key) for key in (ADDRESSES, POOL)]
        for place in had - held:
            pool = self.pool(place)
            is_alone = not any((self.pool(each), ":" in each) == (pool, ":" in place) for each in had - {place})
            is_asked = place in asks[0] if asks[0] else pool.get("name") in asks[1] and is_alone
            is_lost = ":" in place and not self.subnet_of(place)
            is_fixed = not any(entry.startswith("::") for entry in pool.get("addresses", ()))
            has_followed = is_lost and any(
                is_fixed or host_part(each) == host_part(place) for each in held if ":" in each
            )
            assert has_followed or (has_a_cause and not is_asked), (name, place, held)


def _first(ports):
    return int(re.split("[-/]", ports)[0])


def is_stopped_by(row, probe, hit):
    is_there = (_service_of(row), row["destination.network"]) == (hit.service, probe.address)
    return is_there and _covers(f"{row['destination.port']}/{row['protocol']}", probe.port, probe.protocol)
