"""The table of a pool's keys, and the list of pools as people type it. forms.py says how to write a row."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from ipaddress import IPv6Address
from itertools import pairwise
from typing import Annotated, Any

from ..model import parsing
from ..model.addresses import AddressSet, Port, PortRange, Ports, covered
from ..model.errors import quoted
from ..model.records import Address, Record, replace
from ..model.site import HOST_PARTS, host_part
from . import pool_forms
from .forms import FLAG, STRING, Form, one_of, settings_in, spell_rows
from .namespaces import NAMESPACE_PATTERNS, admits
from .pool_forms import Reservation, Sources
from .selectors import SERVICE_SELECTORS, Selector

MOST_POOLS = 256
NO_POOL = "there is no pool; list one, or set VIP_POOL=203.0.113.10-203.0.113.20"

SHARED_ADDRESS = "vip"
"""`{vip: ADDRESS}` stands for the environment's VIP, which no list of pools can express."""


class Pool(Record):
    name: Annotated[str, pool_forms.POOL_NAME] = "default"
    """The name by which Services ask for the pool."""
    addresses: Annotated[AddressSet, pool_forms.ADDRESSES] = AddressSet()
    """Addresses, ranges and networks. Pools must not overlap. IPv6 addresses without a prefix, as in `::100-::1ff`,
    follow the interface's prefix."""
    interface: Annotated[str, pool_forms.INTERFACE] = ""
    """The firewall's interface, by identifier (`opt1`) or label (`DMZ`). Without it, the one whose subnet holds the
    addresses, or else `wan` if they are public."""
    reachable_from: Annotated[tuple[str, ...], pool_forms.INTERFACES] = ()
    """Further interfaces or groups on which our pass rule lets clients in. Only this opens an inside pool on a WAN."""
    mode: Annotated[str, one_of("alias", "existing", "interface", "proxy_arp")] = "alias"
    """`alias` makes a virtual IP for each address. `existing` makes none, which suits routed ranges. With `interface`,
    Services that ask for the pool share the interface's own address. `proxy_arp`, for IPv4 without CARP, keeps the
    firewall's web interface from taking ports 80 and 443."""
    vhid: Annotated[int | None, pool_forms.VHID] = None
    """The CARP group that the virtual IPs join. Without it, the lowest one in their subnet."""
    auto_assign: Annotated[bool, FLAG] = True
    """If `false`, a Service must name the pool or one of its addresses."""
    shared: Annotated[bool, FLAG] = False
    """Let Services with different ports share an address without a sharing key."""
    share_across_namespaces: Annotated[bool, FLAG] = False
    """Let a sharing key count across namespaces."""
    service_selector: Annotated[tuple[Selector, ...], SERVICE_SELECTORS] = ()  # any of them may match
    """Give addresses only to Services with these labels, written as for `kubectl -l` or with `matchLabels` and
    `matchExpressions`. This is not access control, because tenants set their own labels."""
    namespaces: Annotated[tuple[str, ...], NAMESPACE_PATTERNS] = ()
    """Only these namespaces may use the pool. Patterns such as `team-a-*` work."""
    ports: Annotated[tuple[PortRange, ...], pool_forms.PORT_RANGES] = ()
    """Only these ports may be opened, such as `443` or `27000-27020/udp`. Mode `interface` requires it."""
    max_per_namespace: Annotated[int | None, pool_forms.COUNT] = None
    """How many addresses one namespace may hold. A dual-stack Service holds two."""
    source_ranges: Annotated[Sources, pool_forms.SOURCE_RANGES] = Sources()
    """Only these clients may connect: ranges, and up to 16 of the firewall's aliases. A Service can only narrow them.
    With no alias, a family that has no range is closed."""

    deny_from: Annotated[tuple[str, ...], pool_forms.DENIED] = ()
    """Up to 8 of the firewall's aliases whose members may not reach the pool's Services."""

    host_ports: Annotated[tuple[PortRange, ...], pool_forms.PORT_RANGES] = ()
    """The ports that `opnsense.org/host-ports` may ask for. They lead to a node itself, whatever listens there."""
    reservations: Annotated[tuple[Reservation, ...], pool_forms.RESERVATIONS] = ()
    """A mapping from `NAMESPACE/NAME` to an address, or one of each family, that only this Service gets."""
    log: Annotated[bool, FLAG] = False
    """Have the port forwards log their packets."""
    publish: Annotated[bool, FLAG] = False
    """Allow `opnsense.org/publish` to name this pool."""
    publish_targets: Annotated[AddressSet, pool_forms.TARGETS] = AddressSet()
    """Another load balancer's ranges, to which the firewall may forward when it publishes that balancer's Services.
    IPv6 addresses without a prefix follow that of the nodes' interface."""

    # The pool comes from the environment's VIP. Its mode is `existing` if the administrator has made that virtual IP.
    may_exist: bool = False
    # These are set once a pool that follows a prefix is placed on the site.
    prefix: Address | None = None  # its first address
    outdated: AddressSet = AddressSet()  # its addresses in other prefixes, and in none. They are not handed out.

    @property
    def makes_virtual_ips(self) -> bool:
        return self.mode in ("alias", "proxy_arp")

    @cached_property
    def host_parts(self) -> AddressSet:
        return self.addresses & HOST_PARTS

    @property
    def lacks_prefix(self) -> bool:
        return bool(self.host_parts and not self.outdated)

    def in_its_prefix(self, address: Address) -> Address:
        """The address with the same host part in the pool's present prefix, if the pool follows one."""
        return (
            IPv6Address(int(self.prefix) + int(host_part(address)))
            if self.prefix and address in self.outdated
            else address
        )

    def admits(self, namespace: str) -> bool:
        return admits(self.namespaces, namespace)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return any(selector.matches(labels) for selector in self.service_selector)

    def selects(self, matching_pools: Collection[str]) -> bool:
        """Whether it is for a Service whose labels match the selectors of these pools."""
        return not self.service_selector or self.name in matching_pools

    def has_family(self, family: int) -> bool:
        return self.mode == "interface" or bool(self.addresses.family(family))

    def allows_all(self, ports: Iterable[Port]) -> bool:
        return not self.ports or all(map(self.allows, ports))

    @cached_property
    def allowed_host_ports(self) -> Ports:
        return Ports(port for ports in self.host_ports for port in ports.as_ports())

    def allows(self, port: Port) -> bool:
        return not self.ports or covered(port, self.ports)


POOL_KEYS = settings_in(Pool)


def read_pools(value: object) -> tuple[Pool, ...]:
    if not value:
        raise ValueError(NO_POOL)
    if isinstance(value, Mapping) and list(value) == [SHARED_ADDRESS] and isinstance(value[SHARED_ADDRESS], str):
        return (_shared_address_pool(value[SHARED_ADDRESS]),)
    entries = _entries(value)
    if len(entries) > MOST_POOLS:
        raise ValueError(f"{len(entries)} pools are more than the limit of {MOST_POOLS}; merge some")
    pools = tuple(map(_pool, entries))
    _refuse_repeats(pools)
    _refuse_overlaps([replace(pool, addresses=pool.addresses - HOST_PARTS) for pool in pools])
    for interface in {pool.interface.lower() for pool in pools if pool.host_parts}:
        _refuse_overlaps([pool for pool in pools if pool.interface.lower() == interface])
    _refuse_bad_reservations(pools)
    return pools


def _shared_address_pool(typed: str) -> Pool:
    addresses = pool_forms.ADDRESSES.read(typed)
    if addresses.size != 1:
        raise ValueError(f"{quoted(typed)} is not one address; use VIP_POOL for several")
    return Pool(addresses=addresses, shared=True, may_exist=True)


def _entries(value: object) -> list[Mapping[Any, Any]]:
    """Besides a list of pools: the same as JSON, one pool, pools by name, or bare addresses."""
    if isinstance(value, str) and "{" in value:
        try:
            value = json.loads(value)
        except ValueError:
            raise ValueError(f"{quoted(value)} is neither addresses nor JSON; write a list of pools") from None
        except RecursionError:
            raise ValueError(parsing.TOO_DEEP) from None
        parsing.check_size(value)
    if isinstance(value, Mapping):
        by_name = all(isinstance(entry, Mapping) for entry in value.values())
        return [{"name": name, **entry} for name, entry in value.items()] if by_name else [value]
    if isinstance(value, list | tuple) and any(isinstance(entry, Mapping) for entry in value):
        for entry in value:
            if not isinstance(entry, Mapping | None):
                raise ValueError(f"{quoted(entry)} is not a pool; put it under a pool's addresses")
        return [entry for entry in value if entry is not None]
    return [{"addresses": value}]


def _pool(entry: Mapping[Any, Any]) -> Pool:
    given = {str(key).strip().lower().replace("-", "_"): value for key, value in entry.items()}
    where = f"pool {quoted(given.get('name') or 'default')}"
    values = {}
    for key, value in given.items():
        if key not in POOL_KEYS:
            raise ValueError(f"{where}: unknown key {quoted(key)}; {parsing.suggestion(key, POOL_KEYS)}")
        try:
            if value not in (None, ""):
                values[key] = POOL_KEYS[key].form.read(value)
        except ValueError as error:
            raise ValueError(f"{where}: {error}" if key == "addresses" else f"{where}: {key} {error}") from None
    if values.get("vhid") and values.get("mode", "alias") != "alias":
        raise ValueError(f"{where} makes no address that could join a CARP group; remove vhid, or use the mode alias")
    if values.get("mode") == "proxy_arp" and values.get("addresses", AddressSet()).family(6):
        raise ValueError(f"{where}: IPv6 has no ARP; put those addresses in a pool with the mode alias")
    if values.get("mode") != "interface":
        if not values.get("addresses"):
            raise ValueError(f"{where} has no addresses; list some, such as 203.0.113.10-203.0.113.20")
        return Pool(**values)
    if values.get("addresses"):
        raise ValueError(f"{where} uses its interface's own address; remove its addresses, or change its mode")
    if not values.get("ports"):
        raise ValueError(f"{where} uses the firewall's own address; list the ports that Services may take there")
    if values.get("auto_assign") or not values.get("shared", True):
        raise ValueError(f"{where} is always shared and never assigned unasked; remove auto_assign and shared")
    return Pool(**{"interface": "wan", **values, "shared": True, "auto_assign": False})


def _refuse_repeats(pools: tuple[Pool, ...]) -> None:
    names: set[str] = set()
    on_interface: dict[str, Pool] = {}
    for pool in pools:
        if pool.name in names:
            raise ValueError(f'two pools are named "{pool.name}"; give each its own name')
        names.add(pool.name)
        if pool.mode == "interface" and (first := on_interface.setdefault(pool.interface.lower(), pool)) is not pool:
            raise ValueError(
                f'pools "{first.name}" and "{pool.name}" are both the address of {first.interface}; merge them'
            )


def _refuse_overlaps(pools: Sequence[Pool]) -> None:
    """Sorting the spans spares trying each pair of pools."""
    spans = sorted((span, position) for position, pool in enumerate(pools) for span in pool.addresses.spans)
    for ((_, last), lower), ((first, _), higher) in pairwise(spans):
        if first <= last:
            one, other = pools[min(lower, higher)], pools[max(lower, higher)]
            common = one.addresses & other.addresses
            raise ValueError(
                f'pools "{one.name}" and "{other.name}" overlap in {common}; keep each address in one pool'
            )


def _refuse_bad_reservations(pools: tuple[Pool, ...]) -> None:
    seen = set()
    for pool in pools:
        for reservation in pool.reservations:
            service, address = reservation.service, reservation.address
            namespace = service.partition("/")[0]
            what = f'pool "{pool.name}" reserves {address} for {service}'
            if address not in pool.addresses:
                raise ValueError(f"{what}, but does not hold it; add it to the pool's addresses, or reserve another")
            if not pool.admits(namespace):
                raise ValueError(f"{what}, but is closed to that namespace; add {namespace} to the pool's namespaces")
            if (pool.name, service, address.version) in seen:
                raise ValueError(f"{what}, which has another IPv{address.version} reservation there; keep one")
            seen.add((pool.name, service, address.version))


def spell_pool(pool: Pool) -> dict[str, Any]:
    return {key: value for key, value in spell_rows(POOL_KEYS, pool).items() if value not in (None, "", [], {})}


def _spell_pools(pools: tuple[Pool, ...]) -> Any:
    if pools and pools[0].may_exist:
        return {SHARED_ADDRESS: str(pools[0].addresses)}
    return [spell_pool(pool) for pool in pools]


_KEY_SCHEMAS = {key: row.form.schema for key, row in POOL_KEYS.items()}
_ENTRY = {"type": "object", "additionalProperties": False, "properties": _KEY_SCHEMAS}
_LIST_OR_SHARED_ADDRESS = {
    "type": ["array", "object"],
    "if": {"required": [SHARED_ADDRESS]},
    "then": {"additionalProperties": False, "properties": {SHARED_ADDRESS: STRING}},
    "else": {"type": "array"},
    "items": _ENTRY,
}
POOLS = Form(read_pools, _LIST_OR_SHARED_ADDRESS, _spell_pools)
