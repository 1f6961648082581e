"""What an administrator may do to the settings in a history. Each edit changes a World's `settings` in place."""

from copy import deepcopy

from core.oracle import admits, holds

# So few of everything that Services keep running into each other.
BLOCKS = {
    "192.0.2.240-192.0.2.241": "inside",
    "2001:db8:2::f0": None,
    "203.0.113.1-203.0.113.3": "two",
    "203.0.113.10-203.0.113.11": "one",
    "203.0.113.12": "one",
    "2001:db8:1::10": "one",
    "2001:db8:9::/64": "three",
    "10.9.0.1-10.9.0.2": "three",
}
PUBLIC_BLOCKS = ["203.0.113.100-203.0.113.101", "203.0.113.102-203.0.113.103", "2001:db8:1::100/126"]
WHOLE_LAN = ["192.0.2.0/24", "2001:db8:2::/64"]
DOMAINS = ["home.example", {"name": "team.example", "namespaces": ["team"]}]
POOL, PUBLISH = "opnsense.org/pool", "opnsense.org/publish"

# In these tables, None deletes the key.
LIMITS = {
    "namespaces": [None, [], ["team"], ["default"], ["t*"], ["*"], ["misspelt"]],
    "ports": [None, ["80/tcp", "53/udp"], ["80/tcp", "443/tcp"], ["443/tcp"]],
    "source_ranges": [None, [], ["10.1.0.0/20", "fd00::/16"], ["10.1.0.0/24"], ["172.16.0.0/12"]],
    "max_per_namespace": [None, 1, 2],
}
POOL_KEYS = LIMITS | {
    "mode": [None, "existing"],
    "interface": [None, "wan", "DMZ", "lan", "misspelt"],
    "shared": [None, True, False],
    "auto_assign": [None, True, False],
}
PUBLISHING_KEYS = {
    "publish": [True, True, False, None],
    "publish_targets": [WHOLE_LAN, WHOLE_LAN, ["192.0.2.200"], [], None],
}
LAN_SETTINGS = {"hairpin": [True, True, False, None], "dns_domains": [DOMAINS, DOMAINS, DOMAINS[:1], [], None]}


def pairs(table):
    return [(key, value) for key, values in table.items() for value in values]


def first_pools():
    pools = [{"name": "inside", "interface": "lan", "auto_assign": False}]
    pools += [{"name": "one"}, {"name": "two"}, {"name": "three", "interface": "wan"}]
    return [pool | {"addresses": [block for block in BLOCKS if BLOCKS[block] == pool["name"]]} for pool in pools]


def publishing_pools():
    publishing = {"publish": True, "publish_targets": WHOLE_LAN}
    return [
        {"name": "out", "addresses": PUBLIC_BLOCKS, "auto_assign": False} | publishing,
        {"name": "own", "mode": "interface", "interface": "opt1", "ports": ["80/tcp", "443/tcp"]} | publishing,
    ]


def interface_pool():
    return {"name": "home", "mode": "interface", "interface": "wan", "ports": ["80/tcp", "443/tcp"]}


def set_key(mapping, key, value):
    mapping[key] = value
    if value is None:
        del mapping[key]


def set_pool_key(settings, name, key, value):
    for pool in _named(settings, name):
        is_fixed = key in ("mode", "interface", "shared", "auto_assign") or (key == "ports" and not value)
        if not (pool.get("mode") == "interface" and is_fixed):
            set_key(pool, key, value)
    _drop_what_is_invalid(settings)


def move_block(settings, block, name):
    """Put the addresses in that pool, which is made if need be, or with None in no pool."""
    if name is None and [pool.get("addresses") for pool in settings["pools"]] == [[block]]:
        return
    if name and not _named(settings, name):
        settings["pools"].append({"name": name, "addresses": []})
    for pool in settings["pools"]:
        if "addresses" in pool:
            pool["addresses"] = sorted({*pool["addresses"]} - {block} | ({block} if pool["name"] == name else set()))
    _drop_what_is_invalid(settings)


def delete_pool(settings, name):
    """The last pool in use stays, since settings with no pools are no policy, and with none in use they fail."""
    others = [pool for pool in settings["pools"] if pool["name"] != name]
    if any(pool.get("interface") != "misspelt" for pool in others):
        settings["pools"] = others


def add_pool(settings, pool, position):
    """It replaces the pools whose name or addresses it has."""
    for block in pool.get("addresses", ()):
        move_block(settings, block, None)
    others = [other for other in settings["pools"] if other["name"] != pool["name"] and not _overlap(pool, other)]
    settings["pools"] = [*others[:position], deepcopy(pool), *others[position:]]


def swap_names(settings, old, new):
    for pool in settings["pools"]:
        pool["name"] = {old: new, new: old}.get(pool["name"], pool["name"])


def swap_names_in_annotations(world, old, new):
    for name, manifest in list(world.services.items()):
        for annotation in manifest["metadata"]["annotations"].keys() & {POOL, PUBLISH}:
            pools = manifest["metadata"]["annotations"][annotation].split(",")
            world.edit(name, annotations={annotation: ",".join({old: new, new: old}.get(pool, pool) for pool in pools)})


def reserve(settings, name, address):
    """With None, the Service has no reservation."""
    service = name if "/" in name else f"default/{name}"
    for pool in settings["pools"]:
        set_key(pool.setdefault("reservations", {}), service, address)
    _drop_what_is_invalid(settings)


def _named(settings, name):
    return [pool for pool in settings["pools"] if pool["name"] == name]


def _overlap(pool, other):
    ours, theirs = (set(one.get("addresses") or [one["interface"]]) for one in (pool, other))
    return bool(ours & theirs)


def _drop_what_is_invalid(settings):
    settings["pools"] = [pool for pool in settings["pools"] if pool.get("addresses") != []]
    for pool in settings["pools"]:
        reserved = pool.get("reservations", {}).items()
        valid = {key: address for key, address in reserved if holds(pool, address) and admits(pool, key.split("/")[0])}
        set_key(pool, "reservations", valid or None)
