"""The random histories, with hairpin and split DNS switched on, switched off and left out of the settings."""

from core import lan_oracle
from core import settings_edits as edits
from core.lan_oracle import HOSTNAMES
from core.oracle import STRANGER, Moment
from core.publishing.test_histories import PublishingHistories
from core.test_random_histories import indexes, pick, run_histories
from hypothesis import strategies as st
from hypothesis.stateful import initialize, rule

from opnsense_lab.manifests import node

NAMES = ("a.home.example", "B.home.example.", "a.apps.home.example", "*.apps.home.example", "a.team.example", "a..b")
hostnames = st.lists(pick(*NAMES), max_size=3).map(", ".join)
drifts = pick(
    *(("source_nat", each) for each in ({"tagged": ""}, {"source_net": "any"}, {"interface": "wan"}, None)),
    *(("host_overrides", each) for each in ({"enabled": "0"}, {"domain": "other.example"}, None)),
)


class LanHistories(PublishingHistories):
    switches = ("hairpin", "dns_domains")

    def __init__(self):
        super().__init__()
        self.world.use_the_lan()
        self.world.settings["dns_domains"] = edits.DOMAINS

    @initialize(names=st.lists(hostnames.filter(bool), min_size=5, max_size=5))
    def start_with_names(self, names):
        """They are given out at the first pass, when the first Services exist."""
        self.first_names = names

    @rule(hairpin=pick(*edits.LAN_SETTINGS["hairpin"]), domains=pick(*edits.LAN_SETTINGS["dns_domains"]))
    def switch_the_lan(self, hairpin, domains):
        self._edit_settings(edits.set_key, "hairpin", hairpin)
        self._edit_settings(edits.set_key, "dns_domains", domains)

    @rule(changes=st.lists(st.tuples(indexes, hostnames), min_size=2, max_size=5))
    def ask_for_names(self, changes):
        for index, names in changes:
            for name in self._one_of([name for name in self.world.services if name != STRANGER], index):
                self.world.edit(name, annotations={HOSTNAMES: names})

    @rule(name=pick("a.home.example", "z.apps.home.example"))
    def take_a_name(self, name):
        self.world.admin.add_host_override(name, "192.0.2.50", description="mine")

    @rule(index=indexes, edit=drifts)
    def edit_the_lan_by_hand(self, index, edit):
        table, fields = getattr(self.world.firewall.saved, edit[0]), edit[1]
        for uuid in self._one_of([uuid for uuid, row in table.items() if row["description"] != "mine"], index):
            self.world.admin.edit(uuid, fields) if fields else self.world.admin.delete(uuid)

    @rule(address=pick("192.0.2.14", "198.51.100.14", "203.0.113.140"))
    def add_a_node_elsewhere(self, address):
        self.world.create(node("node-4", address))

    def run_a_pass(self):
        self.ask_for_names(list(enumerate(self.first_names)))
        self.first_names = []
        before, kinds = self.world.firewall.saved.copy(), lan_oracle.kinds_in_use(self.world)
        super().run_a_pass()
        lan_oracle.check_only_ours_is_touched(before, self.world.firewall.saved)
        if self.is_settled:
            lan_oracle.check_hairpin(self.world, before, Moment(self.world), kinds)
            lan_oracle.check_names(self.world, before, Moment(self.world), kinds)


def test_the_promises_hold_on_the_lan_through_any_history(monkeypatch):
    run_histories(monkeypatch, LanHistories, share=1)
