"""Random histories of a cluster and its firewall, with the promises checked after every pass.

`make histories` runs more of them. For a longer search still: make histories HISTORIES=5000 SEED=1
To cut a failed history down to its shortest form, which takes minutes, add SHRINK=1.
"""

import os
from functools import partial
from random import Random
from uuid import UUID

import pytest
from core import node_oracle, oracle
from core.oracle import ADDRESSES, KEY, MISSPELT, MISSPELT_RANGES, POOL, STRANGER, Moment
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace, to_plain
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense import read as reader
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.plan import plan_pass
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.types import Snapshot
from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.simulator import admin, editing
from support.scene import CLAIM
from support.world import ID, World

# So few of everything that Services keep running into each other.
BLOCKS = ["203.0.113.1-203.0.113.3", "203.0.113.10-203.0.113.11", "203.0.113.12", "2001:db8:1::10", "2001:db8:9::/64"]
BLOCKS += ["10.9.0.1-10.9.0.2"]
INSIDE = {"name": "inside", "interface": "lan"}
SOME = ["203.0.113.10", "203.0.113.11", "203.0.113.12", "203.0.113.3", "203.0.113.2", "203.0.113.1", "2001:db8:1::10"]
chance = Random()


def pick(*values):
    return st.sampled_from(values)


def rarely(*values):
    return pick(*[None] * 2 * len(values), *values)


names = pick("a", "b", "c", "d", "team/a", "team/b")
addresses = pick(*SOME)
pool_names = pick("one", "two", "three")
indexes = st.integers(0, 11)
ports = pick([80], [443], [80, 443], ["53/udp"], [443, "53/udp", "9/sctp"], ["9/sctp"])
requests = st.fixed_dictionaries(
    {
        POOL: rarely("one", "two", "three", "home", "inside"),
        ADDRESSES: rarely(*SOME, "192.0.2.240", "10.9.0.1", "203.0.113.12,2001:db8:1::10", "junk"),
        KEY: rarely("key", "key", "other"),
        MISSPELT: pick(*[None] * 9, "192.0.2.240"),
    }
)
stacks = pick(
    {"ipFamilies": ["IPv4"], "ipFamilyPolicy": "SingleStack"},
    {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"},
    {"ipFamilies": ["IPv6", "IPv4"], "ipFamilyPolicy": "RequireDualStack"},
)
specs = stacks | pick(
    *({"loadBalancerSourceRanges": each} for each in (None, ["10.0.0.0/8"], ["10.1.2.3/16", "fd00::/8"], ["junk"])),
    *({"externalTrafficPolicy": each} for each in ("Local", "Cluster")),
    {"sessionAffinity": "ClientIP"},
    {"allocateLoadBalancerNodePorts": False},
    {"type": "NodePort"},
    {"type": "LoadBalancer", "loadBalancerClass": "opnsense.org/opnsense-lb"},
)
pool_options = pick(
    *({"mode": each} for each in ("alias", "existing")),
    *({"interface": each} for each in ("wan", "DMZ")),
    *({flag: each} for flag in ("shared", "auto_assign") for each in (True, False)),
    *({"namespaces": each} for each in ([], ["team"], ["default"])),
    *({"ports": each} for each in ([], ["80/tcp", "53/udp"])),
    *({"namespaces": [each]} for each in ("t*", "*")),
    *({"max_per_namespace": each} for each in (None, 1, 2)),
    *({"source_ranges": each} for each in ([], ["10.1.0.0/20", "fd00::/16"], ["172.16.0.0/12"])),
)
drifts = pick(
    *(("rules", {"destination.network": each}) for each in (*SOME[:3], "wanip", "any")),
    *(("rules", {flag: "1"}) for flag in ("disabled", "source.not", "destination.not")),
    *(("rules", each) for each in ({"destination.port": "443"}, {"source.network": "any"}, {"interface": "lan"})),
    *(("aliases", each) for each in ({"content": "10.9.9.9"}, {"content": ""}, {"enabled": "0"})),
    *(("vips", each) for each in ({"interface": "lan"}, {"nobind": "0"}, {"subnet_bits": "24"})),
    *((table, None) for table in ("rules", "vips")),
    ("rules", {"descr": "now mine"}),
    ("aliases", {"description": "now mine"}),
    ("vips", {"descr": "now mine"}),
)


def in_effect(configuration):
    """A new mark on a host override is no reason to restart Unbound."""
    overrides = {uuid: row | {"description": ""} for uuid, row in configuration.host_overrides.items()}
    return replace(configuration, host_overrides=overrides)


class Histories(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        chance.seed(0)
        self.world = World()
        self.pools = {"one": {}, "two": {}, "three": {}}
        self.blocks = dict(zip(BLOCKS, ("two", "one", "one", "one", "three", "three"), strict=True))
        self.home, self.reservations = None, {}
        self.inside = {"addresses": ["192.0.2.240-192.0.2.241"], "auto_assign": False}
        self.backups = [self.world.firewall.saved.copy()]
        self.coming = []  # what becomes of the next passes: None for one that does not run, else the calls it gets
        self.tenure, self.is_settled = oracle.Tenure(), False
        self.nodes = node_oracle.Nodes(self.world)

    @initialize(first=st.lists(st.tuples(names, ports, requests, stacks), min_size=3, max_size=6), options=pool_options)
    def open_for_business(self, first, options):
        self.pools["one"] |= options
        for each in first:
            self.create(*each)

    @rule(name=names, ports=ports, wishes=requests, spec=stacks)
    def create(self, name, ports, wishes, spec):
        namespace, _, short = name.rpartition("/")
        self.world.create(service(short, *ports, namespace=namespace or "default", **spec))
        self.world.edit(name, annotations=wishes)

    @rule(index=indexes, ports=ports)
    def change_ports(self, index, ports):
        for name in self._one_of(self._ours(), index):
            self.world.set_ports(name, *ports)

    @rule(index=indexes, wishes=requests, which=pick(POOL, ADDRESSES, KEY, MISSPELT))
    def change_request(self, index, wishes, which):
        for name in self._one_of(self._ours(), index):
            self.world.edit(name, annotations={which: wishes[which]})

    @rule(index=indexes, spec=specs)
    def change_spec(self, index, spec):
        for name in self._one_of(self._ours(), index):
            self.world.edit(name, **spec)

    @rule(index=indexes, force=st.booleans())
    def delete(self, index, force):
        for name in self._one_of(self._ours(), index):
            self.world.delete(name, force=force)

    @rule(index=indexes, place=addresses | pick("wan/IPv4", "lan/IPv4"), copy_of=st.none() | names)
    def forge_or_copy_claim(self, index, place, copy_of):
        for name in self._one_of(self._ours(), index):
            self.world.forge_claim(name, place)
            if original := self.world.services.get(copy_of):
                self.world.edit(name, annotations={CLAIM: original["metadata"]["annotations"].get(CLAIM)})
            self.tenure.forget_request(self.world.services[name]["metadata"]["uid"])

    @rule(block=pick(*BLOCKS), pool=st.none() | pool_names)
    def grow_or_shrink_pool(self, block, pool):
        self.blocks[block] = pool

    @rule(old=pool_names, new=pool_names)
    def rename_pools(self, old, new):
        self.pools[old], self.pools[new] = self.pools[new], self.pools[old]
        self.blocks = {block: {old: new, new: old}.get(pool, pool) for block, pool in self.blocks.items()}

    @rule(pool=pool_names, options=pool_options)
    def change_pool(self, pool, options):
        self.pools[pool] |= options

    @rule(ports=pick(["80/tcp", "443/tcp"], ["80/tcp", "53/udp"], None))
    def change_interface_pool(self, ports):
        self.home = ports

    @rule(
        change=pick(
            *(
                {flag: each}
                for flag in ("renumber", "keep_address_in_outage", "ready_condition")
                for each in (True, False)
            ),
            *({"namespaces": each} for each in ([], ["default"], [], ["team"])),
            {"name": "renamed"},
        )
    )
    def change_settings(self, change):
        self.world.settings |= change

    @rule(which=pick([1], [2], [1, 2, 3]), state=pick("ready", "not ready", "IPv4 only", "gone"))
    def change_nodes(self, which, state):
        for n in which:
            both = [f"192.0.2.1{n}", f"2001:db8:2::1{n}"]
            self.world.create(node(f"node-{n}", *both[: 1 if state == "IPv4 only" else 2], ready=state != "not ready"))
            if state == "gone":
                del self.world.cluster.objects["Node"][f"node-{n}"]

    @rule(verdicts=st.dictionaries(pick("node-1", "node-2", "node-3"), pick("dead", "draining")))
    def judge_nodes(self, verdicts):
        self.world.settings["pools"] = self._pools()
        self.world.judge(verdicts)
        self.nodes.note_verdicts(verdicts)

    @rule(name=pick("node-1", "node-2"), flips=pick(2, 3, 4))
    def flap(self, name, flips):
        for flip in range(flips if name in self.world.cluster.objects["Node"] else 0):
            self.world.set_ready(name, bool(flip % 2))
            self.run_a_pass()

    @rule(seconds=pick(31, 61, 301))
    def let_time_pass(self, seconds):
        self.world.clock.sleep(seconds)

    @rule(name=pick("a", "b"), nodes=pick([], ["node-1"], ["node-2", "node-3"]), terminating=st.booleans())
    def move_pods(self, name, nodes, terminating):
        self.world.create(endpoint_slice(name, *nodes, ready=not terminating, serving=True, terminating=terminating))

    @rule(address=pick("203.0.113.2/24", "203.0.113.77/24", "203.0.113.11/24"))
    def renew_dhcp_lease(self, address):
        self.world.firewall.network.set_address("wan", address)

    @rule(index=indexes, drift=drifts)
    def edit_by_hand(self, index, drift):
        table, fields = getattr(self.world.firewall.saved, drift[0]), drift[1]
        for uuid in self._one_of(table, index):
            if table[uuid].get("subnet") not in Moment(self.world).own.values():
                self.world.admin.edit(uuid, fields) if fields else self.world.admin.delete(uuid)

    @rule(
        destination=addresses | pick("wanip", "any", "203.0.113.8/30"),
        port=pick(80, 443, 22, ""),
        fields=pick({"sequence": 100}, {}, {"disabled": True}, {"interface": "lan"}, {"protocol": "tcp/udp"}),
    )
    def add_foreign_rule(self, destination, port, fields):
        self.world.admin.add_rule(destination=destination, port=port, descr=f"not opnsense-lb:k8s:{ID}", **fields)

    @rule(address=pick(*SOME[:4], SOME[-1]), mode=pick("ipalias", "carp"))
    def add_foreign_vip(self, address, mode):
        if address not in (*self.world.vips(), *Moment(self.world).own.values()):
            self.world.admin.add_vip(address, mode=mode, descr=f"opnsense-lb:k8s:{ID} of mine")

    @rule(index=indexes)
    def remove_foreign_rule(self, index):
        for uuid in self._one_of([uuid for uuid, row in Moment(self.world).foreign.items() if "nordr" in row], index):
            self.world.admin.delete(uuid)

    @rule(index=indexes)
    def restore_backup(self, index):
        self.world.firewall.restore(self.backups[index % len(self.backups)])

    @rule(coming=st.lists(st.none() | pick(0, 5, 6, 7, 8, 9, 11, 13, 15), min_size=1, max_size=3))
    def miss_or_interrupt_passes(self, coming):
        self.coming = coming

    @rule(name=names, address=st.none() | addresses)
    def reserve(self, name, address):
        self.reservations[name] = address

    @rule(more=pick([], ["2001:db8:2::f0"]), auto_assign=st.booleans())
    def change_inside_pool(self, more, auto_assign):
        self.inside = {"addresses": ["192.0.2.240-192.0.2.241", *more], "auto_assign": auto_assign}

    @rule(address=addresses, shows_it=st.booleans())
    def let_a_foreign_service_use(self, address, shows_it):
        status = {"loadBalancer": {"ingress": [{"ip": address}] * shows_it}}
        stranger = service(STRANGER, loadBalancerClass="example.org/other", externalIPs=[address] * (not shows_it)) | {
            "status": status
        }
        self._check_it_costs_no_other_an_address(STRANGER, lambda: self.world.create(stranger))

    @rule(index=indexes, fault=pick({MISSPELT: "x"}, {MISSPELT_RANGES: "10.0.0.0/8"}, {MISSPELT_RANGES: None}))
    def misspell(self, index, fault):
        for name in self._one_of(self._ours(), index):
            self._check_it_costs_no_other_an_address(name, partial(self.world.edit, name, annotations=fault))

    @rule(index=indexes, address=addresses | pick("192.0.2.11"))
    def write_a_stray_status(self, index, address):
        for name in self._one_of([name for name in self._ours() if self.world.addresses()[name]], index):
            if not self.coming and self.is_settled and Moment(self.world).watches(name):
                before = self.world.addresses()
                self.world.services[name]["status"]["loadBalancer"] = {"ingress": [{"ip": address}]}
                self.world.attempt()
                assert self.world.addresses() == before

    @rule(
        index=indexes, endpoint=pick("d_nat/set", "alias/set"), way=pick("refuse", "pretend"), ports=ports, spec=specs
    )
    def refuse_one_service(self, index, endpoint, way, ports, spec):
        for name in self._one_of(self._ours(), index):
            if not self.coming and self.is_settled:
                world, before = self.world, self.world.addresses()
                world.set_ports(name, *ports)
                world.edit(name, **spec)
                start = Moment(world)
                getattr(world.firewall, way)(endpoint, f' {world.services[name]["metadata"]["namespace"]}/{name[-1]}"')
                world.attempt()
                world.firewall.behave()
                self._check_others_kept_their_addresses(name, before)
                oracle.check_only_ours_is_touched(start, Moment(world))
                oracle.check_no_source_is_let_in_unasked(world, Moment(world))
                self.tenure.check_nobody_moved_without_cause(start, Moment(world))

    @rule(fault=pick("a foreign alias", "the nodes' alias"), node_is_ready=st.booleans())
    def change_a_node_beside_a_fault(self, fault, node_is_ready):
        world, before = self.world, self.world.addresses()
        if self.coming or not self.is_settled or "node-3" not in world.cluster.objects["Node"]:
            return
        broken = fault == "a foreign alias" and world.admin.add_unloadable_alias("Countries")
        if not broken:
            world.firewall.refuse("alias/set", "_nodes")
        world.cluster.objects["Node"]["node-3"]["status"]["conditions"][0]["status"] = str(node_is_ready)
        world.attempt()
        assert world.addresses() == before
        world.admin.delete(broken) if broken else world.firewall.behave()

    def _check_it_costs_no_other_an_address(self, name, act):
        before = self.world.addresses()
        act()
        if not self.coming and self.is_settled:
            self.run_a_pass()
            self._check_others_kept_their_addresses(name, before)

    def _check_others_kept_their_addresses(self, name, before):
        now = self.world.addresses()
        assert [other for other in before if other != name and not set(before[other]) <= set(now[other])] == []

    @invariant()
    def run_a_pass(self):
        world = self.world
        world.settings["pools"] = self._pools()
        self.is_settled = not self.coming
        self.nodes.note_readiness()
        if not self.coming:
            self._check_plan_ignores_order_and_unneeded_interfaces()
            before = Moment(world)
            world.settle()
            now = Moment(world)
            oracle.check_only_ours_is_touched(before, now)
            self.tenure.check_nobody_moved_without_cause(before, now)
            assert in_effect(world.firewall.saved) == in_effect(world.firewall.applied)
            oracle.check_no_port_is_given_twice(now)
            oracle.check_rules_open_only_what_is_asked(world, before, now)
            oracle.check_nobody_is_on_an_interface_that_it_did_not_ask_for(before, now)
            oracle.check_tenants_keep_to_their_pools(world, before, now)
            oracle.check_statuses_tell_the_truth(world, now)
            self.nodes.check_traffic_goes_to_healthy_nodes(now)
            self.backups.append(world.firewall.saved.copy())
        elif (calls := self.coming.pop()) is not None:
            before = Moment(world)
            with world.outage(after_calls=calls):
                plan, _ = world.attempt()
            now = Moment(world)
            oracle.check_only_ours_is_touched(before, now)
            if not plan.failure:
                self.tenure.check_nobody_moved_without_cause(before, now)

    def _check_plan_ignores_order_and_unneeded_interfaces(self):
        world, checked = self.world, self.world.checked_settings()
        snapshot = world.snapshot(checked)
        plan = plan_pass(checked, snapshot)
        listing, interfaces = world.listing_and_interfaces()
        complete = replace(snapshot.firewall, interfaces=interfaces)
        informed = plan_pass(checked, replace(snapshot, firewall=complete))
        # Only the overview shows that a pool lies in another interface's subnet, which a steady pass need not know.
        assert to_plain(replace(informed, events=plan.events)) == to_plain(plan)

        cluster = snapshot.cluster
        for rows in listing.rows.values():
            chance.shuffle(rows)
        firewall = replace(reader.split_by_owner(listing, plan.owner), interfaces=interfaces[::-1], pf=complete.pf)
        cluster = replace(cluster, services=cluster.services[::-1], nodes=cluster.nodes[::-1])
        assert to_plain(plan_pass(checked, Snapshot(cluster, firewall))) == to_plain(informed)

    def _pools(self):
        pools = [
            {"name": name, "addresses": blocks, **options}
            for name, options in self.pools.items()
            if (blocks := [block for block, pool in self.blocks.items() if pool == name])
        ]
        for pool in pools:
            wished = {
                (n if "/" in n else f"default/{n}"): address for n, address in self.reservations.items() if address
            }
            pool["reservations"] = {
                key: address
                for key, address in wished.items()
                if oracle.holds(pool, address) and oracle.admits(pool, key.partition("/")[0])
            }
        home = {"name": "home", "mode": "interface", "interface": "wan", "ports": self.home or ["80/tcp"]}
        return [INSIDE | self.inside, *pools, *([home] if self.home else [])]

    def _ours(self):
        return [name for name in self.world.services if STRANGER not in name]

    @staticmethod
    def _one_of(things, index):
        return [list(things)[index % len(things)]] if things else []


def run_histories(monkeypatch, kind, share):
    for module in (admin, editing):
        monkeypatch.setattr(module, "uuid4", lambda: UUID(int=chance.getrandbits(128)))
    seeded = settings(
        max_examples=int(os.environ.get("HISTORIES", 16)) // 2,
        stateful_step_count=25,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    machine = seed(2 * int(os.environ.get("SEED", 0)) + share)(lambda: kind())
    run_state_machine_as_test(machine, settings=seeded)


@pytest.mark.parametrize("share", [1, 2])
def test_the_promises_hold_through_any_history(monkeypatch, share):
    run_histories(monkeypatch, Histories, share)
