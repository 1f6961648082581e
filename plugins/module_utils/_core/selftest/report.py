"""The selftest's report. It is meant to be posted in public, so nothing in it may tell where the firewall is."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..config.settings import Settings

# Wider than an address, so that one with a port, a prefix or a zone, or one cut short, goes too.
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){2,3}|(?<![\w:])[0-9a-f]*(?::[0-9a-f]*){2,}(?![\w:])", re.IGNORECASE)
_RELEASE = re.compile(r"(OPNsense \d+\.\d+\.\d+(?!\.?\d))")  # which looks like an address that is cut short
_URL = re.compile(r"\b[a-z]+://[^\s\"']*[^\s\"'.,:]", re.IGNORECASE)


@dataclass(frozen=True)
class SelftestStep:
    name: str
    ok: bool
    detail: str
    seconds: float


@dataclass(frozen=True)
class SelftestReport:
    release: str
    family: int
    interface: str
    settings: tuple[str, ...]
    makes: str
    restarts_unbound: bool
    steps: tuple[SelftestStep, ...] = ()  # none if it was only rehearsed


def settings_in_force(settings: Settings) -> tuple[str, ...]:
    """Those that decide what the selftest asks of the firewall."""
    switches = ("hairpin", "dns_domains", "live_tables", "clear_states", "verify")
    on = (name for name in switches if getattr(settings, name))
    return f"firewall_pass={settings.firewall_pass}", f"reflection={settings.reflection}", *on


def redacted(text: str, names: Iterable[str]) -> str:
    """Without addresses, URLs and these names. The firewall's own messages may quote any of them."""
    text = _URL.sub("[url]", text)
    for name in sorted(filter(None, names), key=len, reverse=True):
        text = re.sub(rf"(?<![\w-]){re.escape(name)}(?![\w-])", "[name]", text, flags=re.IGNORECASE)
    parts = _RELEASE.split(text)
    return "".join(part if _RELEASE.fullmatch(part) else _ADDRESS.sub("[address]", part) for part in parts)
