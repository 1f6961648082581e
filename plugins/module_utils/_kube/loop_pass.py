"""What the loop tells each of its passes, through the environment. Any other pass is a single pass."""

from __future__ import annotations

import os
import secrets
from dataclasses import dataclass

from .._core.serialization import from_plain, to_text

_VARIABLE = "OPNSENSE_LB_LOOP"


@dataclass(frozen=True)
class LoopPass:
    identity: str  # the loop's, as on the leader's Lease
    interval: int
    predecessor: str = ""  # the leader whose Lease the loop saw expire
    has_been_in_force: bool = False  # whether one of its passes has used its policy

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: to_text(self)}

    def new_holder(self) -> str:
        return f"{self.identity}/{secrets.token_hex(4)}"

    def has_outlived(self, holder: str) -> bool:
        """A loop runs one pass at a time, and no process of a pass outlives the pass or its loop's lead."""
        loop = holder.rpartition("/")[0]
        return bool(loop) and loop in (self.identity, self.predecessor)


def this_loop_pass() -> LoopPass | None:
    text = os.environ.get(_VARIABLE)
    return from_plain(LoopPass, text) if text else None
