"""Find the requests that a Service seems to make, and that cannot be honoured as they are written.

Those are misspelt names, names set as labels, and other load balancers' requests that have no meaning here. Ignoring
one could open more than was asked. A tenant can write thousands of annotations, so the work for each is kept small.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from ..model.annotations import ANNOTATIONS, HONOURED, Closes, InvalidAnnotation
from ..model.cluster import ANNOTATION, CLAIM, DNS_TARGET_WRITTEN, MARK, REWRITES, SHOWN
from ..model.errors import quoted

_MOST_TOLD = 3  # for each value of `Closes`
_LIKE_A_PREFIX, _LIKE_A_NAME = 0.8, 0.75

_CLOUD = r"service\.(beta\.)?kubernetes\.io/"
# Requests that we understand and cannot meet: what they close, what to do instead, and patterns for name=value.
_UNSUPPORTED: Sequence[tuple[Closes, str, Sequence[str]]] = (
    (
        "address",
        "Say where the Service goes with opnsense.org/pool or opnsense.org/addresses",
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
        ),
    ),
    (
        "sources",
        "List who may connect in spec.loadBalancerSourceRanges",
        (_CLOUD + r"[-\w]*-(allowed-ip-ranges|allowed-service-tags|prefix-lists|(allow|deny)-rules|firewall-acl)=.*",),
    ),
    (
        "nothing",
        "Remove it. Namespaces share by opnsense.org/sharing-key in a pool with share_across_namespaces: true",
        (r"service\.antrea\.io/allow-shared-load-balancer-ip=(1|t|true)",),
    ),
    ("nothing", "Name the pools in opnsense.org/pool instead", (r"purelb\.io/multi-pool=true",)),
)
_ANY_UNSUPPORTED = re.compile(
    "|".join(f"(?P<row{index}>{'|'.join(patterns)})" for index, (_, _, patterns) in enumerate(_UNSUPPORTED)), re.DOTALL
)

_KNOWN = {*HONOURED, ANNOTATION, CLAIM, SHOWN, MARK, REWRITES, DNS_TARGET_WRITTEN}
# What other load balancers write themselves, and their own tuning, where the name could pass for a request.
_IGNORED = re.compile(
    r"metallb\.(io|universe\.tf)/ip-allocated-from-pool"
    r"|kube-vip\.io/(egress.*|active-endpoint.*|vipHost|requestedIP|hwaddr|loadbalancerHostname)"
    r"|purelb\.io/(allocated-.*|announcing.*|pool-type|multi-pool|skip-ipv6-dad|masquerade-source)"
    r"|loxilb\.io/(ipam|secondaryIPs|poolSelectSecondary)"
    r"|(lbipam\.cilium\.io/|io\.cilium/lb-ipam-)sharing-permit-different-pods"
    r"|kube-vip\.io/allow-reconcile-without-endpoints|purelb\.io/allow-local"
)
_OURS = re.compile(r"opnsense\.org/", re.IGNORECASE)
# A name that belongs to a load balancer, however its prefix is spelt.
_A_LOAD_BALANCERS = re.compile(
    r"[^/]*(opnsense|metal-?lb|kube-?vip|lbipam|purelb|loxilb)"
    r"|[^/]*cilium[^/]*/(lb-?ipam|s(ou)?rce?-?range)"
    r"|(service\.[\w.]*)?(kubernetes|k8s)\.io/.*source-?range",
    re.IGNORECASE,
)
# What the words in such a name speak of, and the rows of the table for that. The first that fits counts.
_SUBJECTS = (
    (r"pub(?!lic\b)\w*", ("publish_pools", "publish_ports", "publish_class")),
    (r"cross ?namespaces?", ("shares_with",)),
    (r"shar(e|ed|ing)", ("sharing_key",)),
    (r"host ?ports?", ("host_ports",)),
    (r"ports?", ("only_ports",)),
    (r"\w+ from|deny|block(list)?|geoip|countr(y|ies)|alias(es)?", ("allow_from", "deny_from")),
    (r"(sources?|src) .*policy", ("denies_source_ranges",)),
    (
        r"sources?|src|cidrs?|(white|allow)list|allow(ed)?|acl|sourceranges?",
        ("source_ranges",),
    ),
    (r"hosts?|hostnames?|dns|domains?|fqdns?", ("hostnames", "dns_target")),
    (r"\w*pools?|(service)?group", ("pools",)),
    (r"(v|loadbalancer|static)?ips?|addr\w*|ranges?", ("addresses",)),
)
_NAMES_BY_SUBJECT = {
    rf"\b({subject})\b": [name for field in fields for name in ANNOTATIONS[field].names if name in HONOURED]
    for subject, fields in _SUBJECTS
}


class _Words:
    """Tells which of some words a text may be like, with a few operations for each character of the text.

    difflib is too slow to try on every name. What it matches is a common subsequence, so the longest of those bounds
    its ratio. This finds that length for all words at once, by Hyyrö's bit-parallel method: each letter is one bit.
    """

    def __init__(self, words: Iterable[str]) -> None:
        self._bits_of_word: dict[str, int] = {}
        self._bits_of_letter: dict[str, int] = {}
        start = 0
        for word in dict.fromkeys(words):
            self._bits_of_word[word] = ((1 << len(word)) - 1) << start
            for place, letter in enumerate(word.lower(), start):
                self._bits_of_letter[letter] = self._bits_of_letter.get(letter, 0) | 1 << place
            start += len(word) + 1  # The spare bit keeps a carry out of the next word.
        self._all = sum(self._bits_of_word.values())

    def maybe_like(self, text: str, least: float) -> set[str]:
        unmatched = self._all
        for bits in filter(None, map(self._bits_of_letter.get, text.lower())):
            hits = unmatched & bits
            unmatched = ((unmatched + hits) | (unmatched - hits)) & self._all
        matched = ~unmatched
        return {
            word
            for word, bits in self._bits_of_word.items()
            if 2 * (bits & matched).bit_count() / (len(word) + len(text)) >= least
        }


_PARTS = {name: (name.partition("/")[0], name.partition("/")[2]) for name in HONOURED}
_PREFIXES = _Words(prefix for prefix, _ in _PARTS.values())
_SHORT_NAMES = _Words(short for _, short in _PARTS.values())


def near_misses(
    annotations: Mapping[str, str], labels: Mapping[str, str], answered: Collection[Closes]
) -> list[InvalidAnnotation]:
    """An unsupported request is ignored if it is `answered`: the Service also makes it in a way that we honour."""
    found: dict[Closes, list[str]] = defaultdict(list)
    for name in sorted(annotations.keys() - _KNOWN):
        if not annotations[name].strip():
            continue
        if unsupported := _ANY_UNSUPPORTED.fullmatch(f"{name}={annotations[name][:20].strip()}".lower()):
            closes, instead, _ = _UNSUPPORTED[int(str(unsupported.lastgroup).removeprefix("row"))]
            if closes not in answered:
                found[closes].append(f"The annotation {name} is not supported. {instead}")
        # Finding the name that was meant is slow, so it is skipped once enough of its kind are found.
        elif any(len(found[closes]) < _MOST_TOLD for closes in _may_close(name)) and (invalid := _misspelt(name)):
            found[invalid.closes].append(invalid.message)
    for name in sorted(labels.keys() & HONOURED.keys()):
        if name not in annotations and not name.startswith("eip."):  # OpenELB copies its annotation to a label.
            found[HONOURED[name].closes].append(f"{name} is set as a label. Make it an annotation")
    return [InvalidAnnotation(closes, message) for closes in found for message in found[closes][:_MOST_TOLD]]


@lru_cache(maxsize=1024)
def _may_close(name: str) -> set[Closes]:
    """A quick upper bound of what `_misspelt` can find."""
    if _IGNORED.fullmatch(name):
        return set()
    if by_subject := _by_subject(name):
        return {HONOURED[known].closes for known in by_subject}
    closes = {HONOURED[known].closes for known in _maybe_like(name)}
    return closes | {"address"} if _OURS.match(name) else closes


@lru_cache(maxsize=1024)
def _misspelt(name: str) -> InvalidAnnotation | None:
    prefix, _, short = name.rpartition("/")

    def is_like(known: str) -> bool:
        known_prefix, known_short = _PARTS[known]
        return _ratio(short, known_short) >= _LIKE_A_NAME and (
            not prefix or _ratio(prefix, known_prefix) >= _LIKE_A_PREFIX
        )

    def likeness(known: str) -> float:
        known_prefix, known_short = _PARTS[known]
        return 2 * _ratio(prefix, known_prefix) + _ratio(short, known_short)

    meant = max(_by_subject(name) or filter(is_like, _maybe_like(name)), key=likeness, default="")
    if not meant and not _OURS.match(name):
        return None
    advice = meant or f"one of {', '.join(filter(_OURS.match, HONOURED))}"
    message = f"The annotation {quoted(name)} is not known. Write {advice}, or remove it"
    return InvalidAnnotation(HONOURED[meant].closes if meant else "address", message)


def _by_subject(name: str) -> Sequence[str]:
    """For a load balancer's annotation, the honoured ones that are about what its words speak of."""
    if not _A_LOAD_BALANCERS.match(name):
        return ()
    words = " ".join(re.findall(r"[A-Z]{2,}s?(?![a-z])|[A-Za-z][a-z]*", name.rpartition("/")[2])).lower()
    return next((names for subject, names in _NAMES_BY_SUBJECT.items() if re.search(subject, words)), ())


def _maybe_like(name: str) -> list[str]:
    """The honoured annotations whose spelling may be close to this one's."""
    prefix, _, short = name.rpartition("/")
    if not (shorts := _SHORT_NAMES.maybe_like(short, _LIKE_A_NAME)):
        return []
    like = [known for known, (_, known_short) in _PARTS.items() if known_short in shorts]
    if not prefix.startswith("eip"):  # All of OpenELB's annotations end in a version.
        like = [known for known in like if not known.startswith("eip.")]
    if not prefix:  # A word as common as "pool" or "addresses" may be anyone's.
        return [known for known in like if len(_PARTS[known][1]) > len("addresses")]
    prefixes = _PREFIXES.maybe_like(prefix, _LIKE_A_PREFIX)
    return [known for known in like if _PARTS[known][0] in prefixes]


def _ratio(one: str, other: str) -> float:
    return SequenceMatcher(None, one.lower(), other.lower()).ratio()
