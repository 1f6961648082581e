"""Stops, recreated Services, renamed pools and host names, in combinations that a user can meet."""

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from support.old_balancer import classless
from support.publishing import CLAIM, LAN, PUBLISH, SHOWN, TARGETS, UNSET, WAN, ours, published, theirs
from support.runners import RECORD, refusal
from support.scene import on
from support.world import ID

POOL, KEY, NAMES = "opnsense.org/pool", "opnsense.org/sharing-key", "opnsense.org/hostnames"
FIRST = "203.0.113.10"
RANGE = {"addresses": "203.0.113.10-203.0.113.20"}
OWN = {"name": "own", "mode": "interface", "ports": [25]}
SPLIT = [WAN | {"addresses": "203.0.113.11-203.0.113.20"}, WAN | {"name": "old", "addresses": FIRST}]


def stop(world, name, note=""):
    """As the manual says: every rule with the Service's name in its description."""
    for uuid, rule in list(world.firewall.saved.rules.items()):
        if f"default/{name}" in rule["descr"]:
            world.admin.edit(uuid, {"disabled": "1", "descr": rule["descr"] + note})


def records(world):
    return sorted(row["server"] for row in world.firewall.saved.host_overrides.values())


@pytest.mark.parametrize("pool", [UNSET, OWN], ids=["virtual IP", "interface"])
def test_a_recreated_service_does_not_inherit_a_pool_that_it_no_longer_asks_for(world, pool):
    world.create(service("mail", 25, annotations={POOL: pool["name"]}))
    world.settle(pools=[LAN, pool])
    world.delete("mail", force=True)
    world.create(service("mail", 25))
    world.settle()
    assert world.addresses() == {"mail": ["192.0.2.240"]}


@pytest.mark.parametrize(
    "limit", [{"source_ranges": ["Listed"]}, {"deny_from": ["Listed"]}], ids=["allowed alias", "denied alias"]
)
def test_with_no_record_a_pool_that_lost_its_alias_is_refused(world, limit):
    world.admin.add_list("Listed", ["198.18.0.0/24"])
    world.create(service("web"))
    world.settle(pools=[RANGE | limit])
    del world.cluster.objects["ConfigMap"][RECORD]
    assert "default/web" in refusal(world, pools=[RANGE])


@pytest.fixture
def noted(world):
    """A Service with a guard is stopped, with a note on each of its rules."""
    world.create(service("mail", 25, annotations={POOL: "own"}))
    world.settle(pools=[RANGE, OWN])
    stop(world, "mail", note=" STOPPED, incident 42")
    world.settle()
    return world


def test_a_note_on_a_guard_keeps_no_newcomer_out(noted):
    noted.create(service("web", 443))
    noted.settle()
    assert noted.addresses()["web"] == [FIRST]


def test_a_teardown_removes_a_guard_with_a_note(noted):
    assert noted.play("teardown", teardown_confirmed=True).failed is None
    assert noted.firewall.saved.rules == {}


def test_a_stop_from_before_a_rebuild_holds_while_it_is_adopted(world):
    world.create(service("web", 443))
    world.settle()
    stop(world, "web")
    world.cluster.uid = "rebuilt"
    world.cluster.objects["Lease"].clear()
    world.cluster.objects["ConfigMap"].clear()
    world.create(service("web", 443))
    world.reconcile(adopt=[ID])
    world.create(service("new", 8080))
    world.reconcile()
    assert [rule["destination.port"] for rule in world.rules() if rule["disabled"] == "0"] == ["8080"]


@pytest.mark.parametrize("asked", [None, FIRST], ids=["picked", "requested"])
def test_the_stop_of_a_deleted_service_leaves_its_sharing_partner_the_address(world, asked):
    def sharing(name, port):
        return service(name, port, annotations={KEY: "key"}, loadBalancerIP=asked)

    world.create(sharing("ssh", 22), sharing("web", 443))
    world.settle()
    stop(world, "ssh")
    world.delete("ssh")
    world.delete("web")
    world.settle()
    world.create(sharing("web", 443))
    world.settle()
    assert world.addresses() == {"web": [FIRST]}


def test_a_published_service_that_is_replaced_after_a_split_keeps_its_address(world):
    world.create(theirs("web"))
    world.settle(pools=[WAN])
    world.settle(pools=SPLIT)
    world.edit("web", annotations={CLAIM: None, SHOWN: None})
    world.settle()
    assert published(world) == {"web": FIRST}


@pytest.mark.parametrize("pools", [[WAN | {"name": "public"}], SPLIT], ids=["renamed", "split"])
def test_the_target_for_external_dns_stays_while_the_address_is_published(world, pools):
    world.create(ours("web", annotations={"opnsense.org/dns-target": "wan"}))
    world.settle(pools=[LAN, WAN])
    world.settle(pools=[LAN, *pools])
    assert published(world) == {"web": FIRST}
    assert world.services["web"]["metadata"]["annotations"].get("external-dns.alpha.kubernetes.io/target") == FIRST


@pytest.mark.parametrize(
    ("name", "pool"),
    [("wna", WAN), ("wan", WAN | {"ports": [443]}), ("wan", WAN)],
    ids=["misspelt pool", "refused port", "pool without IPv6"],
)
def test_asking_to_be_published_costs_no_host_record(world, name, pool):
    shown = ["192.0.2.200", "2001:db8:2::200"]
    world.use_the_lan()
    world.create(classless("web", showing=shown, annotations={NAMES: "web.home.example"}, ipFamilies=["IPv4", "IPv6"]))
    world.settle(pools=[pool])
    assert records(world) == shown
    world.edit("web", annotations={PUBLISH: name})
    world.settle()
    assert records(world) == shown


def test_a_host_name_may_lead_to_a_node_in_the_publish_targets(world):
    world.use_the_lan()
    world.create(classless("web", showing="192.0.2.11", annotations={NAMES: "web.home.example"}))
    world.settle(pools=[WAN | {"publish_targets": [*TARGETS, "192.0.2.11"]}])
    assert records(world) == ["192.0.2.11"]


def test_a_pool_stops_logging_even_if_the_first_save_fails(world):
    world.create(service("web"))
    world.settle(pools=[RANGE | {"log": True}])
    world.firewall.fail("d_nat/set")
    world.attempt(pools=[RANGE])
    world.firewall.behave()
    world.settle()
    assert [rule["log"] for rule in world.rules()] == ["0"]


def test_unreadable_table_sizes_cost_other_services_nothing(world):
    world.admin.add_list("Listed", ["198.18.0.0/24"])
    world.create(service("web"), service("shop", annotations={"opnsense.org/deny-from": "Listed"}))
    world.settle()
    world.firewall.intercept = on(
        "get_table_size", lambda *_: Response(500, {"errorTitle": "No", "errorMessage": "No"})
    )
    world.attempt()
    assert (world.summary.failure, world.addresses()["web"]) == (None, [FIRST])
