"""The cluster as far as a plan depends on it: Services with what we keep on them, nodes, and addresses in use."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

from msgspec import field

from .addresses import AddressSet, Destination, Port, parse_address, parse_destination
from .annotations import Annotations, Closes, InvalidAnnotation
from .records import Address, Record, replace
from .site import Refresh, Site
from .state import State, Verdict

ANNOTATION = "opnsense.org/assigned-addresses"
"""It holds the claim, a stored format: `uid=UID addresses=FRONTEND[@POOL],...`."""

Claim = Mapping[Destination, str]
"""Each frontend, with the pool that the Service asked for when it got there.

Remembering the pool tells a changed request, which moves a Service, from an edited pool, which must not.
"""


def read_claim(text: str, uid: str) -> Claim:
    """Tenants can write the annotation, so what is malformed or names another UID is no claim."""
    match = re.fullmatch(r"uid=(\S+) addresses=(\S{1,1024})", text.strip())
    if not match or match[1] != uid:
        return {}
    entries = (entry.partition("@") for entry in match[2].split(","))
    return {destination: pool for written, _, pool in entries if (destination := parse_destination(written))}


def write_claim(claim: Claim, uid: str) -> str:
    entries = ",".join(f"{destination}@{pool}" if pool else str(destination) for destination, pool in claim.items())
    return f"uid={uid} addresses={entries}" if claim else ""


DEFAULT_CLASS = "opnsense.org/opnsense-lb"
FINALIZER_PREFIX = "publish.opnsense.org/"
CLAIM = "opnsense.org/publish-claim"
SHOWN = "opnsense.org/published-addresses"


class Publishing(Record):
    """A Service has this if it asks this instance to publish it, or to name another load balancer's address."""

    targets: tuple[Address, ...] = ()  # what another load balancer shows in its status
    waits_for: str = ""  # the finalizer of another instance, which has not let go of it yet
    doubt: str = ""  # why it is not known whether it still asks. It keeps what it has, and gains nothing.


class PublishedState(Record):
    """What publishing keeps on a Service."""

    has_finalizer: bool = False
    claim: str = ""
    shown: str = ""

    @property
    def addresses(self) -> tuple[Address, ...]:
        return tuple(filter(None, map(parse_address, self.shown.split(","))))


MARK = "opnsense.org/taken-over"
REWRITES = "opnsense.org/status-rewrites"

# So many rewrites of a status, with never a quiet spell between two, mean that another controller is at work.
_MOST_REWRITES, _QUIET_SECONDS = 3, 3600
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 60, 300


class Takeover(Record):
    """What we keep on a Service that has no class. Another load balancer may think that it serves it too."""

    is_marked: bool = False
    shown: tuple[Address, ...] = ()  # the status as we last wrote it
    rewrites: int = 0  # how often someone else has overwritten that
    rewritten_at: int = 0  # Unix time, by the API server's clock
    tried: tuple[Address, ...] = ()  # the status that we wrote as a trial, before the firewall served it

    @property
    def is_contested(self) -> bool:
        return self.rewrites >= _MOST_REWRITES and not self.shown

    def is_waiting(self, now: int) -> bool:
        """Whether it is too early to try its status again."""
        wait = _FIRST_WAIT_SECONDS << min(self.rewrites - _MOST_REWRITES, 8) if self.is_contested else 0
        return 0 <= now - self.rewritten_at < min(wait, _LONGEST_WAIT_SECONDS)

    def rewritten(self, now: int) -> Takeover:
        rewrites = 1 + (self.rewrites if now - self.rewritten_at < _QUIET_SECONDS else 0)
        return replace(self, shown=self.shown if rewrites < _MOST_REWRITES else (), rewrites=rewrites, rewritten_at=now)

    def contested(self, now: int) -> Takeover:
        """The record after a rewrite that came at once, which proves that another controller is at work."""
        return replace(self, shown=(), tried=(), rewrites=max(self.rewrites + 1, _MOST_REWRITES), rewritten_at=now)


class TakeoverStep(Record):
    """What one pass does about a Service that has no class."""

    record: Takeover  # goes on the Service with its claim
    trial: tuple[Address, ...] = ()  # goes in its status first. Nothing is made for it unless that stays.
    is_held_back: bool = False  # its status stays as it is, and the firewall leaves its address alone


class Readiness(Record):
    """Our Ready condition."""

    ready: bool
    reason: str
    message: str


DNS_TARGETS = ("external-dns.alpha.kubernetes.io/target", "external-dns.kubernetes.io/target")
DNS_TARGET_WRITTEN = "opnsense.org/dns-target-written"


class DnsTarget(Record):
    """External-dns's annotation on a Service, under each of its two names."""

    values: tuple[str, ...] = ("", "")
    written: str = ""  # what we last put there

    @property
    def is_anothers(self) -> bool:
        return any(value not in ("", self.written) for value in self.values)

    def patch_for(self, target: str) -> dict[str, str | None]:
        """The annotations to change. What someone else wrote stays."""
        present = dict(zip((*DNS_TARGETS, DNS_TARGET_WRITTEN), (*self.values, self.written), strict=True))
        target = "" if self.is_anothers else target
        return {
            name: target or None for name, value in present.items() if value in ("", self.written) and value != target
        }


class ServiceState(Record):
    """Which Service this is, and what we keep on it."""

    key: str  # namespace/name
    uid: str
    has_class: bool = True  # or it has none, and is served as if it had ours
    finalizers: tuple[str, ...] = ()
    claim: str = ""
    addresses: tuple[Address, ...] = ()
    # The status holds something that we would not write: a host name, or an ipMode other than Proxy.
    status_altered: bool = False
    condition_types: tuple[str, ...] = ()
    readiness: Readiness | None = None
    published: PublishedState = PublishedState()
    takeover: Takeover | None = None  # only if it has no class
    dns_target: DnsTarget = DnsTarget()

    def shows(self, addresses: tuple[Address, ...]) -> bool:
        """Whether its status is just what we would write for these."""
        return self.addresses == addresses and not self.status_altered

    @property
    def served_on(self) -> tuple[Address, ...]:
        """Another load balancer's Service is served once it is published."""
        return self.addresses if self.has_class else self.published.addresses

    @property
    def is_arriving(self) -> bool:
        """It has no class, and we show no address on it yet."""
        return bool(self.takeover and not self.takeover.shown)

    @property
    def has_anothers_status(self) -> bool:
        """It has no class, and its status is not as we left it. We never empty such a status."""
        return bool(self.takeover and not self.shows(self.takeover.shown))

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]


class ServicePort(Record):
    number: int
    protocol: str
    node_port: int | None
    name: str = ""

    @property
    def port(self) -> Port:
        return Port(self.number, self.protocol)


class Endpoints(Record):
    """The nodes on which a Service's pods have an address of one family, and serve certain ports."""

    family: int
    ready: tuple[str, ...]  # for a Service with host ports, that of its oldest pod first
    draining: tuple[str, ...]
    ports: frozenset[str] = frozenset()  # by the names that they have in the Service


class Service(Annotations):
    """What it asks for is in the fields of `Annotations`."""

    current: ServiceState
    created: str
    ports: tuple[ServicePort, ...]
    deleting: bool = False
    families: tuple[int, ...] = (4,)
    needs_all_families: bool = False
    local: bool = False
    sticky: bool = False
    invalid_annotations: tuple[InvalidAnnotation, ...] = ()
    publishing: Publishing | None = None
    matching_pools: tuple[str, ...] = ()  # by their service_selector
    pods: tuple[Endpoints, ...] = ()  # read only if it `follows_pods`
    # Pairs of "address", "ports" or "sources", and the field manager that last set it. The loop hashes a Service.
    managers: tuple[tuple[str, str], ...] = ()

    def annotation_errors(self, *closes: Closes) -> list[str]:
        return [invalid.message for invalid in self.invalid_annotations if invalid.closes in closes]

    @property
    def follows_pods(self) -> bool:
        """Whether its traffic goes only to the nodes of its pods."""
        return self.local or bool(self.host_ports)

    def serving(self, family: int, port_name: str | None = None) -> tuple[Endpoints, ...]:
        """Those that have this port, or any. Where none names a port, nothing is known of ports."""
        own = tuple(endpoints for endpoints in self.pods if endpoints.family == family)
        is_by_port = port_name is not None and any(endpoints.ports for endpoints in own)
        return tuple(endpoints for endpoints in own if port_name in endpoints.ports) if is_by_port else own

    def endpoints(self, family: int, port_name: str | None = None) -> Endpoints:
        serving = self.serving(family, port_name)
        ready = dict.fromkeys(node for endpoints in serving for node in endpoints.ready)
        draining = dict.fromkeys(node for endpoints in serving for node in endpoints.draining)
        return Endpoints(family, tuple(ready), tuple(draining))

    @property
    def key(self) -> str:
        return self.current.key

    @property
    def leaving(self) -> bool:
        """It is to have no primary frontend."""
        return self.deleting or not self.current.has_class

    @property
    def asks_only_for_names(self) -> bool:
        """It is another load balancer's. We keep nothing on it, since a name that outlives it opens nothing."""
        is_to_publish = self.publish_pools is not None or self.annotation_errors("publish")
        return bool(self.publishing and not self.current.has_class and not is_to_publish)

    @property
    def stays(self) -> bool:
        """We serve it, or publish it."""
        return not self.leaving or bool(self.publishing)


EXCLUSION_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"

# The values of `Node.why_not` that code tells apart.
NOT_READY = "is not Ready"
NO_NETWORK = "has the condition NetworkUnavailable"


class Node(Record):
    name: str
    addresses: tuple[Address, ...]  # one of each family: the first InternalIP, until `on_site` has chosen
    eligible: bool = True
    why_not: str = ""  # such as "is not Ready"
    # What the health checks say. "draining" takes no new connections; "dead" has lost its running ones too.
    health: Literal["alive", "draining", "dead"] = "alive"
    # Kubernetes takes it to be fit, so it gets the traffic that no eligible node can take.
    is_last_resort: bool = False
    is_excluded: bool = False  # it has the exclusion label, and gets only traffic that no other node can take
    candidates: tuple[Address, ...] = ()  # every InternalIP, and then every ExternalIP

    def held_back(self, why: str) -> Node:
        return replace(self, eligible=False, why_not=why, is_last_resort=True)


NODE_ADDRESS = "a node's address"


class Use(Record):
    """Addresses that something in the cluster has."""

    addresses: AddressSet
    what: str  # such as "a node's address"
    service: str = ""  # the Service that merely lists them, if that is the use
    is_external_ip: bool = False


class Cluster(Record):
    id: str
    services: tuple[Service, ...] = ()
    nodes: tuple[Node, ...] = ()
    # The lock's flag: "yes" if a pass may have saved without applying, "unknown" if the lock is new.
    unapplied: str = "no"
    uses: tuple[Use, ...] = ()
    other_classes: dict[str, str] = field(default_factory=dict)  # of the LoadBalancer Services that are not ours
    unreadable: dict[str, str] = field(default_factory=dict)  # why, by watched namespace
    state: State = State()
    now: int = 0  # Unix time, by the API server's clock, which all runners share
    applied: tuple[str, ...] = ()  # the kinds that the flag leaves out, and "sync" if the backup firewall is up to date
    reverted: tuple[str, ...] = ()  # digests of the changes that were reverted, and are not to be tried again yet
    refreshes: tuple[Refresh, ...] = ()
    node_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    @cached_property
    def node_addresses(self) -> AddressSet:
        """Also of the nodes that the selector leaves out."""
        others = (use.addresses for use in self.uses if use.what == NODE_ADDRESS)
        return AddressSet.of(
            [*(address for node in self.nodes for address in (*node.addresses, *node.candidates)), *others]
        )


UNREACHABLE = "has no address on an inside subnet or route of the firewall"


def on_site(nodes: Sequence[Node], site: Site) -> tuple[Node, ...]:
    """Each at its first address that the firewall can reach. A family in which it reaches no node stays as it is."""
    families = {address.version for node in nodes for address in node.candidates if address in site.reachable}

    def placed(node: Node) -> Node:
        chosen = {address.version: address for address in node.addresses if address.version not in families}
        chosen |= {address.version: address for address in reversed(node.candidates) if address in site.reachable}
        if (addresses := tuple(chosen[family] for family in sorted(chosen))) == node.addresses:
            return node
        is_cut_off = not addresses and node.eligible
        return replace(node, addresses=addresses, why_not=UNREACHABLE if is_cut_off else node.why_not)

    return tuple(map(placed, nodes))


WHY_OUT: Mapping[Verdict, str] = {
    "draining": "answers its health check with 503",
    "dead": "does not answer its health check",
}


def with_verdicts(nodes: Iterable[Node], verdicts: Mapping[str, Verdict]) -> tuple[Node, ...]:
    return tuple(_judged(node, verdicts[node.name]) if node.name in verdicts else node for node in nodes)


def _judged(node: Node, verdict: Verdict) -> Node:
    return replace(node.held_back(WHY_OUT[verdict]) if node.eligible else node, health=verdict)
