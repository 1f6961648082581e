"""Pause and resume, as an administrator types them."""

import json

from opnsense_lab.manifests import service
from support.loop import Replica

REASON = "{{ 6 * 7 }} 'firmware' é"


def test_every_command_shows_a_pause_and_the_loop_catches_up_when_it_ends(lab):
    with Replica(lab) as loop:
        loop.settle()
        paused = lab.run("opnsense-lb", "pause", "--reason", REASON, env={"OPNSENSE_API_KEY_FILE": "/nonexistent"})
        assert (paused.returncode, paused.stderr) == (0, "")
        loop.wait_until(lambda: loop.metric("paused") == 1)

        with lab.nothing_written():
            lab.create(service("web"))
            loop.wait_until(lambda: loop.metric("services", state="pending") == 1)
            shown = [lab.run("opnsense-lb", command) for command in ("once", "plan")]
        shown.append(lab.run("opnsense-lb", "doctor"))
        assert [(each.returncode, REASON in each.stdout) for each in (paused, *shown)] == [(0, True)] * 4
        assert "create rule" in shown[1].stdout
        assert json.loads(lab.run("opnsense-lb", "plan", "--json").stdout)["clusters"][0]["pause"]["reason"] == REASON
        assert len(loop.said(REASON, "warning")) == 1

        assert lab.run("opnsense-lb", "resume").stdout == "Resumed.\n"
        loop.wait_until(lambda: lab.addresses()["web"] and loop.metric("paused") == 0)
        assert loop.said("Resumed.")
