"""Why a whole pass fails. The kind decides the exit code, and whether Services lose their status."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar, Literal

FailureKind = Literal["settings", "setup", "outage", "cluster"]


@dataclass(frozen=True)
class Failure:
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


class SetupError(PassError):
    """This runner cannot use the firewall, which says nothing about the Services on it."""

    kind = "setup"


class OutageError(PassError):
    """The firewall is down or failing."""

    kind = "outage"


class ClusterError(PassError):
    """The cluster cannot be read or written, or the lock cannot be had."""

    kind = "cluster"


def error_of(failure: Failure) -> PassError:
    return next(each for each in PassError.__subclasses__() if each.kind == failure.kind)(failure.message)
