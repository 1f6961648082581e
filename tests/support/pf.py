"""What tests of live tables, states and loaded rules have in common."""

from opnsense_lab.manifests import endpoint_slice
from opnsense_lab.simulator import FIREWALL_LOG, FIREWALL_STATISTICS, PF_TABLES, SHOW_STATES, SYSTEM_STATUS, User

PF_PRIVILEGES = frozenset({PF_TABLES, SHOW_STATES, FIREWALL_STATISTICS, SYSTEM_STATUS, FIREWALL_LOG})
ONE, TWO, THREE = "192.0.2.11", "192.0.2.12", "192.0.2.13"
POOL = "opnsense.org/pool"
MIXED_POOLS = [
    {"name": "public", "addresses": "203.0.113.10-20"},
    {"name": "in", "addresses": "192.0.2.100-110", "interface": "lan", "auto_assign": False},
    {"name": "home", "mode": "interface", "interface": "wan", "ports": ["8443/tcp", "8444/tcp"], "auto_assign": False},
]
"""Forwards of the second have twins, and those of the third have guards."""


def grant(world, but=()):
    """Give the API user every privilege for pf, except these."""
    had = world.firewall.users["key"].privileges
    world.firewall.users["key"] = User("key", "secret", (had | PF_PRIVILEGES) - set(but))


def move_pods(world, name, *nodes):
    world.create(endpoint_slice(name, *nodes))


def saved_backends(world, name):
    """Where its traffic would go after a reboot."""
    rows = {each["name"]: each["content"].split() for each in world.firewall.saved.aliases.values()}
    entries = (each for rule in world.rules(name) for each in rows[rule["target"]])
    return sorted({address for each in entries for address in rows.get(each, [each])})


def asked(world, part_of_path):
    return [path for _, path in world.firewall.requests if part_of_path in path]


def reasons(world):
    return sorted({each.reason for each in world.summary.problems})


def after_each_request(world, check):
    def checking(_, proceed):
        answer = proceed()
        check()
        return answer

    world.firewall.intercept = checking
