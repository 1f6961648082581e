"""Public output, taken the same way from a release and from today's code."""

import json
import re

from compatibility import state
from support.loop import Replica

WRONG_KEY = {"api_key": "wrong", "api_secret": "wrong"}


def plan_json(lab, **settings):
    printed = lab.run("opnsense-lb", "plan", "--json", "--config", lab.config(**settings))
    assert printed.stdout, printed.stderr
    return json.loads(printed.stdout)


def wait_for_a_pass(loop):
    """Not `Replica.settle`, which waits for a line that older releases do not log."""
    loop.wait_until(lambda: any("saves" in line for line in loop.log()))


def of_the_plan_command(lab):
    return {"plan_json": plan_json(lab), "plan_json_failed": plan_json(lab, **WRONG_KEY)}


LATER_REASONS = ("ExposureChanged",)
"""Kinds of log line that the first release did not have. No recording holds them."""


def of_the_loop(lab):
    """The lines with more than a message: those of the first pass, and that of a failure."""
    # The changed settings move a pool to the WAN, which the first pass after an upgrade would refuse.
    with Replica(lab, "--replace-settings") as loop:
        wait_for_a_pass(loop)
        lab.config(**WRONG_KEY).replace(loop.config)
        lab.edit("web", sessionAffinity="ClientIP")
        failure = loop.wait_until(lambda: next((line for line in loop.log() if "failure" in line), None))
        lines = [line for line in loop.log() if line.keys() - {"time", "level", "message"}]
    lines = [line for line in lines if line.get("reason") not in LATER_REASONS]
    end = next(index for index, line in enumerate(lines) if "saves" in line)
    return {"log": [*lines[: end + 1], failure]}


SOURCES = (of_the_plan_command, of_the_loop)


def is_addition(change):
    """Whether a change only gives a stored Service what its release did not: a twin, a guard, or no reflection."""
    name = change.get("name", "")
    is_new = change.get("kind") == "guard" or name.endswith(" inside") or "_vips_" in name
    is_told = "where the filter allows" in change.get("after", "")
    return is_new or is_told or change.get("reason") == "reflection default -> disable"


def comparable(output):
    """Without what the additions bring, and without the verdicts that the loop now clears as it starts."""
    if isinstance(output, list):
        rows = ((each, each if isinstance(each, dict) else {}) for each in output)
        return [
            comparable(each) for each, row in rows if not is_addition(row) and row.get("reason") != "HealthChecksLapsed"
        ]
    if not isinstance(output, dict):
        return output.replace("guard, rule", "rule") if isinstance(output, str) else output
    counts = {key: bool(output[key]) for key in ("changes", "saves") if isinstance(output.get(key), int)}
    return {key: comparable(each) for key, each in output.items()} | counts


def observe(lab, release, source):
    """The outputs by name, for the release's state with changes to make. What differs from run to run is fixed."""
    renamed = state.load(lab, release.read("state/changed"))
    lab.settings["ha_sync"] = False  # Otherwise each Service beside a CARP address is told to sync.
    of_this_lab = {value: f"<{name}>" for name, value in lab.environment().items() if "/" in value}
    recorded_names = {now: recorded for recorded, now in renamed.items()}
    text = json.dumps(state.replaced(source(lab), recorded_names | of_this_lab))
    for varying, fixed in (
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", "2000-01-01T00:00:00Z"),
        (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", "2000-01-01T00:00:00.000Z"),
        (r"127\.0\.0\.1:\d+", "127.0.0.1:1"),
        (r'"seconds": \d+\.\d+', '"seconds": 1.0'),
    ):
        text = re.sub(varying, fixed, text)
    return json.loads(text)
