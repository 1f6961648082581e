"""The kind that CONTRIBUTING.md adds as an example works with no other change, and costs nothing while it is off."""

import re
import sys
import textwrap
from collections.abc import Hashable
from types import ModuleType
from uuid import uuid4

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds import virtual_ip
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds import virtual_ip as stored_vip
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kinds.registry import KINDS
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.endpoints import TABLES
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import Settings
from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from support.scene import ROOT, on


@pytest.fixture(scope="module")
def example():
    blocks = re.findall(r"```python\n(.*?) *```", (ROOT / "CONTRIBUTING.md").read_text(), re.DOTALL)
    module = sys.modules["example"] = ModuleType("example")
    vars(module).update(vars(virtual_ip) | vars(stored_vip), __name__="example", Hashable=Hashable)
    exec("from __future__ import annotations\n" + "".join(map(textwrap.dedent, blocks[:2])), vars(module))
    return module


@pytest.fixture
def checks(world, example, monkeypatch):
    """The firewall's uptime checks, by uuid."""
    monkeypatch.setitem(KINDS, "check", example.UptimeCheck)
    monkeypatch.setitem(TABLES, "check", example.UptimeChecks())
    monkeypatch.setattr(Settings, "uptime_checks", True, raising=False)
    rows = {}

    def answer(request, _):
        _, _, _, _, action, *uuids = request.path.split("/")
        if action == "set":
            rows.update(
                {key if key in rows else str(uuid4()): row for key, row in request.json()["uptime"]["check"].items()}
            )
        for uuid in uuids:
            del rows[uuid]
        listed = [{"uuid": uuid, **row} for uuid, row in rows.items()]
        return Response(
            200, {"rows": listed, "total": len(rows), "status": "ok", "result": "deleted" if uuids else "saved"}
        )

    world.firewall.intercept = on("/uptime/", answer)
    world.create(service("web"))
    return rows


def test_it_is_made_repaired_and_removed_with_its_service(world, checks):
    world.settle()
    [row] = checks.values()
    row["host"] = "203.0.113.99"
    world.settle()
    assert [row["host"] for row in checks.values()] == ["203.0.113.10"]
    world.delete("web")
    world.settle()
    assert checks == {}


def test_it_waits_until_its_service_is_served(world, checks):
    world.firewall.refuse("vip_settings/set")
    world.attempt()
    assert checks == {}


def test_a_kind_that_was_never_switched_on_is_not_read(world, checks, monkeypatch):
    monkeypatch.setattr(Settings, "uptime_checks", False)
    world.reconcile()
    assert [path for _, path in world.firewall.requests if "uptime" in path] == []


def test_a_teardown_removes_it_even_while_it_is_off(world, checks, monkeypatch):
    world.settle()
    monkeypatch.setattr(Settings, "uptime_checks", False)
    assert (world.play("teardown", teardown_confirmed=True).failed, checks) == (None, {})


def test_a_teardown_needs_no_privilege_for_a_kind_that_is_off(world, checks, monkeypatch):
    monkeypatch.setattr(Settings, "uptime_checks", False)
    world.firewall.intercept = on("/uptime/", lambda *_: Response(403, {"message": "Forbidden"}))
    world.settle()
    assert (world.play("teardown", teardown_confirmed=True).failed, world.vips()) == (None, [])
