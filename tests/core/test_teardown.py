"""A teardown removes everything of ours, and fails only if something is left."""

import json
from contextlib import suppress
from copy import deepcopy
from itertools import count

import pytest

from opnsense_lab.manifests import service
from opnsense_lab.server import Response
from opnsense_lab.simulator import User
from support import pf
from support.old_balancer import OldBalancer, classless, status_showing
from support.publishing import LAN
from support.scene import on
from support.world import ID, World

OLD = "192.0.2.245"


class Killed(BaseException):
    pass


def tear_down(world, **settings):
    """Return why it failed, or None."""
    failed = world.play("teardown", teardown_confirmed=True, **settings).failed
    return failed and failed["msg"]


def traces(world):
    """What is left in the cluster, statuses and Events aside."""
    found = list(world.cluster.objects["Lease"])
    for manifest in world.services.values():
        found += [*manifest["metadata"]["annotations"], *manifest["metadata"].get("finalizers", ())]
        found += manifest["status"].get("conditions") or ()
    return found


def fail_a_health_check(world):
    world.judge({"node-2": "dead"})
    world.reconcile()


def let_a_verdict_lapse(world):
    fail_a_health_check(world)
    world.clock.sleep(120)


def flap(world):
    for is_ready in (False, True, False, True):
        world.set_ready("node-2", is_ready)
        world.reconcile()


@pytest.mark.parametrize("with_pf", [False, True])
@pytest.mark.parametrize("trouble", [fail_a_health_check, let_a_verdict_lapse, flap])
def test_trouble_with_a_node_does_not_stop_it(world, trouble, with_pf):
    before = world.firewall.saved.copy()
    pf.grant(world)
    world.create(service("web"))
    world.settle(live_tables=with_pf, clear_states=with_pf, verify=with_pf)
    trouble(world)
    assert tear_down(world) is None
    assert (traces(world), world.addresses(), world.firewall.applied) == ([], {"web": []}, before)


def refuse(endpoint):
    def refusing(world):
        world.firewall.intercept = on(endpoint, lambda *_: Response(500, {"errorTitle": "No", "errorMessage": "No"}))

    return pytest.param(refusing, id=endpoint)


def use_our_address(world):
    world.admin.add_rule(destination="203.0.113.10", port=25, descr="Mail")


def withdraw_the_optional_privileges(world):
    world.firewall.users["key"] = User("key", "secret", World().firewall.users["key"].privileges)


def protect_the_service(world):
    world.deny("PATCH", "/services/web")


def serve_with_every_kind(world):
    world.use_the_lan()
    world.create(service("web", annotations={"opnsense.org/hostnames": "web.home.example"}))
    world.settle()


REFUSALS = [*map(refuse, ("d_nat/del_rule", "source_nat/del_rule", "alias/del_item", "vip_settings/del", "del_host"))]


@pytest.mark.parametrize(
    "obstacle", [*REFUSALS, use_our_address, withdraw_the_optional_privileges, protect_the_service]
)
def test_what_is_left_stops_it_and_keeps_the_leases(world, obstacle):
    serve_with_every_kind(world)
    obstacle(world)
    assert "Not everything could be removed" in tear_down(world)
    assert world.cluster.objects["Lease"]


@pytest.mark.parametrize("obstacle", [*REFUSALS, use_our_address])
def test_what_is_left_stops_it_when_the_cluster_is_gone(world, obstacle):
    serve_with_every_kind(world)
    obstacle(world)
    assert "Not everything could be removed" in tear_down(world, teardown_id=ID)


@pytest.mark.parametrize(("reload_seconds", "lock_seconds"), [(40, 60), (115, 60), (40, 20)])
def test_slow_reloads_do_not_stop_it_when_the_cluster_is_gone(world, reload_seconds, lock_seconds):
    before = world.firewall.saved.copy()
    serve_with_every_kind(world)
    world.firewall.faults.reload_seconds = reload_seconds
    assert tear_down(world, teardown_id=ID, lock_seconds=lock_seconds) is None
    assert world.firewall.saved == world.firewall.applied == before


def is_killed(world, writes, run):
    """Kill `run` after that many writes to a Service. Return whether it made so many."""
    made, earlier = count(1), world.cluster.intercept

    def intercept(request, proceed):
        answer = earlier(request, proceed) if earlier else proceed()
        if request.method == "PATCH" and "/services/" in request.path and next(made) == writes:
            raise Killed
        return answer

    world.cluster.intercept = intercept
    try:
        with suppress(Killed):
            run()
            return False
        return True
    finally:
        world.cluster.intercept = earlier


def taking_over(status):
    world = World()
    world.settings = {"pools": [LAN], "default_class": True, "ready_condition": True}
    world.create(classless("web") | {"status": deepcopy(status)})
    return world


def shown(world):
    return {"loadBalancer": world.services["web"]["status"]["loadBalancer"]}


LIKE_OURS = {"loadBalancer": {"ingress": [{"ip": OLD, "ipMode": "Proxy"}]}}


@pytest.mark.parametrize("default_class", [True, False])
@pytest.mark.parametrize(
    "theirs", [status_showing(), status_showing(OLD), LIKE_OURS], ids=["empty", "theirs", "like-ours"]
)
def test_after_a_kill_in_a_takeover_it_empties_the_status_only_if_we_wrote_it(theirs, default_class):
    for writes in count(1):
        world = taking_over(theirs)
        before, was_killed = world.firewall.saved.copy(), is_killed(world, writes, world.play)
        we_wrote = any(path.endswith("/web/status") for _, path in world.cluster_writes())
        assert tear_down(world, default_class=default_class) is None
        assert (traces(world), world.firewall.applied) == ([], before)
        assert shown(world) == (status_showing() if we_wrote else theirs), f"killed after {writes} writes"
        if not was_killed:
            break
    assert writes > 2


def test_after_a_kill_in_a_contested_takeover_it_leaves_the_other_balancers_status():
    for writes in count(1):
        world = taking_over(status_showing(OLD))
        balancer = OldBalancer(world, web=[OLD])
        was_killed = is_killed(world, writes, world.play)
        balancer.stop()
        assert tear_down(world) is None
        assert (traces(world), shown(world)) == ([], status_showing(OLD))
        if not was_killed:
            break
    assert writes > 3


def test_after_a_takeover_that_the_firewall_refused_it_leaves_no_status():
    world = taking_over(status_showing(OLD))
    world.firewall.intercept = on("d_nat/set", lambda *_: Response(500, {"errorTitle": "No", "errorMessage": "No"}))
    world.attempt()
    assert (world.forwards(), shown(world)) == ([], LIKE_OURS)
    assert tear_down(world) is None
    assert (traces(world), shown(world)) == ([], status_showing())


def test_it_keeps_the_cluster_in_which_it_looked_for_a_loop(world, tmp_path):
    def use_context(name):
        clusters = [{"name": name, "cluster": {"server": f"http://{name}.invalid"}}]
        contexts = [{"name": name, "context": {"cluster": name}}]
        (tmp_path / "config").write_text(
            json.dumps({"clusters": clusters, "contexts": contexts, "current-context": name})
        )

    use_context("staging")
    world.before_step["plan"] = lambda: use_context("production")
    assert tear_down(world, kubeconfig=str(tmp_path / "config")) is None
    assert world.playing.last_pass.settings.cluster.context == "staging"
