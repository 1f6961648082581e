"""The cluster, as far as a plan depends on it."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..public_names import public_as
from .addresses import Address
from .memory import Memory
from .ports import Port


@dataclass(frozen=True)
class Readiness:
    """Our Ready condition."""

    ready: bool
    reason: str
    message: str


@dataclass(frozen=True)
class ServiceState:
    """Which Service this is, and what we keep on it."""

    key: str  # namespace/name
    uid: str
    has_class: bool = True
    finalizers: tuple[str, ...] = ()
    claim: str = ""
    addresses: tuple[Address, ...] = ()
    # The status holds something that we would not write: a host name, or an ipMode other than Proxy.
    status_altered: bool = False
    condition_types: tuple[str, ...] = ()
    readiness: Readiness | None = None

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]


@dataclass(frozen=True)
class ServicePort:
    number: int
    protocol: str
    node_port: int | None

    @property
    def port(self) -> Port:
        return Port(self.number, self.protocol)


@dataclass(frozen=True)
class Service:
    current: ServiceState = field(metadata=public_as("record"))
    created: str
    ports: tuple[ServicePort, ...]
    deleting: bool = False
    families: tuple[int, ...] = (4,)
    needs_all_families: bool = False
    local: bool = False
    sticky: bool = False
    # What it asks for, as its author wrote it.
    pool: str = ""
    addresses: str = ""
    sharing_key: str = ""
    source_ranges: tuple[str, ...] = ()
    # Where its pods run. Read only for externalTrafficPolicy: Local.
    ready_nodes: tuple[str, ...] = ()
    draining_nodes: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return self.current.key

    @property
    def leaving(self) -> bool:
        return self.deleting or not self.current.has_class


@dataclass(frozen=True)
class Node:
    name: str
    addresses: tuple[Address, ...]  # the first InternalIP of each family
    eligible: bool = True


@dataclass(frozen=True)
class Cluster:
    id: str
    services: tuple[Service, ...] = ()
    nodes: tuple[Node, ...] = ()
    # The lock's flag: "yes" if a pass may have saved without applying, "unknown" if the lock is new.
    unapplied: str = "no"
    memory: Memory = field(default_factory=Memory)
    now: int = 0  # Unix time, by the API server's clock, which all runners share
    applied: tuple[str, ...] = ()  # the kinds that the flag leaves out, and "sync" if the backup firewall is up to date
