"""The Service that `explain` is asked about, with what a pass never reads of it."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from itertools import takewhile

from ..config import parsing
from ..failures import SettingsError
from ..messages import listed, quoted
from ..model.cluster import Service
from ..model.events import Event
from ..model.memory import Pause

MOST_NAME = 127  # two DNS labels and a slash


@dataclass(frozen=True)
class Subject:
    key: str
    service: Service | None = None  # None: there is none of that name
    nearest: str = ""  # the name that was probably meant, in that case
    unreadable: str = ""  # why its namespace cannot be listed
    type: str = "LoadBalancer"
    load_balancer_class: str = ""
    served_as: str = ""  # the class of the instance that has taken it over
    asks_to_be_published: bool = False
    ready_endpoints: tuple[str, ...] | None = None  # the node of each, or "". None: this user may not read them
    events: tuple[Event, ...] = ()  # ours, oldest first
    status_writer: str = ""  # who last wrote the addresses in its status, if not we
    lock_holder: str = ""
    pause: Pause | None = None
    node_events: Mapping[str, Event] = field(default_factory=dict)  # our newest, by node

    @property
    def standing_warnings(self) -> list[Event]:
        """Those since it was last well, newest first."""
        return list(takewhile(lambda each: each.reason != "Synced", reversed(self.events)))


def read_name(given: object) -> str:
    name = parsing.text(given or "").lower()
    if not name or len(name) > MOST_NAME:
        raise SettingsError(f"{quoted(name)} is not the name of a Service; write NAMESPACE/NAME, such as default/web")
    return name


def full_name(name: str, keys: Collection[str]) -> str:
    """A name without a namespace will do if only one Service has it."""
    if "/" in name:
        return name
    found = sorted(key for key in keys if key.partition("/")[2] == name)
    if len(found) > 1:
        raise SettingsError(f"Several Services are named {quoted(name)}; write one of {listed(found)}")
    return found[0] if found else f"default/{name}"


def nearest(key: str, keys: Collection[str]) -> str:
    """The same name in another namespace is nearer than any misspelling."""
    namesakes = [each for each in keys if each.partition("/")[2] == key.partition("/")[2]]
    return next(iter(get_close_matches(key, sorted(namesakes or keys), n=1, cutoff=0)), "")
