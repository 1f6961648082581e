"""What pf, the firewall's packet filter, holds apart from the saved configuration: tables, states and loaded rules."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from functools import cached_property
from hashlib import sha256

from msgspec import field

from .addresses import EVERYWHERE, AddressSet, Port
from .notices import Notice
from .records import Address, Record, replace

_NOWHERE = AddressSet()


class PfTable(Record):
    name: str
    entries: tuple[str, ...]  # as pf lists them, which is the only spelling that it deletes


class Flow(Record):
    """`source` called `address` on `port`, and was sent to `backend` on `node_port`: the same, if untranslated."""

    id: str
    source: Address
    address: Address
    port: Port
    backend: Address
    node_port: int

    @property
    def key(self) -> str:
        return _key(self)


class Counters(Record):
    """Of one forward or several, since the filter was last loaded."""

    packets: int = 0
    bytes: int = 0
    states: int = 0

    def __add__(self, other: Counters) -> Counters:
        return Counters(self.packets + other.packets, self.bytes + other.bytes, self.states + other.states)


class Leftover(Record, order=True):
    """A forward that pf has, that names an alias of ours, and that no saved rule accounts for."""

    address: str  # "" for an interface's own
    family: int
    protocol: str
    port: int  # 0: not known
    node_port: int
    sources: str

    def __str__(self) -> str:
        where = f"{self.port or 'a port'}/{self.protocol} on {self.address or 'an address of the firewall'}"
        return f"{where} from {'anyone' if self.sources == 'any' else self.sources}"

    @property
    def digest(self) -> str:
        return sha256(f"{self} {self.family} {self.node_port}".encode()).hexdigest()[:8]


class Holder(Record):
    """A Service has or had these ports on this address."""

    service: str
    address: str  # as in a Leftover
    family: int
    ports: tuple[int, ...]


class PfView(Record):
    """What was read of pf."""

    tables: tuple[PfTable, ...] = ()
    tables_error: str = ""  # why one or all of them could not be read
    unloaded: tuple[str, ...] | None = None  # the uuids of our forwards that pf lacks; None: not read
    counters: Mapping[str, Counters | None] = field(default_factory=dict)  # by a forward's uuid; None: pf lacks it
    leftovers: tuple[Leftover, ...] = ()
    rules_error: str = ""
    is_old: bool = False  # before 26.1.11, so that a rule apply resets tables


class UnsavedTable(Record):
    """A live table differs from its saved list. Times are Unix times, by the API server's clock."""

    table: str
    since: int
    changed: int  # when its backends last changed; 0 if the firewall did not take the edit
    backends: str  # a digest


class StaleFlows(Record):
    """A forward, perhaps a former one, that may have states which it would no longer create."""

    service: str
    address: Address
    port: Port
    node_port: int
    backends: AddressSet = _NOWHERE  # those that it has lost; its own address, for the flows that came before it
    is_narrowed: bool = False  # it has lost sources, or is gone

    def on(self, port: Port) -> StaleFlows:
        """Only some of its ports."""
        return replace(self, port=port, node_port=self.node_port + port.number - self.port.number)

    def has(self, state: Flow) -> bool:
        return lane_of(self) == lane_of(state) and self.port.covers(state.port)

    @property
    def is_untranslated(self) -> bool:
        return self.address in self.backends

    @property
    def key(self) -> str:
        return _key(self)


def lane_of(flow: Flow | StaleFlows) -> tuple[Address, str, int]:
    """What all ports of one forward have in common."""
    return flow.address, flow.port.protocol, flow.node_port - flow.port.number


def _key(flow: Flow | StaleFlows) -> str:
    return f"{flow.address} {flow.port} {flow.node_port}"


class PfState(Record):
    differences: tuple[UnsavedTable, ...] = ()
    nodes: AddressSet = _NOWHERE  # those that may have states of ours
    stale_flows: tuple[StaleFlows, ...] = ()
    clear_after: int = 0  # until then the states are not searched again for those, since the search was too slow
    unloaded: tuple[str, ...] = ()  # digests of the forwards that pf lacks or keeps, even after another apply
    load_error: str = ""
    stopped: tuple[str, ...] = ()  # digests of the disabled forwards whose states have been seen to

    def difference_of(self, table: str) -> UnsavedTable | None:
        return self._differences.get(table)

    @cached_property
    def _differences(self) -> dict[str, UnsavedTable]:
        return {unsaved.table: unsaved for unsaved in self.differences}


class TableGoal(Record):
    """What one live table should hold."""

    name: str
    saved_in: str
    backends: tuple[str, ...]
    saved: tuple[str, ...]
    seen: tuple[str, ...] | None  # None: it is not a live table until this pass has saved it, or it cannot be read
    services: tuple[str, ...]
    is_usable: bool = True

    @property
    def needs_edit(self) -> bool:
        return self.seen is not None and set(self.seen) != set(self.backends)


class FlowFilter(Record):
    """Which states of some stale flows have to go."""

    stale: StaleFlows
    lost: AddressSet  # all that lead to these backends
    backends: AddressSet = _NOWHERE  # and those that lead to these,
    sources: AddressSet = EVERYWHERE  # unless they come from these,
    within: tuple[str, ...] = ()  # and are in each of these tables
    outside: tuple[str, ...] = ()  # and in none of these
    after_table: str = ""  # the live table whose edit is all that it waits for

    def ends(self, state: Flow, tables_with: Callable[[Address], Collection[str]]) -> bool:
        """For a state of the stale flows."""
        if state.backend not in self.backends or state.backend in self.lost:
            return state.backend in self.lost
        if state.source not in self.sources or not (self.within or self.outside):
            return state.source not in self.sources
        tables = tables_with(state.source)
        return any(name not in tables for name in self.within) or any(name in tables for name in self.outside)


class PfPlan(Record):
    now: int = 0
    is_old: bool = False
    tables: tuple[TableGoal, ...] = ()
    flow_filters: tuple[FlowFilter, ...] = ()
    verifies: bool = False
    is_blind: bool = False  # the key may not read the loaded rules
    holders: tuple[Holder, ...] = ()
    standing: tuple[Notice, ...] = ()  # how pf differs from the saved forwards, unless they are read back again
    retried: tuple[str, ...] = ()  # digests of the forwards for which this pass applies again
    must_remember: bool = False  # the writes destroy the last other record of some stale flows

    @property
    def has_work(self) -> bool:
        return bool(self.flow_filters) or any(goal.needs_edit for goal in self.tables)


class PfOutcome(Record):
    edited: tuple[str, ...] = ()  # tables
    uneditable: tuple[str, ...] = ()
    cleared: tuple[str, ...] = ()  # the keys of stale flows
    deleted_states: int = 0
    is_out_of_time: bool = False
    unloaded: tuple[str, ...] | None = None  # digests; None: the rules were not read back
    load_error: str = ""
    differences: tuple[Notice, ...] | None = None  # from the saved forwards; None: as the plan found them


class PfWatch(Record):
    """What the loop looks after until the next pass."""

    tables: tuple[PfTable, ...] = ()  # those that a reset would change
    seconds_to_pass: int = 0  # 0: nothing waits
    unloaded_forwards: int | None = None  # None: this pass does not know
    has_live_tables: bool = False  # whether any list of nodes can change without a save
