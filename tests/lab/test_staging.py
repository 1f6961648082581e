"""What tests do to the simulator: faults, backups and the administrator's edits."""

import copy

import pytest
import requests
from lab.client import (
    ADDRESS,
    VIPS,
    only,
    vip,
)

from opnsense_lab import LabError
from opnsense_lab.simulator import Response


def test_the_administrators_changes_are_live_and_uncounted(sim):
    uuid = sim.admin.add_rule(destination=ADDRESS, port="8000-8010")
    sim.admin.edit(uuid, {"destination.not": "1"})
    sim.admin.delete(sim.admin.add_vip(ADDRESS))
    assert only(sim.applied.rules)["destination.not"] == "1"
    assert sim.saved == sim.applied
    assert ("wan", ADDRESS) not in sim.live_addresses
    assert (sim.saves, sim.applies, sim.requests) == (0, 0, [])


def test_a_misspelt_field_is_the_tests_mistake(sim):
    with pytest.raises(LabError, match="no rule has the field 'description'"):
        sim.admin.add_rule(description="mail")


def test_a_restored_backup_is_saved_and_live(sim):
    backup = copy.deepcopy(sim.saved)
    sim.admin.add_vip(ADDRESS)
    sim.saved = backup
    assert sim.saved == sim.applied == backup
    assert ("wan", ADDRESS) not in sim.live_addresses


def test_an_outage_cuts_open_connections_and_loses_nothing(sim, api):
    api.set_vips({"new": vip()})
    sim.stop()
    with pytest.raises(requests.ConnectionError):
        api.get(f"{VIPS}/search_item")
    sim.start()
    assert api.get(f"{VIPS}/search_item")["total"] == 1


def test_an_intercept_can_answer_instead(sim, api):
    sim.intercept = lambda request, proceed: Response(503, "<html>busy</html>")
    reply = api.send(f"{VIPS}/set", {"vip": {"vip": {"new": vip()}}})
    assert (reply.status_code, reply.text) == (503, "<html>busy</html>")
    assert (sim.saves, sim.requests) == (0, [("POST", f"/api/{VIPS}/set")])


def test_an_intercept_can_lose_the_answer(sim, api):
    def lose_the_answer(request, proceed):
        proceed()

    sim.intercept = lose_the_answer
    with pytest.raises(requests.ConnectionError):
        api.set_vips({"new": vip()})
    assert only(sim.saved.vips)["subnet"] == ADDRESS


def test_a_reset_keeps_only_the_users(sim, api):
    sim.admin.add_vip(ADDRESS)
    sim.intercept = lambda request, proceed: None
    sim.reset()
    assert api.get(f"{VIPS}/search_item")["rows"] == []
    assert ("wan", ADDRESS) not in sim.live_addresses
