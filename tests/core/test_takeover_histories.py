"""The random histories, with Services that have no class, and opnsense_lb_default_class on, off and absent.

For a longer search: HISTORIES=5000 SEED=1 pytest tests/core/test_takeover_histories.py
"""

from copy import deepcopy
from itertools import chain, cycle

from core import oracle
from core import settings_edits as edits
from core import test_random_histories as base
from core.oracle import Moment
from core.test_random_histories import Histories, addresses, indexes, names, pick, ports, rarely, requests, stacks
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from support.old_balancer import OldBalancer, classless

shown = pick([], [], ["192.0.2.240"], ["192.0.2.241"], ["192.0.2.77"], ["203.0.113.10", "2001:db8:1::10"]) | st.lists(
    addresses, min_size=1, max_size=1
)
wishes = st.just({}) | st.fixed_dictionaries({oracle.KEY: rarely("key")}) | requests
arrivals = st.tuples(names, ports, wishes, stacks, shown)


class TakeoverHistories(Histories):
    switches = ("default_class",)

    def __init__(self):
        super().__init__()
        self.world.settings["default_class"] = True
        edits.set_pool_key(self.world.settings, "inside", "auto_assign", True)

    @initialize(first=st.lists(arrivals, min_size=2, max_size=4))
    def start_beside_another_balancer(self, first):
        for each in first:
            self.create_without_a_class(each)

    @rule(arrival=arrivals)
    def create_without_a_class(self, arrival):
        name, ports, wishes, spec, showing = arrival
        namespace, _, short = name.rpartition("/")
        self.world.create(classless(short, *ports, showing=showing, namespace=namespace or "default", **spec))
        self.world.edit(name, annotations=wishes)

    @initialize(values=st.permutations([None, True, False, True]), passes=st.integers(2, 5))
    def plan_to_switch_the_setting(self, values, passes):
        """As one rule among so many, a switch would hardly ever be drawn."""
        self.default_classes = chain([True] * passes, cycle([each for each in values for _ in range(passes)]))

    @rule(
        pool=base.pool_names,
        key=pick(
            *(("service_selector", each) for each in ("tier=edge", "!tier", None)),
            *(("share_across_namespaces", each) for each in (True, False)),
        ),
    )
    def select_or_share(self, pool, key):
        edits.set_pool_key(self.world.settings, pool, *key)

    @rule(index=indexes, labels=pick({}, {"tier": "edge"}))
    def relabel(self, index, labels):
        for name in self._one_of(self._ours(), index):
            self.world.services[name]["metadata"]["labels"] = labels

    @rule(index=indexes, theirs=pick("the same", "none", "another"))
    def start_the_old_balancer_for_a_while(self, index, theirs):
        world, now = self.world, Moment(self.world)
        served = [name for name, each in now.tenants.items() if each.taken_on and now.watches(name)]
        for name in self._one_of(served if self.is_at_rest else [], index):
            status = {"the same": world.addresses()[name], "none": [], "another": ["192.0.2.77"]}[theirs]
            old = OldBalancer(world, **{name: status})
            for _ in range(4):
                before = Moment(world)
                world.attempt()
                self.tenure.check_nobody_moved_without_cause(before, Moment(world))
            old.stop()
            assert old.rewrites <= 1  # none, if it had been there within the last hour
            assert Moment(world).places(name) == set()

    def write_a_stray_status(self):
        """No rule here: on a Service with no class, several of those are another controller's work."""

    @invariant()
    def end_the_step(self):
        edits.set_key(self.world.settings, "default_class", next(self.default_classes))
        self.run_a_pass()

    def run_a_pass(self):
        world = self.world
        before, manifests = Moment(world), deepcopy(world.services)
        super().run_a_pass()
        now = Moment(world)
        oracle.check_only_what_may_be_is_taken_over(before, now, manifests, world.services)
        oracle.check_a_takeover_costs_no_address(before, now)
        if self.is_settled:
            oracle.check_a_takeover_is_refused_only_for_a_cause_that_is_told(world)
            oracle.check_only_the_setting_gives_a_service_up(before, now)
            oracle.check_nobody_without_a_class_is_on_a_wan_unasked(before, now)


def test_the_promises_hold_through_any_takeover(monkeypatch):
    base.run_histories(monkeypatch, TakeoverHistories, share=1)
