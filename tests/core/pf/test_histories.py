"""Random histories with live tables, clearing and verifying each auto, off and absent, and a firewall that resets."""

from core.oracle import Moment
from core.test_random_histories import Histories, drifts, indexes, pick, run_histories
from hypothesis.stateful import rule

from support.pf import PF_PRIVILEGES, after_each_request, grant, saved_backends
from support.sites import next_interval

SETTINGS = ("live_tables", "clear_states", "verify")
CLIENT = {False: "198.51.100.7", True: "2001:db8:99::7"}


class PfHistories(Histories):
    def __init__(self):
        super().__init__()
        grant(self.world)
        self.world.settings |= dict.fromkeys(SETTINGS, "auto")
        self.connections = {}  # by the id of its state

    @rule(setting=pick("live_tables", *SETTINGS), value=pick("auto", False, False, None))
    def switch(self, setting, value):
        self.world.settings[setting] = value
        if setting == "clear_states":
            self.connections.clear()

    @rule(but=pick([], [], *([each] for each in sorted(PF_PRIVILEGES))))
    def change_privileges(self, but):
        grant(self.world, but)
        next_interval(self.world)
        self.connections.clear()

    @rule(how=pick("reboot", "fail_over", "run_full_refresh", "run_cron"))
    def reset_tables(self, how):
        getattr(self.world.firewall, how)()

    @rule(index=indexes)
    def connect(self, index):
        now, world = Moment(self.world), self.world
        is_clearing = (
            world.settings.get("clear_states") is not False and world.firewall.users["key"].privileges >= PF_PRIVILEGES
        )
        for forward in self._one_of(now.forwards if self.is_settled and is_clearing else (), index):
            address, (port, _, protocol) = now.address(forward.place), forward.port.partition("/")
            if forward.row["source.network"] == "any" and now.watches(forward.service) and "/" not in forward.place:
                ends = address, int(port), world.members(forward.row["target"])[0], int(forward.row["local-port"])
                self.connections[world.firewall.states.connect(CLIENT[":" in address], *ends, protocol)] = forward

    @rule(index=indexes, drift=drifts)
    def edit_by_hand(self, index, drift):
        super().edit_by_hand(index, drift)
        self.connections.clear()  # Only what a pass removes is cleared.

    @rule(index=indexes)
    def edit_a_table_by_hand(self, index):
        tables = self.world.firewall.tables.live
        for group in self._one_of(self._groups(), index):
            if self.is_settled and self.world.firewall.users["key"].privileges >= PF_PRIVILEGES:
                tables[group] = tables[group] | {"2001:db8:2::99" if group.endswith("6") else "192.0.2.99"}

    def run_a_pass(self):
        world = self.world
        filled = {name for name in self._groups() if world.firewall.tables.live.get(name)}
        after_each_request(world, lambda: self._check_no_table_in_use_is_emptied(filled))
        super().run_a_pass()
        world.firewall.behave()
        if self.is_settled:
            now = Moment(world)
            watched = [each for each in now.forwards if now.watches(each.service)]
            assert all(saved_backends(world, each.service) for each in watched)
            if world.settings.get("live_tables") is False:
                assert not {each.row["target"] for each in watched} & set(self._groups())
            self._check_no_state_outlives_its_forward(now)

    def _check_no_table_in_use_is_emptied(self, filled):
        in_use = filled.intersection(each["target"] for each in self.world.rules())
        assert [name for name in in_use if not self.world.firewall.tables.live.get(name)] == []

    def _check_no_state_outlives_its_forward(self, now):
        present = {(each.place, each.port, each.row["local-port"]) for each in now.forwards}
        for state, forward in self.connections.items():
            if (forward.place, forward.port, forward.row["local-port"]) not in present:
                assert state not in self.world.firewall.states, forward.row
        # The twin of each connection does not name our address, so it is not ours.
        twins = [run for run in self.world.firewall.states.runs() if run.first.direction == "out"]
        assert not any(run.deleted for run in twins)

    def _groups(self):
        aliases = self.world.firewall.saved.aliases.values()
        return sorted(each["name"] for each in aliases if each["type"] == "networkgroup")


def test_the_promises_hold_for_tables_and_states_through_any_history(monkeypatch):
    run_histories(monkeypatch, PfHistories, share=1)
