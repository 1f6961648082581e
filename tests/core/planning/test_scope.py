"""What is another class's, or in a namespace that cannot be read, is left as it is."""

import pytest

from opnsense_lab.manifests import LOAD_BALANCER_CLASS, service
from support.scene import FINALIZER
from support.world import ID

OTHER = {"class": "example.org/inside", "name": "inside", "pools": "203.0.113.100"}
DEFAULT = {"class": None, "name": None, "pools": "203.0.113.10-203.0.113.20"}


@pytest.mark.parametrize("adopt", [None, ID])
def test_a_mistyped_class_names_the_one_that_the_services_have_and_deletes_nothing(world, adopt):
    world.create(service("web"))
    world.reconcile()
    with world.nothing_written():
        plan, _ = world.attempt(adopt=adopt, **{"class": "opnsense.org/opnsense"})
    assert f'default/web has the class "{LOAD_BALANCER_CLASS}"' in plan.failure.message
    assert "set opnsense_lb_adopt" not in plan.failure.message
    assert f"error ownership: {plan.failure.message}" in world.doctor()


@pytest.mark.parametrize(
    ("old", "new", "address"), [(DEFAULT, OTHER, "100"), (OTHER, DEFAULT, "10")], ids=["from the default", "to it"]
)
@pytest.mark.parametrize("new_runs_first", [True, False])
def test_a_service_moves_to_another_instances_class(world, old, new, address, new_runs_first):
    world.create(service("web", loadBalancerClass=old["class"] or LOAD_BALANCER_CLASS))
    world.reconcile(**old, ready_condition=True)
    world.edit("web", type="NodePort")
    world.edit("web", type="LoadBalancer", loadBalancerClass=new["class"] or LOAD_BALANCER_CLASS)
    for instance in (new, old) if new_runs_first else (old, new):
        world.settle(**instance)
    assert (world.addresses()["web"], world.vips()) == ([f"203.0.113.{address}"],) * 2
    assert world.services["web"]["metadata"]["finalizers"] == [new["class"] or FINALIZER]
    with world.nothing_written():
        world.reconcile(**new)


def test_the_go_controllers_finalizer_is_taken_off_only_services_of_our_class(world):
    world.create(service("web", loadBalancerClass=OTHER["class"]))
    world.reconcile(**OTHER)
    world.edit("web", type="NodePort")
    world.services["web"]["metadata"]["finalizers"].append(FINALIZER)
    world.settle()
    assert world.services["web"]["metadata"]["finalizers"] == [FINALIZER]


@pytest.fixture
def teams(world):
    world.create(*(service("web", namespace=name, externalTrafficPolicy="Local") for name in "abc"))
    world.reconcile(namespaces="a b c")
    return world


@pytest.mark.parametrize("closed", ["/namespaces/b/", "/namespaces/b/endpointslices"])
def test_a_namespace_that_cannot_be_read_keeps_everything_and_stops_no_other(teams, closed):
    kept = teams.rules("b/web")
    teams.deny("GET", closed)
    teams.edit("c/web", loadBalancerSourceRanges=["10.0.0.0/8"])
    teams.create(service("new", namespace="a", loadBalancerIP="203.0.113.11"))
    teams.settle()
    assert (teams.rules("b/web"), teams.members(teams.rules("c/web")[0]["source.network"])) == (kept, ["10.0.0.0/8"])
    assert "b/web holds it" in teams.warnings("a/new")[0]
    [problem] = [each for each in teams.summary.problems if not each.service]
    assert (problem.reason, "namespace b." in problem.message) == ("NamespaceUnreadable", True)


def test_the_pass_fails_if_no_namespace_can_be_read_or_one_fails_for_another_reason(teams):
    for path, code in (("/services", 403), ("/namespaces/b/services", 500), ("/namespaces/b/services", 404)):
        teams.deny("GET", path, code)
        with teams.nothing_written():
            assert teams.attempt()[0].failure.kind == "cluster"


def test_the_doctor_says_how_to_clean_up_a_namespace_that_is_off_the_list(teams):
    def advice():
        return [line for line in teams.doctor(namespaces="a c") if "opnsense_lb_namespaces: [b]" in line]

    teams.delete("b/web")
    assert len(advice()) == 1
    teams.settle(namespaces="b")
    assert (advice(), "b/web" in teams.services, len(teams.rules())) == ([], False, 2)


def test_the_doctor_names_the_finalizer_of_a_former_load_balancer(world):
    world.create(service("web"))
    world.services["web"]["metadata"]["finalizers"] = ["service.kubernetes.io/load-balancer-cleanup", "example.org/x"]
    [line] = world.doctor()
    assert "default/web still has the finalizer service.kubernetes.io/load-balancer-cleanup" in line
    assert "kubectl -n default patch service web" in line


def test_a_closed_service_in_an_unreadable_namespace_keeps_its_address(world):
    world.create(service("web", namespace="team"))
    world.settle(namespaces=["team", "default"], pools="203.0.113.10")
    world.edit("team/web", loadBalancerSourceRanges=["typo"])
    world.settle()
    world.deny("GET", "namespaces/team/")
    world.create(service("newcomer"))
    world.attempt()
    assert world.addresses()["newcomer"] == []
