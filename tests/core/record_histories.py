"""Record where seeded histories end, to show that a change to the code leaves its behaviour as it was.

    PYTHONPATH=tests python -m core.record_histories record before.json --count 200
    PYTHONPATH=tests python -m core.record_histories compare before.json after.json

A history's steps depend on its seed alone, and pick among the firewall's objects by their content. So neither uuids nor
the number and order of a pass's requests change a recording.
"""

import argparse
import json
import sys
from copy import deepcopy
from difflib import unified_diff
from pathlib import Path
from random import Random

from core import settings_edits as edits

from opnsense_lab.manifests import endpoint_slice, node, service
from support.old_balancer import classless, status_showing
from support.pf import grant
from support.sites import next_interval
from support.world import World

STEPS = 12
TABLES = ("vips", "aliases", "rules", "source_nat", "host_overrides")
NAMES = ("a", "b", "c", "d", "team/a", "team/b")
ADDRESSES = ("203.0.113.10", "203.0.113.11", "203.0.113.12", "203.0.113.3", "192.0.2.240", "2001:db8:1::10")
PORTS = ([80], [443], [80, 443], [8080], ["53/udp"], [443, "53/udp", "9/sctp"])
STATUSES = ([], ["192.0.2.200"], ["192.0.2.201", "2001:db8:2::200"], ["192.0.2.11"], ["192.0.2.240"], ["203.0.113.10"])
ANNOTATIONS = {
    "opnsense.org/pool": ("one", "two", "three", "home", "inside"),
    "opnsense.org/addresses": (*ADDRESSES, "203.0.113.12,2001:db8:1::10", "junk"),
    "opnsense.org/sharing-key": ("key", "key", "other"),
    "opnsense.org/ports": ("443", "80, 53/udp", "8080, 443"),
    "opnsense.org/publish": ("out", "out", "own", "out,own"),
    "opnsense.org/publish-ports": ("80/tcp", "443"),
    "opnsense.org/hostnames": ("a.home.example", "*.apps.home.example, b.home.example", "a.team.example"),
}
STACKS = (
    {},
    {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"},
    {"ipFamilies": ["IPv6", "IPv4"], "ipFamilyPolicy": "RequireDualStack"},
)
SPECS = {
    "loadBalancerSourceRanges": (None, ["10.0.0.0/8"], ["10.1.2.3/16", "fd00::/8"], ["junk"]),
    "externalTrafficPolicy": ("Local", "Cluster"),
    "sessionAffinity": ("ClientIP", "None"),
    "type": ("NodePort",),
}
SWITCHES = ("default_class", "renumber", "ready_condition", "live_tables", "clear_states", "verify")
SETTINGS = edits.LAN_SETTINGS | dict.fromkeys(SWITCHES, (True, False, None)) | {"namespaces": (None, None, ["default"])}
DRIFTS = (
    *(("rules", {"destination.network": address}) for address in ADDRESSES[:2]),
    *(("rules", fields) for fields in ({"destination.port": "443"}, {"source.network": "any"}, {"descr": "now mine"})),
    *(("aliases", fields) for fields in ({"content": "10.9.9.9"}, {"enabled": "0"})),
    ("vips", {"interface": "lan"}),
    *((table, None) for table in ("rules", "vips", "source_nat", "host_overrides")),
)


def _content(row):
    return json.dumps(row, sort_keys=True)


class History:
    """Each step has a generator of its own, so a step that finds nothing to act on does not shift the later ones."""

    def __init__(self, seed):
        self.world, self.random, self.saves, self.steps = World(), Random(seed), [], []
        self.world.use_the_lan()
        grant(self.world)
        self.world.settings["pools"] = [*edits.first_pools(), edits.interface_pool(), *edits.publishing_pools()]
        edits.set_pool_key(self.world.settings, "inside", "auto_assign", self.random.random() < 0.4)
        self.world.settings |= {switch: True for switch in SWITCHES if self.random.random() < 0.5}
        self.earlier = [(deepcopy(self.world.settings), self.world.firewall.saved.copy())]

    def run(self):
        for _ in range(5):
            self.create(Random(self.random.random()))
        self.run_a_pass()
        steps = [self.create, self.annotate, self.change_pool] * 2
        steps += [
            self.change_ports,
            self.change_spec,
            self.delete,
            self.write_status,
            self.change_nodes,
            self.move_pods,
        ]
        steps += [self.move_block, self.rename_pool, self.delete_pool, self.reserve, self.change_setting, self.put_back]
        steps += [self.disable, self.enable, self.edit_by_hand, self.add_foreign_rule, self.restore_backup]
        steps += [self.renew_dhcp_lease, self.let_time_pass, self.lose_the_firewall]
        for step in self.random.choices(steps, k=STEPS):
            self.steps.append(step.__name__)
            step(Random(self.random.random()))
            self.run_a_pass()
        return self.outcome()

    def run_a_pass(self):
        self.world.reset_counters()
        self.world.attempt()
        self.saves.append(self.world.firewall.saves)
        self.earlier.append((deepcopy(self.world.settings), self.world.firewall.saved.copy()))

    def outcome(self):
        saved = self.world.firewall.saved
        for manifest in self.world.services.values():
            for condition in manifest["status"].get("conditions", ()):
                del condition["lastTransitionTime"]  # It depends on how long the passes have slept.
        return {
            "steps": self.steps,
            "saves": self.saves,
            "firewall": {table: sorted(getattr(saved, table).values(), key=_content) for table in TABLES},
            "services": {
                name: {
                    "status": manifest["status"],
                    "annotations": manifest["metadata"]["annotations"],
                    "finalizers": sorted(manifest["metadata"]["finalizers"]),
                }
                for name, manifest in self.world.services.items()
            },
        }

    def create(self, random):
        namespace, _, name = random.choice(NAMES).rpartition("/")
        annotations = {key: random.choice(values) for key, values in ANNOTATIONS.items() if random.random() < 0.2}
        options = {"namespace": namespace or "default", "annotations": annotations, **random.choice(STACKS)}
        ports, kind = random.choice(PORTS), random.choice(("ours", "ours", "ours", "classless", "theirs"))
        if kind == "ours":
            self.world.create(service(name, *ports, **options))
            return
        manifest = classless(name, *ports, showing=random.choice(STATUSES), **options)
        if kind == "theirs":
            manifest["spec"]["loadBalancerClass"] = "example.org/other"
            manifest["metadata"]["annotations"] = annotations | {"opnsense.org/publish": "out"}
        self.world.create(manifest)

    def annotate(self, random):
        key = random.choice(list(ANNOTATIONS))
        value = random.choice((*ANNOTATIONS[key], None))
        for name in self._a_service(random):
            self.world.edit(name, annotations={key: value})

    def change_ports(self, random):
        for name in self._a_service(random):
            self.world.set_ports(name, *random.choice(PORTS))

    def change_spec(self, random):
        key, value = random.choice(edits.pairs(SPECS))
        for name in self._a_service(random):
            self.world.edit(name, **{key: value})

    def delete(self, random):
        for name in self._a_service(random):
            self.world.delete(name, force=random.random() < 0.3)

    def write_status(self, random):
        for name in self._a_service(random):
            self.world.services[name]["status"] |= status_showing(*random.choice(STATUSES))

    def change_nodes(self, random):
        number = random.randint(1, 4)
        addresses = [f"192.0.2.1{number}", f"2001:db8:2::1{number}"][: random.choice((1, 2, 2))]
        self.world.create(node(f"node-{number}", *addresses, ready=random.random() < 0.5))

    def move_pods(self, random):
        self.world.create(endpoint_slice(random.choice("abcd"), *random.sample(["node-1", "node-2", "node-3"], 2)))

    def change_pool(self, random):
        key, value = random.choice(edits.pairs(edits.POOL_KEYS | edits.PUBLISHING_KEYS))
        edits.set_pool_key(self.world.settings, self._a_pool(random), key, value)

    def move_block(self, random):
        block = random.choice([*edits.BLOCKS, *edits.PUBLIC_BLOCKS])
        edits.move_block(self.world.settings, block, random.choice((None, None, "one", "three", "out")))

    def rename_pool(self, random):
        old, new = self._a_pool(random), random.choice(("new", "one", "two"))
        edits.swap_names(self.world.settings, old, new)
        if random.random() < 0.5:
            edits.swap_names_in_annotations(self.world, old, new)

    def delete_pool(self, random):
        edits.delete_pool(self.world.settings, self._a_pool(random))

    def reserve(self, random):
        edits.reserve(self.world.settings, random.choice(NAMES), random.choice(ADDRESSES))

    def change_setting(self, random):
        edits.set_key(self.world.settings, *random.choice(edits.pairs(SETTINGS)))

    def put_back(self, random):
        self.world.settings = deepcopy(random.choice(self.earlier)[0])

    def disable(self, random):
        for uuid, row in self._a_row(random, "rules", disabled="0"):
            self.world.admin.edit(uuid, {"disabled": "1", "descr": row["descr"] + random.choice(("", " STOPPED"))})

    def enable(self, random):
        for uuid, row in self._a_row(random, "rules", disabled="1"):
            self.world.admin.edit(uuid, {"disabled": "0", "descr": row["descr"].removesuffix(" STOPPED")})

    def edit_by_hand(self, random):
        table, fields = random.choice(DRIFTS)
        for uuid, _ in self._a_row(random, table):
            self.world.admin.edit(uuid, fields) if fields else self.world.admin.delete(uuid)

    def add_foreign_rule(self, random):
        destination, port = random.choice((*ADDRESSES, "wanip")), random.choice((80, 443, ""))
        self.world.admin.add_rule(destination=destination, port=port, descr="mine", sequence=100)

    def restore_backup(self, random):
        self.world.firewall.restore(random.choice(self.earlier)[1])

    def renew_dhcp_lease(self, random):
        self.world.firewall.network.set_address("wan", random.choice(("203.0.113.77/24", "203.0.113.11/24")))
        next_interval(self.world)

    def let_time_pass(self, random):
        self.world.clock.sleep(random.choice((61, 301, 8 * 24 * 3600)))

    def lose_the_firewall(self, _):
        with self.world.outage():
            self.run_a_pass()

    def _a_service(self, random):
        return random.sample(sorted(self.world.services), min(1, len(self.world.services)))

    def _a_pool(self, random):
        return random.choice(self.world.settings["pools"])["name"]

    def _a_row(self, random, table, **fields):
        rows = getattr(self.world.firewall.saved, table).items()
        rows = sorted(
            ((uuid, row) for uuid, row in rows if fields.items() <= row.items()), key=lambda r: _content(r[1])
        )
        return random.sample(rows, min(1, len(rows)))


def record(path, seeds):
    path.write_text(json.dumps({str(seed): History(seed).run() for seed in seeds}, indent=1, sort_keys=True) + "\n")


def compare(old_path, new_path):
    """Print how each history differs, and return the seeds of those that do."""
    old, new = (json.loads(path.read_text()) for path in (old_path, new_path))
    seeds = sorted({*old, *new}, key=int)
    differing = [seed for seed in seeds if old.get(seed) != new.get(seed)]
    for seed in differing:
        texts = (json.dumps(recording.get(seed), indent=1, sort_keys=True).splitlines() for recording in (old, new))
        print(*unified_diff(*texts, f"{old_path}, seed {seed}", f"{new_path}, seed {seed}", lineterm=""), sep="\n")
    print(f"{len(differing)} of {len(seeds)} histories differ.")
    return differing


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(dest="command", required=True)
    recording = commands.add_parser("record", help="run histories, and write where they end")
    recording.add_argument("file", type=Path)
    recording.add_argument("--count", type=int, default=200)
    recording.add_argument("--first", type=int, default=0, help="the first seed")
    comparing = commands.add_parser("compare", help="show how two recordings differ, and exit 1 if they do")
    comparing.add_argument("files", type=Path, nargs=2)
    arguments = parser.parse_args()
    if arguments.command == "compare":
        return 1 if compare(*arguments.files) else 0
    record(arguments.file, range(arguments.first, arguments.first + arguments.count))
    return 0


if __name__ == "__main__":
    sys.exit(main())
