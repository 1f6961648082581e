"""The loop looks at the live tables that a reset would change, and only ever asks for a pass."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.errors import SettingsError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import Access
from opnsense_lab.manifests import service
from opnsense_lb.loop.drift import BLIND_SECONDS, Drift
from opnsense_lb.loop.logs import ProblemLog
from support.pf import grant
from support.world import ACCESS, ID

LIST = ("POST", f"/api/firewall/alias_util/list/lb_{ID}_nodes4")


class Watch:
    """A node is out of the live table, and still in the saved list."""

    def __init__(self, world):
        grant(world)
        world.create(service("web"))
        world.settle(live_tables=True)
        world.set_ready("node-2", False)
        world.reconcile()
        world.reset_counters()
        self.world, self.causes = world, []
        self.drift = Drift(lambda cause, _: self.causes.append(cause), ProblemLog(), world.clock.monotonic)
        self.drift.expect(world.summary.pf.tables)

    def look(self, find_access=lambda: Access(*ACCESS.values())):
        with self.world.connected():
            self.drift.look(find_access)


@pytest.fixture
def watch(world):
    return Watch(world)


def test_only_a_table_that_has_changed_starts_a_pass_and_only_once(watch, world):
    watch.look()
    with world.outage():
        watch.look()
    assert watch.causes == []
    world.firewall.reboot()
    watch.look()
    watch.look()
    assert (len(watch.causes), world.firewall.requests) == (1, [LIST, LIST])


def test_the_edits_of_a_pass_that_starts_during_a_look_are_no_drift(watch, world):
    world.firewall.before("alias_util/list", lambda: (watch.drift.expect(), world.firewall.reboot()))
    watch.look()
    assert watch.causes == []


def test_a_loop_that_has_no_key_runs_passes_instead(watch, world):
    def no_key():
        raise SettingsError("there is no API key")

    watch.look(no_key)
    assert watch.causes == []
    world.clock.sleep(BLIND_SECONDS)
    watch.look(no_key)
    assert len(watch.causes) == 1


def test_a_key_that_is_rejected_is_not_sent_again(watch, world):
    del world.firewall.users["key"]
    watch.look()
    watch.look()
    assert world.firewall.requests == [LIST]
