"""The table of annotations: what a Service may ask for, under our names and under other load balancers'.

Each field of `Annotations` is a row, and becomes a field of every `Service`. kube/annotations.py fills the fields, and
`make docs` generates the reference's table from their names and docstrings.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from inspect import get_annotations
from typing import Annotated, Any, Literal

from . import parsing
from .addresses import Port, Ports
from .errors import quoted
from .ownership import POOL
from .records import Record

Closes = Literal["address", "sources", "nothing", "hostnames", "publish"]
"""What a Service loses while an annotation is misspelt, is a label, or has a bad value. It always gets a Warning.

address: it gains no address, and keeps those that it has.
sources: nothing is forwarded to it.
nothing: it is served as if the annotation were not there.
hostnames: the same, but the Warning is shown with its host names.
publish: its published ports are closed.
"""

SPEC = "spec."
"""A name that starts like this is a field of the Service's spec. Its value need not be text."""


class Annotation:
    def __init__(
        self,
        *names: str,
        closes: Closes,
        parse: Callable[[Any], object] = str,
        decides: Literal["address", "ports", "sources"] | None = None,
        may_be_blank: bool = False,
    ) -> None:
        self.names = names  # The first that is set counts.
        self.closes = closes
        self.parse = parse  # It raises ValueError with the cause and the fix.
        self.decides = decides  # When this part of a Service's exposure changes, the log names who set the annotation.
        self.may_be_blank = may_be_blank  # Otherwise a blank value counts as not set.


MOST_ALLOWED, MOST_DENIED = 16, 8
MOST_HOST_RANGES = 8


def _pool_name(written: str) -> str:
    return parsing.text(written).lower()


def _pools_in_order(written: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(parsing.words(written.lower())))
    return names if names and all(re.fullmatch(POOL, name) for name in names) else (_pool_name(written),)


def _aliases(written: str, most: int) -> tuple[str, ...]:
    if not (names := parsing.aliases(written, most)):
        raise ValueError("it names no alias. Name one, or remove it")
    return names


def _host_ports(written: str) -> tuple[Port, ...]:
    entries = parsing.words(written)
    if len(entries) > MOST_HOST_RANGES:
        raise ValueError(f"{len(entries)} ranges are more than the limit of {MOST_HOST_RANGES}. Merge some")
    if unclear := next((entry for entry in entries if ":" in entry or "/" not in entry), None):
        raise ValueError(f"{quoted(unclear)} is not a range with its protocol. Write it like 49152-65535/udp")
    return tuple(Ports(port for entry in entries for port in parsing.port_range(entry).as_ports()).joined)


def _pool_names(written: str) -> tuple[str, ...]:
    return tuple(sorted(set(parsing.words(written.lower()))))


def _ranges(written: str | list[str]) -> tuple[str, ...]:
    return tuple(written.split(",") if isinstance(written, str) else written)


def _denies(written: str) -> bool:
    if written.lower() not in ("allow", "deny"):
        raise ValueError(f"{quoted(written)} is not known. Write allow or deny")
    return written.lower() == "deny"


def _port_entries(written: str) -> tuple[str, ...]:
    # A mapping such as "80: 3000" stays one entry, or half of it would select a port.
    joined = re.sub(r" ?([:=>\u2192]) ?", r"\1", " ".join(written.lower().split()))
    return tuple(dict.fromkeys(parsing.words(joined)))


PORTS = "opnsense.org/ports"
PUBLISH = "opnsense.org/publish"
PUBLISH_PORTS = "opnsense.org/publish-ports"


class Annotations(Record, kw_only=True):
    pools: Annotated[
        tuple[str, ...],
        Annotation(
            "opnsense.org/pool",
            "metallb.io/address-pool",
            "metallb.universe.tf/address-pool",
            "purelb.io/service-group",
            "purelb.io/address-pool",
            "eip.openelb.kubesphere.io/v1alpha2",
            "eip.porter.kubesphere.io/v1alpha2",
            "loxilb.io/poolSelect",
            "service.antrea.io/external-ip-pool",
            parse=_pools_in_order,
            closes="address",
            decides="address",
        ),
    ] = ()
    """The pool to take an address from. With up to four, it gets an address from each."""

    addresses: Annotated[
        tuple[str, ...],
        Annotation(
            "opnsense.org/addresses",
            "metallb.io/loadBalancerIPs",
            "metallb.universe.tf/loadBalancerIPs",
            "kube-vip.io/loadbalancerIPs",
            "lbipam.cilium.io/ips",
            "spec.loadBalancerIP",
            "io.cilium/lb-ipam-ips",
            "purelb.io/addresses",
            "eip.openelb.kubesphere.io/v1alpha1",
            "eip.porter.kubesphere.io/v1alpha1",
            "loxilb.io/staticIP",
            "projectcalico.org/loadBalancerIPs",
            parse=parsing.words,
            closes="address",
            decides="address",
        ),
    ] = ()
    """Particular addresses, up to four of each family"""

    sharing_key: Annotated[
        str,
        Annotation(
            "opnsense.org/sharing-key",
            "metallb.io/allow-shared-ip",
            "metallb.universe.tf/allow-shared-ip",
            "lbipam.cilium.io/sharing-key",
            "io.cilium/lb-ipam-sharing-key",
            "purelb.io/allow-shared-ip",
            closes="address",
        ),
    ] = ""
    """A *sharing key*. Services in one namespace with the same key share an address, if their ports differ."""

    shares_with: Annotated[
        tuple[str, ...],
        Annotation(
            "lbipam.cilium.io/sharing-cross-namespace",
            "io.cilium/lb-ipam-sharing-cross-namespace",
            parse=parsing.words,
            closes="nothing",
        ),
    ] = ()
    """Other namespaces in which its sharing key counts, or `*`. Each Service must name the other's."""

    source_ranges: Annotated[
        tuple[str, ...],
        Annotation(
            "spec.loadBalancerSourceRanges",
            "service.beta.kubernetes.io/load-balancer-source-ranges",
            parse=_ranges,
            closes="sources",
            decides="sources",
        ),
    ] = ()
    """Who may connect"""

    denies_source_ranges: Annotated[
        bool, Annotation("service.cilium.io/src-ranges-policy", parse=_denies, closes="sources", decides="sources")
    ] = False
    """With the value `deny`: anyone may connect except those ranges"""

    allow_from: Annotated[
        tuple[str, ...],
        Annotation(
            "opnsense.org/allow-from",
            parse=partial(_aliases, most=MOST_ALLOWED),
            closes="sources",
            decides="sources",
            may_be_blank=True,
        ),
    ] = ()
    """Up to 16 of the firewall's aliases whose members may connect, besides those ranges"""

    deny_from: Annotated[
        tuple[str, ...],
        Annotation(
            "opnsense.org/deny-from", parse=partial(_aliases, most=MOST_DENIED), closes="sources", decides="sources"
        ),
    ] = ()
    """Up to 8 of the firewall's aliases whose members may not connect, whatever else allows them"""

    host_ports: Annotated[
        tuple[Port, ...], Annotation("opnsense.org/host-ports", parse=_host_ports, closes="nothing", decides="ports")
    ] = ()
    """Up to 8 ranges that its pod opens on its own node, as in `49152-65535/udp`, within the pool's `host_ports`"""

    node_label: Annotated[str, Annotation("service.cilium.io/node", closes="nothing")] = ""
    """Send traffic only to nodes whose label `service.cilium.io/node` has this value"""

    node_selector: Annotated[str, Annotation("service.cilium.io/node-selector", closes="nothing")] = ""
    """Send traffic only to nodes with these labels"""

    cilium_type: Annotated[str, Annotation("service.cilium.io/type", closes="nothing")] = ""
    """With any value but `NodePort`, Cilium closes the node ports, so nothing can be forwarded"""

    only_ports: Annotated[
        tuple[str, ...] | None,
        Annotation(PORTS, parse=_port_entries, closes="sources", decides="ports", may_be_blank=True),
    ] = None
    """Serve only these ports"""

    publish_pools: Annotated[
        tuple[str, ...] | None, Annotation(PUBLISH, parse=_pool_names, closes="publish", decides="address")
    ] = None
    """[Publish](#publishing) the Service in these pools too"""

    publish_ports: Annotated[
        tuple[str, ...] | None,
        Annotation(PUBLISH_PORTS, parse=_port_entries, closes="publish", decides="ports", may_be_blank=True),
    ] = None
    """Publish only some ports. `42400:32400` publishes the Service's port 32400 as 42400."""

    publish_class: Annotated[str, Annotation("opnsense.org/publish-class", closes="publish")] = ""
    """The class of the [instance that publishes it](#which-instance-publishes)"""

    dns_target: Annotated[str, Annotation("opnsense.org/dns-target", parse=_pool_name, closes="nothing")] = ""
    """Keep external-dns's `target` annotation at the Service's address in this pool"""

    hostnames: Annotated[str, Annotation("opnsense.org/hostnames", closes="hostnames")] = ""
    """[Host names](network.md#split-dns) in the firewall's DNS"""


ANNOTATIONS: dict[str, Annotation] = {
    field: annotated.__metadata__[0] for field, annotated in get_annotations(Annotations, eval_str=True).items()
}
"""The rows by field."""

HONOURED = {name: row for row in ANNOTATIONS.values() for name in row.names if not name.startswith(SPEC)}
"""The rows by the names of their annotations."""


class InvalidAnnotation(Record):
    """A request that cannot be honoured as it is written. The message has the cause and the fix."""

    closes: Closes
    message: str
