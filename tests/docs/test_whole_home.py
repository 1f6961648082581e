"""The recipe "The whole home", run from its own text."""

import os
import re
import shlex
import subprocess
from itertools import takewhile

import pytest
import yaml
from docs.test_manual import bash, blocks, page

from support.publishing import published
from support.scene import SCRIPTS
from support.world import World

RECIPE = page("recipes").partition("\n## The whole home\n")[2].partition("\n## ")[0]
SETTINGS, SERVICES = blocks(RECIPE, "yaml")
INGRESS, PIHOLE = "192.0.2.240", "192.0.2.250"


@pytest.mark.parametrize("release", ["26.1.6", "26.1.11", "26.7.2"])
def test_it_opens_and_names_what_its_table_says_and_follows_the_wan_address(release):
    world = World(release)
    world.use_the_lan()
    world.admin.move_web_interface(8443)
    world.settings = {name.removeprefix("opnsense_lb_"): value for name, value in yaml.safe_load(SETTINGS).items()}
    for manifest in yaml.safe_load_all(SERVICES):
        manifest["metadata"]["namespace"] = "default"
        manifest["spec"]["ports"] = [{"protocol": "TCP"} | each for each in manifest["spec"]["ports"]]
        world.create(manifest)

    assert world.doctor() == []
    assert """ok pool "lan": No Service's port clashes with the rule "Anti-Lockout Rule".""" in world.doctor(True)
    world.settle()

    assert (world.addresses(), world.summary.problems) == ({"ingress": [INGRESS], "pihole": [PIHOLE]}, ())
    fields = ("interface", "destination.network", "destination.port", "protocol")
    assert sorted(" ".join(rule[each] for each in fields) for rule in world.rules()) == [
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


def test_it_works_in_the_lab_that_it_says_to_start(tmp_path):
    commands, start = blocks(RECIPE, "sh")
    (tmp_path / "home.yml").write_text(SETTINGS)
    (tmp_path / "services.yml").write_text(SERVICES)
    program, *arguments = shlex.split(start)
    with subprocess.Popen([SCRIPTS / program, *arguments], stdout=subprocess.PIPE, text=True) as lab:
        try:
            pasted = "".join(takewhile(lambda line: not line.startswith("#"), lab.stdout))
            printed = bash(
                f"{pasted}cd {tmp_path}\nexec < <(yes)\n{commands}", {"PATH": os.defpath, "HOME": str(tmp_path)}
            )
        finally:
            lab.terminate()
    assert "0 errors, 0 warnings." in printed
    assert "The selftest passed." in printed
    for name, address in (("ingress", INGRESS), ("ingress", "203.0.113.2"), ("pihole", PIHOLE)):
        assert re.search(rf"^[\w,]+ +{re.escape(address)} .* default/{name} +3/3 ", printed, re.M), printed
