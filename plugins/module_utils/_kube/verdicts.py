"""The leader's health verdicts, in an annotation of the state Lease. docs/formats.md has its form."""

from __future__ import annotations

import re
from collections.abc import Mapping

from .._core.config.settings import Settings
from .._core.model.verdicts import Verdict
from .api import Api, Manifest
from .lease import annotations_of
from .memory import MOST_BYTES_ON_NODES, annotate, read_state, whole_lines

VERDICTS = "opnsense.org/node-health"
LAPSE_SECONDS = 60
_SECONDS_TO_WARN = 3600  # If the loop is gone for good, nobody removes its last verdicts.


def current_verdicts(lease: Manifest | None, now: int) -> dict[str, Verdict]:
    """None of them once they have lapsed, or if they claim to last longer than any leader asks."""
    until, verdicts = _parse(lease)
    return verdicts if 0 < until - now <= 2 * LAPSE_SECONDS else {}


def lapsed_verdicts(lease: Manifest | None, now: int) -> tuple[str, ...]:
    """The nodes that were out until lately, when the leader stopped renewing its verdicts."""
    until, verdicts = _parse(lease)
    return tuple(verdicts) if 0 <= now - until < _SECONDS_TO_WARN else ()


def _parse(lease: Manifest | None) -> tuple[int, dict[str, Verdict]]:
    text = annotations_of(lease).get(VERDICTS, "")
    until = re.match(r"until=(\d{1,12})$", text, re.MULTILINE)
    return (int(until[1]), dict(re.findall(r"^(\S+) (draining|dead)$", text, re.MULTILINE))) if until else (0, {})


def read_verdicts(api: Api, settings: Settings) -> dict[str, Verdict]:
    return current_verdicts(read_state(api, settings), api.server_time)


def write_verdicts(api: Api, settings: Settings, verdicts: Mapping[str, Verdict]) -> None:
    """They last from the API server's latest answer. This needs no lock, since no pass writes this annotation."""
    lines = [f"until={api.server_time + LAPSE_SECONDS}", *(f"{node} {verdicts[node]}" for node in sorted(verdicts))]
    annotate(api, settings, {VERDICTS: whole_lines(lines, MOST_BYTES_ON_NODES) if verdicts else None})
