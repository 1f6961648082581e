"""Random histories of a changing site and of what Services ask at the edge, judged by packets.

HISTORIES and SEED choose others, as in test_random_histories.py. A failed one prints its steps.
"""

import os
from copy import deepcopy
from random import Random
from uuid import UUID

import pytest
from core import packet_oracle as oracle
from core import settings_edits as edits
from core.oracle import ADDRESSES, KEY, POOL
from core.packet_oracle import ABUSER, ALLOW, DENY, DNS_TARGET, HOST, Judge, hits

from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.simulator import HA_STATUS, SOURCE_NAT, admin, editing
from support.pf import PF_PRIVILEGES
from support.publishing import PORTS, PUBLISH
from support.sites import next_interval
from support.world import World

STEPS = 16
POOLS = [
    {"name": "lan", "addresses": ["192.0.2.240-192.0.2.245", "::100-::105"]},
    {"name": "fixed", "addresses": ["2001:db8:2::200-2001:db8:2::203"]},
    {"name": "vlan", "addresses": ["10.3.0.200-10.3.0.203"]},
    {"name": "out", "addresses": ["203.0.113.10-203.0.113.13", "2001:db8:1::10-2001:db8:1::13"], "publish": True},
    {"name": "second", "addresses": ["198.19.0.10-198.19.0.12"], "publish": True},
    {"name": "home", "mode": "interface", "interface": "wan", "ports": ["80", "443", "8000-9002"], "publish": True},
]
POOL_KEYS = {
    "source_ranges": [None, ["Germany"], ["Office", "198.18.1.0/26"], ["198.18.0.0/16", "2001:db8:de::/48"]],
    "deny_from": [None, ["Blocklist"], ["Office"]],
    "host_ports": [None, ["50000-50020/udp"], ["50000-50010/udp"]],
    "ports": [None, ["80/tcp", "8000-8001/tcp"], ["443", "8000", "8002", "9000-9001"]],
    "reachable_from": [None, ["wan"], ["opt1"], ["opt3", "wireguard"]],
    "mode": [None, "proxy_arp"],
    "interface": [None, None, "lan", "opt3", "wan"],
    "shared": [None, True],
    "namespaces": [None, None, ["team"]],
}
ANNOTATIONS = {
    POOL: ["lan", "out", "vlan", "home", "fixed", "out,second", "second,out", "lan,out", "home,out,vlan"],
    ADDRESSES: ["203.0.113.11", "203.0.113.11,203.0.113.12", "203.0.113.12,198.19.0.11", "192.0.2.241,203.0.113.11"],
    KEY: ["key"],
    ALLOW: ["Germany", "Office", "Germany, Office"],
    DENY: ["Blocklist", "Blocklist, Office"],
    HOST: ["50000-50010/udp", "50000-50020/udp"],
    PUBLISH: ["out", "home", "out,second", "home,second"],
    PORTS: ["443:80", "9000-9002:8000-8002", "8001:8000, 8000:8001", "80, 9000:443", "8000-8001"],
    DNS_TARGET: ["out", "home"],
}
SERVICE_PORTS = ([80], [80, 443], [8000, 8001, 8002], [8000, 8001], [8001, 8002, 8003], [8000, 8002], [443, "53/udp"])
RANGES = (None, None, ["198.18.1.0/24"], ["198.18.2.0/24", "192.0.2.0/24", "2001:db8:de::/48"])
LISTS = {"Germany": ["198.18.1.0/24", "2001:db8:de::/48"], "Office": ["198.18.2.0/24"], "Blocklist": [ABUSER]}
INTERFACES = {"opt2": ("WAN2", "198.19.0.2/24", "", ["198.19.0.1"]), "opt3": ("VLAN", "10.3.0.1/24")}
OPTIONAL = sorted({SOURCE_NAT, HA_STATUS, *PF_PRIVILEGES})
NAMES = "abcd"


class History:
    def __init__(self, random):
        self.random, self.world, self.earlier = random, World(), {}
        world = self.world
        self.admin, self.firewall, self.network = world.admin, world.firewall, world.firewall.network
        world.settings["pools"] = deepcopy(POOLS)
        for name, members in LISTS.items():
            self.admin.add_list(name, members)
        for name, interface in INTERFACES.items():
            self.admin.add_interface(name, *interface)
        self.admin.add_group("wireguard")
        self.admin.add_filter_rule("wireguard")
        self.admin.set_outbound_mode("hybrid")
        self.firewall.allow(*OPTIONAL[: self.pick(0, 99, 99)])
        for pool in world.settings["pools"]:
            pool |= {"host_ports": ["50000-50020/udp"]} if self.pick(True, True, False) else {}

    def pick(self, *values):
        return self.random.choice(values)

    def do(self, act, *arguments, **keywords):
        shown = [each for each in arguments if each is not self.world.settings]
        print("   ", act.__name__, *shown, keywords or "")
        act(*arguments, **keywords)

    def run(self):
        for name in NAMES:
            self.create(name)
        steps = [self.annotate] * 5 + [self.change_pool] * 4 + [self.change_an_alias, self.change_ports] * 2
        steps += [
            self.create,
            self.delete,
            self.change_ranges,
            self.move_pods,
            self.add_or_delete_a_pool,
            self.stop_or_start,
        ]
        steps += [self.change_an_interface, self.change_the_network] * 2 + [self.change_prefix, self.change_rights]
        self.run_a_pass()
        for _ in range(STEPS):
            if self.pick(*[False] * 7, True):
                self.narrow()
                continue
            for step in self.random.choices(steps, k=self.pick(1, 1, 2, 3)):
                step()
            self.run_a_pass(calls=self.pick(None, None, self.random.randint(8, 30)))

    def run_a_pass(self, calls=None):
        world = self.world
        next_interval(world)
        before, theirs = hits(self.firewall), self._theirs()
        if calls:
            with world.outage(after_calls=calls):
                world.attempt()
            print(f"a pass that gets {calls} calls:", world.addresses())
            Judge(world).check_what_is_open(before, hits(self.firewall), is_complete=False)
        loose = {uuid for uuid, vip in self.firewall.saved.vips.items() if not vip["vhid"]}
        self._pass()
        if self.firewall.peer and loose:  # Older virtual IPs join their group only after a sync.
            self._pass(only_to_join=True)
        print("a pass:", {name: Judge(world).places(name) for name in world.services})
        with world.nothing_written():
            assert self._pass().changes == ()
        judge, now = Judge(world), hits(self.firewall)
        assert theirs.items() <= self._theirs().items()
        judge.check_what_is_open(before, now)
        stops = [row for row in self.firewall.saved.rules.values() if row["disabled"] == "1"]
        assert not [probe for row in stops for probe, hit in now.items() if oracle.is_stopped_by(row, probe, hit)]
        troubled = {each.service.removeprefix("default/") for each in world.summary.problems}
        for name in world.services:
            judge.check_nobody_moved(name, self.earlier.get(name, world.services[name]))
            judge.check_the_dns_target(name)
            if name not in troubled and not stops:
                judge.check_it_is_served(name, now)
        self.earlier = deepcopy(world.services)
        return before, now

    def _pass(self, only_to_join=False):
        """A pool that is out of use fails the pass, which still serves the rest."""
        plan, written = self.world.attempt()
        failure = self.world.summary.failure
        assert not written.refused
        assert not failure or "out of use" in failure.message, failure
        assert not only_to_join or {change.target.kind for change in plan.changes} <= {"vip"}
        return plan

    def _theirs(self):
        saved = self.firewall.saved
        rows = (saved.vips | saved.aliases | saved.rules).items()
        return {
            uuid: dict(row)
            for uuid, row in rows
            if row.get("disabled") == "1"
            or not (row.get("descr") or row.get("description", "")).startswith("opnsense-lb:")
        }

    def _a_service(self):
        return self.random.sample(sorted(self.world.services), min(1, len(self.world.services)))

    def create(self, name=None):
        if (name := name or self.pick(*NAMES)) in self.world.services:
            return
        wishes = {key: self.pick(*values) for key, values in ANNOTATIONS.items() if self.random.random() < 0.3}
        wishes.pop(self.pick(ADDRESSES, ADDRESSES, POOL), None)
        stack = self.pick({}, {}, {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"})
        stack = {"ipFamilies": ["IPv6"]} if wishes.get(POOL) == "fixed" else stack
        print("    create", name, wishes, stack)
        self.world.create(service(name, annotations=wishes, **stack))
        self.change_ports(name)
        self.move_pods(name)

    def delete(self):
        for name in self._a_service():
            self.do(self.world.delete, name, force=True)
            self.earlier.pop(name, None)

    def annotate(self):
        key = self.pick(*ANNOTATIONS)
        for name in self._a_service():
            self.do(self.world.edit, name, annotations={key: self.pick(*ANNOTATIONS[key], None)})

    def change_ports(self, name=None):
        """Consecutive ports get consecutive node ports, so that they can be one rule."""
        for each in [name] if name else self._a_service():
            self.do(self.world.set_ports, each, *self.pick(*SERVICE_PORTS))
            for port in self.world.services[each]["spec"]["ports"]:
                if port["port"] >= 8000:
                    port["nodePort"] = port["port"] + 24000 + 10 * NAMES.index(each)

    def change_ranges(self):
        for name in self._a_service():
            self.do(self.world.edit, name, loadBalancerSourceRanges=self.pick(*RANGES))

    def move_pods(self, name=None):
        for each in [name] if name else self._a_service():
            nodes, is_ready = self.pick(["node-1"], ["node-2", "node-3"]), self.pick(True, True, True, False)
            print("    pods", each, nodes, is_ready)
            self.world.create(*(endpoint_slice(each, *nodes, ready=is_ready, family=f) for f in ("IPv4", "IPv6")))

    def change_pool(self):
        pool, key = self.pick(*self.world.settings["pools"]), self.pick(*POOL_KEYS)
        if key != "mode" or pool["name"] in ("vlan", "second"):  # Proxy ARP is for IPv4 alone.
            self.do(edits.set_pool_key, self.world.settings, pool["name"], key, self.pick(*POOL_KEYS[key]))

    def add_or_delete_a_pool(self):
        pool, settings = self.pick(*POOLS), self.world.settings
        if any(other["name"] == pool["name"] for other in settings["pools"]):
            self.do(edits.delete_pool, settings, pool["name"])
        else:
            self.do(edits.add_pool, settings, pool, POOLS.index(pool))

    def narrow(self):
        """A port that it frees may go to a Service that was waiting, so only who was served there is compared."""
        pool, key = self.pick(*self.world.settings["pools"]), self.pick("source_ranges", "deny_from", "ports")
        if key in pool:
            key, value = self.pick("host_ports", "deny_from"), None
            value = sorted({*pool.get(key, ()), "Blocklist"}) if key == "deny_from" else None
        else:
            value = self.pick(*POOL_KEYS[key][1:])
        self.do(edits.set_pool_key, self.world.settings, pool["name"], key, value)
        before, now = self.run_a_pass()
        served = {(hit.service, probe.address, probe.port) for probe, hit in before.items()}
        for probe, hit in now.items():
            if (hit.service, probe.address, probe.port) in served:
                assert probe in before, probe
                assert before[probe].passed >= hit.passed, probe

    def change_an_alias(self):
        name, how = self.pick(*LISTS), self.pick("rename", "disable", "empty", "mend", "mend")
        if any(row["name"] == f"{name}2" for row in self.firewall.saved.aliases.values()):
            self.do(self.admin.rename_alias, f"{name}2", name)
        elif how == "rename":
            self.do(self.admin.rename_alias, name, f"{name}2")
        else:
            self.do(self.admin.add_list, name, LISTS[name] * (how != "empty"), enabled=how != "disable")

    def stop_or_start(self):
        rules = [
            (uuid, row)
            for uuid, row in self.firewall.saved.rules.items()
            if row["nordr"] != "1" and "#sink" not in row["descr"]
        ]
        stopped = [(uuid, row) for uuid, row in rules if row["disabled"] == "1"]
        for uuid, row in stopped or self.random.sample(rules, min(1, len(rules))):
            print(
                "   ", "start" if stopped else "stop", row["descr"], row["destination.network"], row["destination.port"]
            )
            self.admin.edit(uuid, {"disabled": not stopped})

    def change_an_interface(self):
        name, how = self.pick(*INTERFACES), self.pick("remove", "link", "link", "turn")
        if name not in self.network.interfaces:
            self.do(self.admin.add_interface, name, *INTERFACES[name])
            self.firewall.apply_vips()
        elif how == "remove":
            self.do(self.admin.unassign_interface, name)
        elif how == "link":
            name = self.pick(name, "wan")
            self.do(self.admin.set_link, name, self.network.interfaces[name].status != "up")
        else:
            gateways = [] if self.network.interfaces["opt1"].gateways else ["198.51.100.2"]
            self.do(self.admin.add_interface, "opt1", "DMZ", "198.51.100.1/24", gateways=gateways)

    def change_the_network(self):
        how = self.pick("group", "route", "filter", "lease", "pair", "mode")
        if how == "group" and self.network.groups.pop(name := self.pick("wireguard", "openvpn"), None) is not None:
            print("    remove", name)
        elif how == "group":
            self.do(self.admin.add_group, name)
        elif how == "route":
            self.do(
                self.admin.add_route,
                *self.pick(("10.244.0.0/16", "192.0.2.11"), ("10.7.0.0/24", "198.51.100.7", "opt1")),
            )
        elif how == "filter":
            self.do(self.admin.add_filter_rule, self.pick("opt1", "opt3"))
        elif how == "lease":
            self.do(self.network.set_address, "wan", self.pick("203.0.113.2/24", "203.0.113.77/24"))
        elif how == "pair" and not self.firewall.peer:
            self.do(self.admin.add_vip, "203.0.113.5/24", mode="carp")
            self.do(self.admin.add_backup)
            for interface in self.firewall.peer.network.interfaces.values():
                interface.status = "up"  # Its links are its own.
        else:
            self.do(self.admin.set_outbound_mode, self.pick("hybrid", "automatic", "advanced"))

    def change_prefix(self):
        prefix = self.pick("2001:db8:2::", "2001:db8:7::", "2001:db8:8::", "")
        own = self.network.interfaces["lan"]
        keeps_old = bool(own.addr6 and prefix) and not own.addr6.startswith(prefix) and self.pick(True, False, False)
        own.old_addr6 = []
        self.do(self.admin.change_prefix, "lan", prefix and f"{prefix}1/64", keeps_old)
        for n in (1, 2, 3) if prefix else ():
            self.world.create(node(f"node-{n}", f"192.0.2.1{n}", f"{prefix}1{n}"))

    def change_rights(self):
        self.do(self.firewall.grant, "key", [each for each in OPTIONAL if self.pick(True, True, False)])
        self.do(edits.set_key, self.world.settings, self.pick("hairpin", "live_tables"), self.pick(None, None, False))


COUNT = int(os.environ.get("HISTORIES", 16)) * 3 // 8
FIRST = COUNT * int(os.environ.get("SEED", 0))


@pytest.mark.parametrize("seed", range(FIRST, FIRST + COUNT))
def test_only_what_is_asked_and_allowed_gets_through_on_a_changing_site(monkeypatch, seed):
    uuids = Random(seed)
    for module in (admin, editing):
        monkeypatch.setattr(module, "uuid4", lambda: UUID(int=uuids.getrandbits(128)))
    History(Random(seed)).run()
