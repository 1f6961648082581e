"""The writer, against a firewall that refuses, lies and changes under its hands."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from opnsense_lab.manifests import service
from support.scene import on
from support.world import ID, World

OFFICE, ELSEWHERE = ["198.51.100.0/24"], ["10.0.0.0/8"]


def writes(world):
    """What the firewall was asked to do since the counters were reset, such as "d_nat/set"."""
    asked = ("/".join(path.split("/")[3:5]) for method, path in world.firewall.requests if method == "POST")
    return [each for each in asked if not any(word in each for word in ("search", "info", "list"))]


def test_tables_are_filled_before_a_forward_is_saved_and_its_address_comes_up_last(world):
    world.create(service("web"))
    world.reconcile()
    assert writes(world) == [
        *("vip_settings/set", "alias/set", "alias/reconfigure"),
        *("d_nat/set", "d_nat/apply", "vip_settings/reconfigure"),
    ]


def test_a_forward_is_deleted_before_what_it_needs(world):
    world.create(service("web"))
    world.reconcile()
    world.delete("web")
    world.reset_counters()
    world.reconcile()
    deletions = [each for each in writes(world) if "/del_" in each]
    assert deletions == ["d_nat/del_rule", "alias/del_item", "vip_settings/del_item"]


def test_an_address_that_changes_interface_is_live_on_the_new_one_only(world):
    world.create(service("web"))
    world.reconcile(pools=[{"addresses": "10.9.0.1", "interface": "wan"}])
    [uuid] = world.firewall.saved.rules
    world.admin.edit(uuid, {"log": "1", "sequence": "7"})
    world.settle(pools=[{"addresses": "10.9.0.1", "interface": "opt1"}])
    assert [interface for interface, address in world.firewall.network.live() if address == "10.9.0.1"] == ["opt1"]
    assert [(rule["interface"], rule["log"], rule["sequence"]) for rule in world.rules() if rule["pass"]] == [
        ("opt1", "1", "7")
    ]


@pytest.mark.parametrize(("endpoint", "naming"), [("vip_settings/set", "203.0.113.10"), ("alias/set", "default/a")])
def test_a_forward_is_not_even_tried_without_its_virtual_ip_or_alias_and_the_others_are_served(world, endpoint, naming):
    world.create(service("a", loadBalancerSourceRanges=OFFICE), service("b"))
    world.firewall.refuse(endpoint, naming)
    _, written = world.attempt()
    assert (world.addresses(), world.forwards()) == ({"a": [], "b": ["203.0.113.11"]}, ["203.0.113.11 80/tcp"])
    assert len(written.refused) == len(world.warnings("a")) == 1


def test_one_refused_forward_among_many_is_found_and_the_rest_are_saved(world):
    world.create(*(service(name) for name in "abcde"))
    world.firewall.refuse("d_nat/set", "default/d")
    world.attempt()
    assert [name for name, shown in world.addresses().items() if not shown] == ["d"]
    assert len(world.forwards()) == 4


def test_an_address_and_port_pass_on_only_once_the_former_forward_is_gone(world):
    world.create(service("old"))
    world.reconcile(pools="203.0.113.10")
    world.delete("old")
    world.create(service("new"))
    world.firewall.refuse("d_nat/del_rule")
    world.attempt()
    assert (len(world.rules("old")), world.rules("new"), world.addresses()["new"]) == (1, [], [])
    assert "the rule of default/old is still there" in world.warnings("new")[0]

    world.firewall.behave()
    world.settle()
    assert world.addresses() == {"new": ["203.0.113.10"]}


def test_a_forward_that_cannot_move_away_also_blocks_those_that_wait_behind_it(world):
    world.create(service("a"), service("b"), service("c"))
    world.reconcile()
    world.delete("c")
    world.edit("b", loadBalancerIP="203.0.113.12")
    world.edit("a", loadBalancerIP="203.0.113.11")
    world.firewall.refuse("d_nat/del_rule")
    world.attempt()
    assert world.forwards() == ["203.0.113.10 80/tcp", "203.0.113.11 80/tcp", "203.0.113.12 80/tcp"]


@pytest.mark.parametrize("way", ["refuse", "pretend"])
@pytest.mark.parametrize(
    ("before", "endpoint"), [(None, "alias/set"), (None, "d_nat/set"), (ELSEWHERE, "alias/set")], ids=str
)
def test_a_service_whose_source_ranges_cannot_be_written_is_closed(world, before, endpoint, way):
    world.create(service("web", loadBalancerSourceRanges=before), service("other"))
    world.reconcile()
    world.edit("web", loadBalancerSourceRanges=OFFICE)
    getattr(world.firewall, way)(endpoint)
    world.attempt()
    assert (world.forwards(), world.addresses()["web"]) == (["203.0.113.11 80/tcp"], [])


def test_a_service_that_cannot_be_claimed_gets_nothing_new_and_keeps_its_virtual_ip(world):
    world.create(service("moves"))
    world.reconcile()
    world.edit("moves", loadBalancerIP="203.0.113.50")
    world.create(service("new", loadBalancerIP="203.0.113.60"))
    world.deny("PATCH", "/services/")
    world.attempt()
    assert (world.vips(), world.forwards()) == (["203.0.113.10"], ["203.0.113.10 80/tcp"])


@pytest.mark.parametrize("description", ["mine", "opnsense-lb:k8s:f0000000", f"opnsense-lb:k8s:{ID} default/web"])
def test_a_plan_cannot_make_the_writer_store_an_object_without_our_mark(world, description):
    world.create(service("web"))

    def tamper():
        running = world.playing.task.running
        first, *rest = running.plan.changes
        forged = replace(first, target=replace(first.target, description=description))
        running.plan = replace(running.plan, changes=(forged, *rest))

    world.before_step["claim"] = tamper
    _, written = world.attempt()
    assert (world.vips(), [each.message for each in written.refused]) == ([], ["its description is not our mark."])


def test_a_save_whose_answer_is_lost_is_not_made_twice(world):
    world.create(service("web"))
    world.firewall.intercept = on("d_nat/set", lambda _, proceed: proceed() and None)
    world.settle()
    assert world.forwards() == ["203.0.113.10 80/tcp"]


def test_a_virtual_ip_that_appears_after_the_plan_is_updated_and_gets_no_twin(world):
    world.create(service("web"))
    world.before_step["write_firewall"] = lambda: world.admin.add_vip("203.0.113.10", descr=f"opnsense-lb:k8s:{ID}")
    world.settle()
    assert world.vips() == ["203.0.113.10"]


def test_a_virtual_ip_that_is_moved_after_the_plan_is_not_edited_back_which_would_leave_it_live(world):
    world.create(service("web"))
    world.reconcile()
    [uuid] = world.firewall.saved.vips
    world.before_step["write_firewall"] = lambda: world.admin.edit(uuid, {"interface": "lan"})
    world.attempt(name="renamed")
    world.settle()
    assert [interface for interface, address in world.firewall.network.live() if address == "203.0.113.10"] == ["wan"]


@pytest.mark.parametrize("release", ["26.1.6", "26.7.2"])
def test_no_address_stays_live_when_someone_deletes_the_last_of_our_list_first(release):
    world = World(release)
    live = set(world.firewall.network.live())
    world.create(*(service(name) for name in "abc"))
    world.reconcile()
    last = max(world.firewall.saved.vips, key=lambda uuid: world.firewall.saved.vips[uuid]["subnet"])
    for name in "abc":
        world.delete(name)
    world.firewall.before("vip_settings/del_item", lambda: world.admin.delete(last))
    world.settle()
    assert (world.vips(), set(world.firewall.network.live())) == ([], live)


def test_what_an_interrupted_pass_saved_is_applied_by_the_next(world):
    world.create(service("web"))
    world.reconcile()
    world.set_ports("web", 443)
    world.firewall.refuse("d_nat/apply")
    world.attempt()
    world.firewall.behave()
    assert world.settle().changes == ()
    assert world.forwards() == ["203.0.113.10 443/tcp"]
