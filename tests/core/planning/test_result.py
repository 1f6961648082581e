"""What the role leaves in opnsense_lb_result."""

import re

import pytest

from opnsense_lab.manifests import service
from support.scene import ROOT


def result(world, *entry_point, **settings):
    return world.play(*entry_point, **settings).results["result"]


def states(found):
    return {
        key: (each["state"], each["previous_addresses"], each["addresses"]) for key, each in found["services"].items()
    }


def test_it_follows_a_service_from_its_first_address_to_its_last(world):
    world.create(service("web"), service("stuck", loadBalancerIP="junk"))
    assert states(result(world, check=True))["default/web"] == ("served", [], ["203.0.113.10"])

    first = result(world)
    assert states(first) == {"default/stuck": ("pending", [], []), "default/web": ("served", [], ["203.0.113.10"])}
    assert (first["changed"], first["failed"]) == (True, False)
    assert ("create", "vip") in [(each["action"], each["kind"]) for each in first["changes"]]
    assert [(each["service"], each["reason"]) for each in first["problems"]] == [("default/stuck", "NoVIP")]

    quiet = result(world)
    assert (quiet["changed"], quiet["changes"]) == (False, [])
    assert states(quiet)["default/web"] == ("served", ["203.0.113.10"], ["203.0.113.10"])

    world.delete("web")
    assert states(result(world))["default/web"] == ("leaving", ["203.0.113.10"], [])
    assert list(result(world)["services"]) == ["default/stuck"]


def test_a_teardown_says_which_addresses_went(world):
    world.create(service("web"))
    world.settle()
    assert states(result(world, "teardown", teardown_confirmed=True)) == {
        "default/web": ("leaving", ["203.0.113.10"], [])
    }


@pytest.mark.parametrize("firewall_calls", [0, 1000], ids=["firewall down", "firewall up"])
def test_while_paused_it_shows_the_services_as_they_stand(world, firewall_calls):
    world.create(service("web"))
    world.settle()
    world.play("pause")
    world.create(service("waiting"))
    with world.outage(firewall_calls):
        found = result(world)
    assert (found["paused"], found["changed"], found["failed"]) == (True, False, False)
    assert states(found) == {
        "default/waiting": ("pending", [], []),
        "default/web": ("served", ["203.0.113.10"], ["203.0.113.10"]),
    }


def test_a_second_run_takes_the_first_ones_result_for_no_setting(world):
    assert world.play(result=result(world)).failed is None


def test_each_key_is_documented(world):
    world.create(service("web"))
    found = result(world)
    section = (ROOT / "docs/ansible.md").read_text().split("## The result")[1].split("\n## ")[0]
    assert {*found, *found["services"]["default/web"]} <= set(re.findall(r"`(\w+)`", section))
