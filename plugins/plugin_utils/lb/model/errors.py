"""Why a whole pass fails. The kind decides the exit code, and whether Services lose their status.

Values inside messages.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Literal

from .records import Record

FailureKind = Literal["settings", "setup", "outage", "cluster"]


class Failure(Record):
    kind: FailureKind
    message: str


class PassError(Exception):
    kind: ClassVar[FailureKind]

    @property
    def failure(self) -> Failure:
        return Failure(self.kind, str(self))


class SettingsError(PassError):
    """A setting cannot be used as it is written."""

    kind = "settings"


class KubeconfigError(SettingsError):
    """The kubeconfig cannot be used."""


class RefusedSettingsError(SettingsError):
    """The settings may not come into force. A loop then gives up the lead."""


class SetupError(PassError):
    """This runner cannot use the firewall, which says nothing about the Services on it."""

    kind = "setup"


class OutageError(PassError):
    """The firewall is down or failing."""

    kind = "outage"


class ClusterError(PassError):
    """The cluster cannot be read or written, or the lock cannot be had."""

    kind = "cluster"


class SiteNeededError(Exception):
    """The plan cannot rest on the stored site. It has to be read afresh, which is slow."""


class SurveyNeededError(SiteNeededError):
    """The plan picks an address, and so also has to know who else has addresses."""


def error_of(failure: Failure) -> PassError:
    return next(each for each in PassError.__subclasses__() if each.kind == failure.kind)(failure.message)


# How the line starts that a runner prints while it waits. The command passes that line on at once.
WAITING = "Waiting for"


def quoted(value: object) -> str:
    """On one line, and never long."""
    shown = repr(str(value))[1:-1]
    return f'"{shown[:77]}..."' if len(shown) > 80 else f'"{shown}"'


def listed(values: Sequence[object], most: int = 10, between: str = ", ") -> str:
    """The first few, and how many more there are."""
    return between.join(map(str, values[:most])) + (f" and {len(values) - most} more" if len(values) > most else "")
