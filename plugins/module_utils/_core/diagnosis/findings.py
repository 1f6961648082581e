"""One line of the doctor's report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

REFLECTION_ADVICE = 'Turn on "Automatic outbound NAT for Reflection" under Firewall: Settings: Advanced.'


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    topic: str
    message: str
