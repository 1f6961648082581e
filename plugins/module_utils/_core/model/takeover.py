"""What we keep on a Service that has no class. Another load balancer may think that it is in charge of it too."""

from __future__ import annotations

from dataclasses import dataclass, replace

from .addresses import Address

MARK = "opnsense.org/taken-over"
REWRITES = "opnsense.org/status-rewrites"

# So many rewrites of a status, with never a quiet spell between two, mean that another controller is at work.
_MOST_REWRITES, _QUIET_SECONDS = 3, 3600
_FIRST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS = 60, 300


@dataclass(frozen=True)
class Takeover:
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
        """After a rewrite that came at once, which leaves no doubt."""
        return replace(self, shown=(), tried=(), rewrites=max(self.rewrites + 1, _MOST_REWRITES), rewritten_at=now)


@dataclass(frozen=True)
class TakeoverStep:
    """What one pass does about it."""

    record: Takeover  # goes on the Service with its claim
    trial: tuple[Address, ...] = ()  # goes in its status first. Nothing is made for it unless that stays.
    is_held_back: bool = False  # its status stays as it is, and the firewall leaves its address alone
