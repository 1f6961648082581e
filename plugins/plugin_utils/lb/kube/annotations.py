"""The annotations by which a Service asks for something: ours, other load balancers', and near misses of both.

Each is honoured, or becomes a InvalidAnnotation. What those tools write themselves, and everything else, is ignored.

Which field manager last set the parts of a Service that decide who reaches it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import islice
from typing import get_args

from ..model.cluster import ANNOTATION, CLAIM, MARK, REWRITES, SHOWN, InvalidAnnotation, Topic
from ..model.errors import quoted
from .api import Manifest

# The first of each that is set wins.
POOL = (
    "opnsense.org/pool",
    "metallb.io/address-pool",
    "metallb.universe.tf/address-pool",
    "purelb.io/service-group",
    "purelb.io/address-pool",
    "eip.openelb.kubesphere.io/v1alpha2",
    "eip.porter.kubesphere.io/v1alpha2",
    "loxilb.io/poolSelect",
    "service.antrea.io/external-ip-pool",
)
ADDRESSES = (
    "opnsense.org/addresses",
    "metallb.io/loadBalancerIPs",
    "metallb.universe.tf/loadBalancerIPs",
    "kube-vip.io/loadbalancerIPs",
    "lbipam.cilium.io/ips",
)
# These count only if spec.loadBalancerIP is not set either.
MORE_ADDRESSES = (
    "io.cilium/lb-ipam-ips",
    "purelb.io/addresses",
    "eip.openelb.kubesphere.io/v1alpha1",
    "eip.porter.kubesphere.io/v1alpha1",
    "loxilb.io/staticIP",
    "projectcalico.org/loadBalancerIPs",
)
SHARING = (
    "opnsense.org/sharing-key",
    "metallb.io/allow-shared-ip",
    "metallb.universe.tf/allow-shared-ip",
    "lbipam.cilium.io/sharing-key",
    "io.cilium/lb-ipam-sharing-key",
    "purelb.io/allow-shared-ip",
)
SOURCE_RANGES = "service.beta.kubernetes.io/load-balancer-source-ranges"
SOURCE_POLICY = "service.cilium.io/src-ranges-policy"
PORTS = "opnsense.org/ports"
PUBLISH = "opnsense.org/publish"
PUBLISH_PORTS = "opnsense.org/publish-ports"
PUBLISH_CLASS = "opnsense.org/publish-class"
HOSTNAMES = "opnsense.org/hostnames"

HONOURED: dict[str, Topic] = {
    **dict.fromkeys((*POOL, *ADDRESSES, *MORE_ADDRESSES, *SHARING), "address"),
    **dict.fromkeys((SOURCE_RANGES, SOURCE_POLICY, PORTS), "sources"),
    **dict.fromkeys((PUBLISH, PUBLISH_PORTS, PUBLISH_CLASS), "publish"),
    HOSTNAMES: "hostnames",
}

_CLOUD = r"service\.(beta\.)?kubernetes\.io/"
# Requests that we understand and cannot meet: a pattern for NAME=VALUE, in lower case.
_UNSUPPORTED: dict[Topic, str] = {
    "address": "|".join(
        (
            r"projectcalico\.org/ipv[46]pools=.*",
            r"kube-vip\.io/servicevlan=.*",
            r"loxilb\.io/(secondaryips|poolselectsecondary|num-secondary-networks)=.*",
            r"cloudprovider\.harvesterhci\.io/(ipam|network|primary-service)=.*",
            r"ovn\.kubernetes\.io/attachmentprovider=.*",
            _CLOUD + r"[-\w]*(load-?balancer-internal|internal-load-balancer|loadbalancer-private)[-\w]*=(?!false$).*",
            _CLOUD + r"[-\w]*(-scheme|-ip-type|-address-type|-network)=(internal|private|intranet)",
            _CLOUD + r"(aws-load-balancer-(eip-allocations|\S*-addresses)|azure-load-balancer-ipv[46])=.*",
            r"(networking\.gke\.io|cloud\.google\.com)/load-balancer-type=internal",
            r"(load-balancer\.hetzner\.cloud/disable-public-network|\S*\.oraclecloud\.com/internal)=true",
        )
    ),
    "sources": _CLOUD
    + r"[-\w]*-(allowed-ip-ranges|allowed-service-tags|prefix-lists|(allow|deny)-rules|firewall-acl)=.*",
    "sharing": "|".join(
        (
            r"(lbipam\.cilium\.io/|io\.cilium/lb-ipam-)sharing-cross-namespace=.*",
            r"service\.antrea\.io/allow-shared-load-balancer-ip=(1|t|true)",
        )
    ),
    "extra": r"purelb\.io/multi-pool=true",
}
_INSTEAD: dict[Topic, str] = {
    "address": f"Say where the Service goes with {POOL[0]} or {ADDRESSES[0]}",
    "sources": "List who may connect in spec.loadBalancerSourceRanges",
    "sharing": f"Remove it. Namespaces share by {SHARING[0]} in a pool with share_across_namespaces: true",
    "extra": "Remove it. A Service gets one address of each family",
}

# What these tools write themselves, and their own tuning, where the name could pass for a request.
_IGNORED = re.compile(
    r"metallb\.(io|universe\.tf)/ip-allocated-from-pool"
    r"|kube-vip\.io/(egress.*|active-endpoint.*|vipHost|requestedIP|hwaddr|loadbalancerHostname)"
    r"|purelb\.io/(allocated-.*|announcing.*|pool-type|multi-pool|skip-ipv6-dad|masquerade-source)"
    r"|loxilb\.io/(ipam|secondaryIPs|poolSelectSecondary)"
    r"|(lbipam\.cilium\.io/|io\.cilium/lb-ipam-)sharing-(permit-different-pods|cross-namespace)"
    r"|kube-vip\.io/allow-reconcile-without-endpoints|purelb\.io/allow-local"
    rf"|{re.escape(ANNOTATION)}|{re.escape(CLAIM)}|{re.escape(SHOWN)}"
    rf"|{re.escape(MARK)}|{re.escape(REWRITES)}"
)
_OURS = re.compile(r"opnsense\.org/", re.IGNORECASE)
# A name that belongs to a load balancer, however its prefix is spelt.
_A_LOAD_BALANCERS = re.compile(
    r"[^/]*(opnsense|metal-?lb|kube-?vip|lbipam|purelb|loxilb)"
    r"|[^/]*cilium[^/]*/(lb-?ipam|s(ou)?rce?-?range)"
    r"|(service\.[\w.]*)?(kubernetes|k8s)\.io/.*source-?range",
    re.IGNORECASE,
)
# What the words of a name speak of, and the annotations for that. The first that fits counts.
_SUBJECTS = (
    (r"pub(?!lic\b)\w*", (PUBLISH, PUBLISH_PORTS, PUBLISH_CLASS)),
    (r"shar(e|ed|ing)", SHARING),
    (r"ports?", (PORTS,)),
    (r"(sources?|src) .*policy", (SOURCE_POLICY,)),
    (r"sources?|src|cidrs?|(white|allow)list|allow(ed)?|deny|acl|sourceranges?", (SOURCE_RANGES,)),
    (r"hosts?|hostnames?|dns|domains?|fqdns?", (HOSTNAMES,)),
    (r"\w*pools?|(service)?group", POOL),
    (r"(v|loadbalancer|static)?ips?|addr\w*|ranges?", (*ADDRESSES, *MORE_ADDRESSES)),
)
_MOST_INVALID = 3


def first_of(annotations: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next((value for name in names if (value := annotations.get(name, "").strip())), "")


def invalid_annotations(
    annotations: Mapping[str, str], labels: Mapping[str, str], answered: set[Topic]
) -> tuple[InvalidAnnotation, ...]:
    """`answered` are the topics on which the Service also says something that we honour, which then counts."""
    found = sorted(_invalid_annotations(annotations, labels, answered), key=lambda each: (each.topic, each.message))
    by_topic = (islice((each for each in found if each.topic == topic), _MOST_INVALID) for topic in get_args(Topic))
    return tuple(each for some in by_topic for each in some)


def _invalid_annotations(
    annotations: Mapping[str, str], labels: Mapping[str, str], answered: set[Topic]
) -> Iterator[InvalidAnnotation]:
    for name in labels.keys() & HONOURED.keys() - annotations.keys():
        if not name.startswith("eip."):  # OpenELB copies its annotation to a label.
            yield InvalidAnnotation(HONOURED[name], f"{name} is set as a label. Make it an annotation")
    for name, value in annotations.items():
        if name in HONOURED or not value.strip():
            continue
        if topic := _unsupported(f"{name}={value[:20].strip()}".lower()):
            if topic not in answered:
                yield InvalidAnnotation(topic, f"The annotation {name} is not supported. {_INSTEAD[topic]}")
        elif _IGNORED.fullmatch(name):
            continue
        elif (meant := _meant(name)) or _OURS.match(name):
            advice = meant or f"one of {', '.join(filter(_OURS.match, HONOURED))}"
            message = f"The annotation {quoted(name)} is not known. Write {advice}, or remove it"
            yield InvalidAnnotation(HONOURED.get(meant, "address"), message)


@lru_cache(maxsize=1024)
def _unsupported(written: str) -> Topic | None:
    return next((topic for topic, pattern in _UNSUPPORTED.items() if re.fullmatch(pattern, written, re.DOTALL)), None)


@lru_cache(maxsize=1024)
def _meant(name: str) -> str:
    """The honoured annotation that an unknown one seems to be meant as, or "" if there is none."""
    prefix, _, short = name.rpartition("/")
    candidates: Sequence[str] = ()
    if _A_LOAD_BALANCERS.match(name):
        words = " ".join(re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Za-z][a-z]*", short if prefix else name)).lower()
        candidates = next((names for subject, names in _SUBJECTS if re.search(rf"\b({subject})\b", words)), ())
    candidates = candidates or [each for each in _under_a_like_prefix(prefix) if _is_like(each, short, prefix)]

    def likeness(known: str) -> float:
        known_prefix, _, known_short = known.partition("/")
        return 2 * _ratio(prefix, known_prefix) + _ratio(short, known_short)

    return max(candidates, key=likeness, default="")


@lru_cache(maxsize=256)
def _under_a_like_prefix(prefix: str) -> list[str]:
    return [each for each in HONOURED if not prefix or _ratio(prefix, each.partition("/")[0]) >= 0.8]


def _is_like(known: str, short: str, prefix: str) -> bool:
    """With no prefix at all, a word as common as "pool" or "addresses" may be anyone's."""
    known_short = known.partition("/")[2]
    if known.startswith("eip.") and not prefix.startswith("eip"):
        return False  # All of OpenELB's annotations end in a version.
    return _ratio(short, known_short) >= 0.75 and (bool(prefix) or len(known_short) > len("addresses"))


def _ratio(one: str, other: str) -> float:
    return SequenceMatcher(None, one.lower(), other.lower()).ratio()


# By topic: fields of the spec, and annotations.
_PARTS = {
    "address": (
        {"f:loadBalancerIP", "f:ipFamilies"},
        {f"f:{name}" for name in (*POOL, *ADDRESSES, *MORE_ADDRESSES, PUBLISH)},
    ),
    "ports": ({"f:ports"}, {f"f:{PORTS}", f"f:{PUBLISH_PORTS}"}),
    "sources": ({"f:loadBalancerSourceRanges"}, {f"f:{SOURCE_RANGES}", f"f:{SOURCE_POLICY}"}),
}


def field_managers(manifest: Manifest) -> dict[str, str]:
    """By topic. The API server keeps no manager for a field that was removed, so that topic is left out."""
    managers = {}
    for entry in sorted(manifest["metadata"].get("managedFields") or (), key=lambda entry: entry.get("time", "")):
        fields = entry.get("fieldsV1") or {}
        spec, annotations = fields.get("f:spec", ()), fields.get("f:metadata", {}).get("f:annotations", ())
        for topic, (in_spec, in_annotations) in _PARTS.items():
            if not (in_spec.isdisjoint(spec) and in_annotations.isdisjoint(annotations)):
                managers[topic] = entry.get("manager", "")
    return managers
