"""Random histories of a cluster and its firewall, with the promises checked after every pass.

`make histories` runs more of them. For a longer search still: make histories HISTORIES=5000 SEED=1
To cut a failed history down to its shortest form, which takes minutes, add SHRINK=1.
A longer search may also stop at an outcome that the manual allows and the oracle does not know.
"""

import dataclasses
import os
from contextlib import nullcontext
from copy import deepcopy
from functools import partial
from random import Random
from uuid import UUID

import pytest
from core import node_oracle, oracle, policy_oracle
from core import settings_edits as edits
from core.oracle import ADDRESSES, KEY, MISSPELT, MISSPELT_RANGES, POOL, STRANGER, Moment
from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense import read as reader
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.plan import plan_pass
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.plan.types import Snapshot
from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.simulator import admin, editing
from support.runners import RECORD, as_runner, refusal, stop_loop
from support.scene import CLAIM
from support.sites import next_interval
from support.world import ID, World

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
pool_keys = pick(*edits.pairs(edits.POOL_KEYS))
limits = pick(*edits.pairs(edits.LIMITS | edits.PUBLISHING_KEYS))
# Each is for a pool that has Services, whichever that is when the time comes.
cuts = st.tuples(indexes, limits | limits | pick(("addresses", 0), ("addresses", -1), ("pools", None)))
origins = pick(*policy_oracle.RANKS)
turns = st.tuples(origins, pick("stale", "edited", "edited", "the same", "none"), pick(False, False, False, True))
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
    return dataclasses.replace(configuration, host_overrides=overrides)


class Histories(RuleBasedStateMachine):
    switches = ()  # the settings that a trial may delete

    def __init__(self):
        super().__init__()
        chance.seed(0)
        self.world = World()
        self.world.settings["pools"] = edits.first_pools()
        self.backups = [self.world.firewall.saved.copy()]
        self.earlier_pools, self.runner = [edits.first_pools()], nullcontext
        self.coming = []  # what becomes of the next passes: None for one that does not run, else the calls it gets
        self.tenure, self.is_settled = oracle.Tenure(), False
        self.nodes = node_oracle.Nodes(self.world)

    @initialize(first=st.lists(st.tuples(names, ports, requests, stacks), min_size=3, max_size=6), key=pool_keys)
    def open_for_business(self, first, key):
        edits.set_pool_key(self.world.settings, "one", *key)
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

    @rule(block=pick(*edits.BLOCKS), pool=st.none() | pool_names)
    def grow_or_shrink_pool(self, block, pool):
        self._edit_settings(edits.move_block, block, pool)

    @rule(index=indexes, new=pool_names | pick("new"), with_annotations=st.booleans())
    def rename_pools(self, index, new, with_annotations):
        old = self._pool_in_use(index)
        edits.swap_names(self.world.settings, old, new)
        if with_annotations:
            edits.swap_names_in_annotations(self.world, old, new)

    @rule(index=indexes, key=pool_keys)
    def change_pool(self, index, key):
        [pool] = self._one_of(self.world.settings["pools"], index)
        self._edit_settings(edits.set_pool_key, pool["name"], *key)

    @rule(index=indexes)
    def delete_pool(self, index):
        self._edit_settings(edits.delete_pool, self._pool_in_use(index))

    @rule(pool=pick(*edits.first_pools(), *[edits.interface_pool()] * 3), position=pick(0, 1, 9))
    def add_pool(self, pool, position):
        edits.add_pool(self.world.settings, pool, position)

    @precondition(lambda self: self.is_at_rest)
    @rule(cuts=st.lists(cuts, min_size=1, max_size=3), switch=st.none() | indexes, is_put_back=pick(True, True, False))
    def try_tighter_settings(self, cuts, switch, is_put_back):
        if is_put_back:
            self._stop_renumbering()
        before = Moment(self.world)
        for index, (key, value) in cuts:
            self._edit_settings(self._cut, self._pool_in_use(index), key, value)
        for key in self._one_of(self.switches if switch is not None else (), switch):
            self._edit_settings(edits.set_key, key, None)
        if is_put_back:
            gave_up_classless = not self.world.settings.get("default_class")
            self.world.settings = deepcopy(before.settings)
            self.run_a_pass()
            policy_oracle.check_addresses_are_back(before, Moment(self.world), gave_up_classless)

    @precondition(lambda self: self.is_at_rest)
    @rule(turns=st.lists(turns, min_size=2, max_size=3), cut=cuts, loop_goes_on=st.booleans())
    def let_other_runners_take_turns(self, turns, cut, loop_goes_on):
        self._stop_renumbering()
        world, before, (index, (key, value)) = self.world, Moment(self.world), cut
        record, edited = policy_oracle.Record(before.settings), deepcopy(before.settings)
        self._cut(edited, self._pool_in_use(index), key, value)
        stale = before.settings | {"pools": self.earlier_pools[index % len(self.earlier_pools)]}
        gave_up_classless = False
        for origin, kind, is_replacing in turns:
            settings = {"stale": stale, "edited": edited, "the same": record.settings, "none": None}[kind]
            if settings and origin == "environment":
                settings = {"pools": settings["pools"]}
            self._take_a_turn(record, origin, settings, is_replacing)
            gave_up_classless |= not record.settings.get("default_class")
            record.has_a_leader &= loop_goes_on
            if not record.has_a_leader:
                stop_loop(world)
        if not self._take_a_turn(record, "file", before.settings, is_replacing=False):
            self._take_a_turn(record, "file", before.settings, is_replacing=True)
        policy_oracle.check_addresses_are_back(before, Moment(world), gave_up_classless)
        stop_loop(world)
        if record.origin == "chart":
            del world.cluster.objects["ConfigMap"][RECORD]  # or the file's next edit would be refused
        world.settings = deepcopy(before.settings)

    def _take_a_turn(self, record, origin, settings, is_replacing):
        """Meanwhile the World's own settings are those in force, since the oracles read them."""
        world, given = self.world, (settings or {}) | ({"replace_settings": True} if is_replacing else {})
        runner = partial(as_runner, world, origin if settings else "file", **given)
        if settings and not record.accepts(origin, settings, is_replacing):
            with runner(), world.nothing_written():
                assert refusal(world)
            return False
        world.settings, self.runner = deepcopy(record.settings), runner
        self.run_a_pass()
        self.runner = nullcontext
        return True

    @precondition(lambda self: self.is_at_rest)
    @rule(cut=cuts)
    def edit_the_settings_with_no_record(self, cut):
        self._stop_renumbering()
        world, before, (index, (key, value)) = self.world, Moment(self.world), cut
        self._cut(world.settings, self._pool_in_use(index), key, value)
        del world.cluster.objects["ConfigMap"][RECORD]
        world.reset_counters()
        if refusal(world):
            assert (world.cluster_writes(), world.firewall.saves, world.firewall.applies) == ([], 0, 0)
            self.runner = partial(as_runner, world, "file", replace_settings=True, **world.settings)
            self.run_a_pass()
            self.runner = nullcontext
        else:
            policy_oracle.check_nobody_was_surprised(before, Moment(world))
            self.tenure.check_nobody_moved_without_cause(before, Moment(world))

    def _stop_renumbering(self):
        """Its purpose is to move Services for good, so no earlier settings would bring them back."""
        if self.world.settings.pop("renumber", False):
            self.run_a_pass()

    @staticmethod
    def _cut(settings, name, key, value):
        [pool] = (pool for pool in settings["pools"] if pool["name"] == name)
        if key == "addresses" and "addresses" in pool:
            edits.move_block(settings, pool["addresses"][value], None)
        elif key in ("addresses", "pools"):
            edits.delete_pool(settings, name)
        else:
            edits.set_pool_key(settings, name, key, value)

    @rule(name=names, ports=ports, count=pick(2, 3, 4), inside_first=st.booleans())
    def fill_the_first_pool(self, name, ports, count, inside_first):
        if inside_first:
            edits.add_pool(self.world.settings, edits.first_pools()[0] | {"auto_assign": True}, 0)
        for other in [name, "b", "c", "d"][:count]:
            self.create(other, ports, {}, {})

    @rule(index=indexes, note=pick("", "", " STOPPED, incident 42"))
    def disable_a_forward(self, index, note):
        now = Moment(self.world)
        for forward in self._one_of([*now.forwards, *now.published, *now.twins], index):
            self.world.admin.edit(forward.uuid, {"disabled": "1", "descr": forward.row["descr"] + note})

    @precondition(lambda self: any(row["disabled"] == "1" for row in self.world.rules()))
    @rule(index=indexes, ports=ports, how=pick("new ports", "new ports", "recreate", "delete", "another pool", "close"))
    def try_to_get_round_the_stop(self, index, ports, how):
        stopped = [stop.service for stop in Moment(self.world).stopped if stop.service in self._ours()]
        for name in self._one_of(stopped, index):
            if how == "new ports":
                self.world.set_ports(name, *ports, 8443)
            elif how == "another pool":
                self.world.edit(name, annotations={POOL: "three", ADDRESSES: None})
            elif how == "close":
                self.world.edit(name, loadBalancerSourceRanges=["junk"])
                self.run_a_pass()
                self.world.edit(name, loadBalancerSourceRanges=None)
            else:
                self.world.delete(name)
                self.run_a_pass()
                self.create(name if how == "recreate" else "d", ports, {}, {})

    @precondition(lambda self: any(row["disabled"] == "1" for row in self.world.rules()))
    @rule(index=indexes, keeps_its_note=pick(False, False, True))
    def enable_a_forward(self, index, keeps_its_note):
        for stop in self._one_of(Moment(self.world).stopped, index):
            description = stop.row["descr"] if keeps_its_note else " ".join(stop.row["descr"].split()[:2])
            self.world.admin.edit(stop.uuid, {"disabled": "0", "descr": description})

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
        next_interval(self.world)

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
        edits.reserve(self.world.settings, name, address)

    @rule(more=pick([], ["2001:db8:2::f0"]), auto_assign=st.booleans())
    def change_inside_pool(self, more, auto_assign):
        pool = edits.first_pools()[0]
        pool |= {"addresses": [*pool["addresses"], *more], "auto_assign": auto_assign}
        edits.add_pool(self.world.settings, pool, 0)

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
            if self.is_at_rest and Moment(self.world).watches(name):
                before = self.world.addresses()
                self.world.services[name]["status"]["loadBalancer"] = {"ingress": [{"ip": address}]}
                self.world.attempt()
                assert self.world.addresses() == before

    @rule(
        index=indexes, endpoint=pick("d_nat/set", "alias/set"), way=pick("refuse", "pretend"), ports=ports, spec=specs
    )
    def refuse_one_service(self, index, endpoint, way, ports, spec):
        for name in self._one_of(self._ours(), index):
            if self.is_at_rest:
                world, before = self.world, self.world.addresses()
                world.set_ports(name, *ports)
                world.edit(name, **spec)
                start = Moment(world)
                getattr(world.firewall, way)(endpoint, f' {world.services[name]["metadata"]["namespace"]}/{name[-1]}"')
                world.attempt()
                world.firewall.behave()
                self._check_others_kept_their_addresses(name, before)
                oracle.check_only_ours_is_touched(start, Moment(world))
                policy_oracle.check_the_emergency_stop(start, Moment(world))
                oracle.check_no_source_is_let_in_unasked(world, Moment(world))
                self.tenure.check_nobody_moved_without_cause(start, Moment(world))

    @rule(fault=pick("a foreign alias", "the nodes' alias"), node_is_ready=st.booleans())
    def change_a_node_beside_a_fault(self, fault, node_is_ready):
        world, before = self.world, self.world.addresses()
        if not self.is_at_rest or "node-3" not in world.cluster.objects["Node"]:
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
        if self.is_at_rest:
            self.run_a_pass()
            self._check_others_kept_their_addresses(name, before)

    def _check_others_kept_their_addresses(self, name, before):
        now = self.world.addresses()
        assert [other for other in before if other != name and not set(before[other]) <= set(now[other])] == []

    @property
    def is_at_rest(self):
        return self.is_settled and not self.coming

    def _edit_settings(self, edit, *arguments):
        before, is_the_only_change = Moment(self.world), self.is_at_rest
        edit(self.world.settings, *arguments)
        if is_the_only_change and self.world.settings != before.settings:
            self.run_a_pass()
            if policy_oracle.narrows(before.settings, self.world.settings):
                policy_oracle.check_narrowing_opened_nothing(before, Moment(self.world))

    @invariant()
    def end_the_step(self):
        self.run_a_pass()

    def run_a_pass(self):
        world = self.world
        now = Moment(world)
        if all(map(now.is_out_of_use, world.settings["pools"])):  # That would fail the pass.
            edits.add_pool(world.settings, edits.interface_pool(), 9)
        self.is_settled = not self.coming
        self.nodes.note_readiness()
        if not self.coming:
            self._check_plan_ignores_order()
            before = Moment(world)
            with self.runner():
                self._settle()
            now = Moment(world)
            oracle.check_only_ours_is_touched(before, now)
            policy_oracle.check_what_is_open_is_asked_for_and_allowed(before, now)
            policy_oracle.check_the_emergency_stop(before, now)
            policy_oracle.check_a_stopped_address_is_not_handed_out(before, now)
            policy_oracle.check_a_forbidden_port_closes_alone(before, now)
            policy_oracle.check_nobody_spills(before, now)
            self.tenure.check_nobody_moved_without_cause(before, now)
            assert in_effect(world.firewall.saved) == in_effect(world.firewall.applied)
            oracle.check_no_port_is_given_twice(now)
            oracle.check_rules_open_only_what_is_asked(world, before, now)
            oracle.check_nobody_is_on_an_interface_that_it_did_not_ask_for(before, now)
            oracle.check_tenants_keep_to_their_pools(world, before, now)
            oracle.check_statuses_tell_the_truth(world, now)
            self.nodes.check_traffic_goes_to_healthy_nodes(now)
            self.backups.append(world.firewall.saved.copy())
            if now.settings["pools"] not in self.earlier_pools:
                self.earlier_pools.append(now.settings["pools"])
        elif (calls := self.coming.pop()) is not None:
            before = Moment(world)
            with world.outage(after_calls=calls):
                plan, _ = world.attempt()
            now = Moment(world)
            oracle.check_only_ours_is_touched(before, now)
            policy_oracle.check_what_is_open_is_asked_for_and_allowed(before, now, is_complete=False)
            policy_oracle.check_the_emergency_stop(before, now)
            if not plan.failure:
                self.tenure.check_nobody_moved_without_cause(before, now)

    def _settle(self):
        """Older virtual IPs join a CARP group only in the pass after the first sync."""
        if any(vip["mode"] == "carp" for vip in self.world.firewall.saved.vips.values()):
            self.world.reconcile()
            assert all(change.reason.startswith("vhid 0 ->") for change in self.world.settle().changes)
        else:
            self.world.settle()

    def _check_plan_ignores_order(self):
        world, checked = self.world, self.world.checked_settings()
        snapshot = world.snapshot(checked)
        plan = plan_pass(snapshot)
        listing, cluster = world.listing(), snapshot.cluster
        for rows in listing.rows.values():
            chance.shuffle(rows)
        shuffled = reader.split_by_owner(listing, plan.owner)
        ours = tuple(own for own in shuffled.ours if own in snapshot.firewall.ours)
        firewall = replace(snapshot.firewall, ours=ours, foreign_vips=shuffled.foreign_vips)
        cluster = replace(cluster, services=cluster.services[::-1], nodes=cluster.nodes[::-1])
        other = plan_pass(Snapshot(checked, cluster, firewall))
        assert set(other.pf.holders) == set(plan.pf.holders)  # They are only looked up.
        assert replace(other, pf=replace(other.pf, holders=plan.pf.holders)) == plan

    def _pool_in_use(self, index):
        now = Moment(self.world)
        pools = [now.pool(forward.place) for forward in (*now.forwards, *now.published)]
        [pool] = self._one_of([pool for pool in pools if pool] or now.settings["pools"], index)
        return pool["name"]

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
