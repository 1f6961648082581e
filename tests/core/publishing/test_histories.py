"""The random histories, in a cluster that publishes its own Services and another load balancer's."""

from core import settings_edits as edits
from core.oracle import STRANGER, Moment
from core.publishing import oracle
from core.test_random_histories import Histories, indexes, pick, ports, rarely, run_histories, specs, stacks
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from support.publishing import PORTS, PUBLISH, showing, theirs

wishes = st.fixed_dictionaries(
    {PUBLISH: pick("out", "out", "own", "out,own", "one", None), PORTS: rarely("80/tcp", "53/udp")}
)
strangers = pick(*(f"{STRANGER}-{n}" for n in (1, 2, 3)))
statuses = pick(
    *(["192.0.2.200"], ["192.0.2.201"], ["192.0.2.200", "2001:db8:2::200"], ["192.0.2.11", "192.0.2.12"]),
    *([], ["192.0.2.1"], ["192.0.2.240"], ["10.1.1.1"]),
)
keys = pick(*edits.pairs(edits.PUBLISHING_KEYS))


class PublishingHistories(Histories):
    their_class = None

    def __init__(self):
        super().__init__()
        self.world.settings["pools"] += edits.publishing_pools()
        self.written, self.published = {}, oracle.Tenure()

    @initialize(first=st.lists(st.tuples(strangers, ports, statuses, wishes, stacks), min_size=2, max_size=3))
    def run_another_balancer(self, first):
        for each in first:
            self.create_theirs(*each)

    @rule(name=strangers, ports=ports, at=statuses, wishes=wishes, spec=stacks)
    def create_theirs(self, name, ports, at, wishes, spec):
        self.world.create(theirs(name, *ports, loadBalancerClass=self.their_class, **spec))
        self.world.edit(name, annotations=wishes)
        self.move_target(name, at)

    @rule(name=strangers, at=statuses)
    def move_target(self, name, at):
        if name in self.world.services:
            self.world.services[name]["status"], self.written[name] = showing(*at), showing(*at)

    @rule(name=strangers, ports=ports, spec=specs.filter(lambda spec: "type" not in spec))
    def change_theirs(self, name, ports, spec):
        if name in self.world.services:
            self.world.set_ports(name, *ports)
            self.world.edit(name, **spec)

    @rule(name=strangers, force=st.booleans())
    def delete_theirs(self, name, force):
        if name in self.world.services:
            # An address of ours in its status is free only once it has gone, which would take a second pass.
            blocks_an_address = any(map(Moment(self.world).pool, self.world.addresses()[name]))
            self.world.delete(name, force=force or blocks_an_address)

    @rule(changes=st.lists(st.tuples(indexes, wishes), min_size=1, max_size=4))
    def publish_or_stop(self, changes):
        for index, annotations in changes:
            for name in self._one_of([name for name in self.world.services if name != STRANGER], index):
                self.world.edit(name, annotations=annotations)

    @rule(pool=pick("out", "out", "own"), key=keys)
    def switch_publishing(self, pool, key):
        self._edit_settings(edits.set_pool_key, pool, *key)

    @rule(block=pick(*edits.PUBLIC_BLOCKS), pool=pick("out", "out", None))
    def grow_or_shrink_publishing_pool(self, block, pool):
        self._edit_settings(edits.move_block, block, pool)

    @rule(pool=pick(*edits.publishing_pools()))
    def add_publishing_pool(self, pool):
        edits.add_pool(self.world.settings, pool, 9)

    @rule(new=pick("new", "new", "own"), order=pick("together", "pool first", "annotations first"))
    def rename_publishing_pool(self, new, order):
        if order != "annotations first":
            edits.swap_names(self.world.settings, "out", new)
        if order == "pool first":
            self.run_a_pass()
        edits.swap_names_in_annotations(self.world, "out", new)
        if order == "annotations first":
            self.run_a_pass()
            edits.swap_names(self.world.settings, "out", new)

    def run_a_pass(self):
        world = self.world
        before = Moment(world)
        super().run_a_pass()
        for name in self.written.keys() & world.services.keys():
            assert world.services[name]["status"] == self.written[name]
        now = Moment(world)
        self.published.check_nobody_moved(before, now)
        if self.is_settled:
            oracle.check_rules_open_only_what_is_asked_and_allowed(world, now)
            oracle.check_annotations_tell_the_truth(world, now)


def test_the_promises_hold_for_published_addresses_through_any_history(monkeypatch):
    run_histories(monkeypatch, PublishingHistories, share=1)
