"""The recipe "The whole home", run from its own text."""

import re

import pytest
import yaml
from docs.test_manual import blocks, initialise, page, shell

from support.publishing import published
from support.world import World

RECIPE = page("recipes").partition("\n## The whole home\n")[2].partition("\n## ")[0]
SETTINGS, SERVICES = blocks(RECIPE, "yaml")
INGRESS, PIHOLE = "192.0.2.231", "192.0.2.250"


@pytest.mark.parametrize("release", ["26.1.6", "26.1.11", "26.7.2"])
def test_it_opens_and_names_what_it_says_and_follows_the_wan_address(release):
    world = World(release)
    world.use_the_lan()
    world.settings = {name.removeprefix("opnsense_lb_"): value for name, value in yaml.safe_load(SETTINGS).items()}
    for manifest in yaml.safe_load_all(SERVICES):
        manifest["metadata"]["namespace"] = "default"
        manifest["spec"]["ports"] = [{"protocol": "TCP"} | each for each in manifest["spec"]["ports"]]
        world.create(manifest)

    assert world.doctor() == []
    world.settle()

    assert (world.addresses(), world.summary.problems) == ({"ingress": [INGRESS], "pihole": [PIHOLE]}, ())
    fields = ("interface", "destination.network", "destination.port", "protocol")
    assert sorted(" ".join(rule[each] for each in fields) for rule in world.rules() if rule["pass"]) == [
        *(f"lan {INGRESS} {port}" for port in ("443 tcp", "80 tcp")),
        *(f"lan {PIHOLE} {port}" for port in ("53 tcp", "53 udp", "80 tcp")),
        *(f"wan,lan wanip {port}" for port in ("443 tcp", "80 tcp")),
    ]
    assert [rule["interface"] for rule in world.firewall.applied.source_nat.values()] == ["lan"]
    resolved = [list(world.firewall.unbound.resolve(f"{name}.home.example")) for name in ("wiki.apps", "pihole")]
    assert resolved == [[INGRESS], [PIHOLE]]

    world.firewall.network.set_address("wan", "203.0.113.77/24")
    world.reset_counters()
    world.reconcile()
    assert (published(world), world.firewall.saves, world.firewall.applies) == ({"ingress": "203.0.113.77"}, 0, 0)


def test_it_works_with_no_step_on_the_firewall(lab, tmp_path):
    start = initialise(lab, tmp_path)
    with (tmp_path / "lb/settings.yml").open("a") as settings:
        settings.writelines(SETTINGS.splitlines(keepends=True)[:2])
    initialise(lab, tmp_path, again=True)
    (tmp_path / "services.yml").write_text(SERVICES)

    printed = shell(lab, start + "".join(blocks(RECIPE, "sh")))

    assert list(lab.firewall.unbound.resolve("pihole.home.example")) == [PIHOLE]
    assert "0 errors, 0 warnings." in printed
    for name, address in (("ingress", INGRESS), ("ingress", "203.0.113.2"), ("pihole", PIHOLE)):
        assert re.search(rf"^[\w,]+ +{re.escape(address)} .* default/{name} +3/3 ", printed, re.M), printed
