"""What makes a firewall object ours: its mark, and for an alias its name. Both are stored formats."""

from __future__ import annotations

import re
from functools import lru_cache
from hashlib import sha256

from .records import Record

NAME = r"[a-z0-9][-a-z0-9_.]{0,31}"
ID = r"[a-f][0-9a-f]{7}"
TAG = rf"lb_{ID}"
POOL = r"[a-z0-9][-a-z0-9_.]{0,62}"
_SERVICE = r"[-a-z0-9]{1,63}/[-a-z0-9]{1,63}"
_MARK = re.compile(rf"opnsense-lb:({NAME}):({ID})(?: ({_SERVICE})(?:@({POOL}|\+[2-9]))?(?:#([a-z]+))?)?")
_TARGET_LIST = re.compile(rf"lb_{ID}_[0-9a-f]{{14}}_t[46](_\d+)?")


class Mark(Record):
    name: str
    id: str
    service: str
    frontend_name: str = ""
    role: str = ""  # tells a twin or a guard from the port forward that it belongs to


@lru_cache(maxsize=4096)
def parse_mark(description: str) -> Mark | None:
    match = _MARK.fullmatch(description)
    return Mark(match[1], match[2], match[3] or "", match[4] or "", match[5] or "") if match else None


def alias_hash(subject: str) -> str:
    return sha256(subject.encode()).hexdigest()[:14]


def is_target_list(alias: str) -> bool:
    """Whether an alias of this name lists another load balancer's addresses, and not nodes."""
    return bool(_TARGET_LIST.fullmatch(alias))


def is_pool_limit(alias: str) -> bool:
    """Whether an alias of this name lists sources that a pool's source_ranges have narrowed."""
    return bool(re.search(r"_p[46](_\d+)?$", alias))


def cluster_id(kube_system_uid: str, load_balancer_class: str) -> str:
    digest = sha256(f"{kube_system_uid} {load_balancer_class}".encode())
    # A letter first, so that YAML never reads an ID as a number.
    return "abcdef"[digest.digest()[-1] % 6] + digest.hexdigest()[:7]


class Owner(Record):
    name: str
    id: str
    adopt: tuple[str, ...] = ()

    def owns(self, mark: Mark) -> bool:
        return mark.id == self.id or mark.id in self.adopt

    def mark(self, service: str = "", role: str = "") -> str:
        return f"opnsense-lb:{self.name}:{self.id} {service}".rstrip() + (f"#{role}" if role else "")

    @property
    def tag(self) -> str:
        """What our forwards tag packets with, for hairpin."""
        return f"lb_{self.id}"

    def alias_name(self, purpose: str, family: int, service: str = "") -> str:
        """At most 29 characters, which leaves room for a suffix within the firewall's 31."""
        if not service:
            return f"lb_{self.id}_{purpose}{family}"
        return f"lb_{self.id}_{alias_hash(service)}_{purpose[0]}{family}"


def selftest_owner(cluster: str) -> Owner:
    """Both its name and its ID differ from the cluster's, so a pass of any version takes it for a harmless stranger."""
    return Owner(f"selftest-{cluster}", cluster_id(cluster, "selftest"))
