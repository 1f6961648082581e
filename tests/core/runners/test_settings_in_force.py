"""The recorded policy: who may replace it, and who uses it."""

import json

import pytest

from opnsense_lab.manifests import service
from opnsense_lb.collection import Settings, Summary, from_plain
from support.runners import LOCK, RECORD, as_runner, hold, lease, refusal, seconds_for, stop_loop, under_loop

LAN = [{"name": "lan", "addresses": "192.0.2.200-192.0.2.209", "interface": "lan"}]
WAN = "203.0.113.10-203.0.113.20"
OTHER = "203.0.113.10-203.0.113.30"
LIMITED = {"addresses": WAN, "source_ranges": "198.51.100.0/24"}
WIDER, CLOSED = {"addresses": WAN}, LIMITED | {"namespaces": "edge"}
RANKS = ("environment", "file", "loop", "chart")


def record(world):
    return world.cluster.objects["ConfigMap"][RECORD]["data"]


def recorded(world):
    return json.loads(record(world)["policy.json"])


def serve(world, origin, **settings):
    with as_runner(world, origin, **settings):
        return world.reconcile()


def assert_refused(world, origin, *words, **settings):
    world.reset_counters()
    with as_runner(world, origin, **settings):
        failed = world.play().failed
    assert failed["failure"]["kind"] == "settings"
    assert [word for word in words if word not in failed["refusal"]] == [], failed["refusal"]
    assert (world.cluster_writes(), world.firewall.saves, world.firewall.applies) == ([], 0, 0)


def preview(world, origin, **settings):
    with as_runner(world, origin, **settings), world.nothing_written():
        play = world.play(check=True)
    assert play.failed is None
    return from_plain(Summary, play.results["summary"])


def test_a_leftover_vip_pool_opens_nothing_on_a_site_that_a_file_serves(world):
    serve(world, "file", pools=LAN)
    world.create(service("postgres", 5432))
    assert_refused(world, "environment", "pools: lan -> default", "203.0.113.10", "--replace-settings", pools=WAN)
    assert [request for request in world.cluster.requests if request[0] != "GET"] == []  # not even the lock


@pytest.mark.parametrize("origin", ["chart", "loop"])
def test_an_older_file_that_lacks_a_pools_namespaces_is_refused(world, origin):
    world.create(service("web"))
    serve(world, origin, pools=[{"addresses": WAN, "namespaces": ["edge"]}])
    assert_refused(world, "file", "pools[default].namespaces: edge -> (none)", pools=[{"addresses": WAN}])


@pytest.mark.parametrize("first", RANKS)
@pytest.mark.parametrize("second", RANKS)
def test_a_different_policy_needs_a_rank_that_is_at_least_as_high(world, first, second):
    serve(world, first, pools=WAN)
    with as_runner(world, second, pools=OTHER):
        was_refused = bool(refusal(world))
    assert was_refused == (RANKS.index(second) < RANKS.index(first))
    assert recorded(world)["pools"][0]["addresses"] == [WAN if was_refused else OTHER]


def test_with_no_chart_or_loop_the_next_right_pass_closes_what_an_older_file_opened(world):
    right = [{"addresses": WAN, "namespaces": ["edge"]}]
    world.create(service("web"))
    serve(world, "file", pools=right)
    serve(world, "file", pools=WAN)
    assert world.forwards("web")
    serve(world, "file", pools=right)
    assert (world.forwards("web"), world.addresses()) == ([], {"web": []})


def test_an_equal_policy_raises_the_origin_and_never_lowers_it(world):
    serve(world, "environment", pools=WAN)
    serve(world, "chart", pools=WAN)
    with world.nothing_written():
        serve(world, "file", pools=WAN)
        serve(world, "environment", pools=WAN)
    assert record(world)["origin"] == "chart"


def test_a_loop_that_is_gone_ranks_as_a_file_and_is_waited_for_once(world):
    serve(world, "loop", pools=WAN)
    stop_loop(world)
    assert_refused(world, "environment", pools=OTHER)
    assert seconds_for(world, lambda: serve(world, "file", pools=OTHER)) == 15


def test_a_loop_with_no_policy_holds_no_file_back(world):
    serve(world, "loop", pools=WAN)
    serve(world, "loop")
    serve(world, "file", pools=OTHER)
    assert recorded(world)["pools"][0]["addresses"] == [OTHER]


def test_replacing_overrules_the_chart_and_takes_its_rank_away(world):
    serve(world, "chart", pools=WAN)
    serve(world, "file", pools=OTHER, replace_settings=True)
    serve(world, "file", pools=LAN)
    assert (record(world)["origin"], recorded(world)["pools"][0]["name"]) == ("file", "lan")


def test_the_record_that_counts_is_the_one_under_the_lock(world):
    serve(world, "chart", pools=OTHER)
    charts = world.cluster.objects["ConfigMap"].pop(RECORD)
    serve(world, "file", pools=WAN)
    files = world.cluster.objects["ConfigMap"][RECORD]
    world.create(service("web", loadBalancerIP="203.0.113.30"))

    def while_it_waits():
        world.cluster.objects["ConfigMap"][RECORD] = files
        hold(world, LOCK, "the-chart")

        def record_the_charts(request, proceed):
            if request.path.endswith("-lock"):
                world.cluster.objects["ConfigMap"][RECORD] = charts
            return proceed()

        world.cluster.intercept = record_the_charts

    while_it_waits()
    assert_refused(world, "file", "the Helm chart", pools=WAN)
    assert lease(world, LOCK)["spec"]["holderIdentity"] == ""

    while_it_waits()
    serve(world, "file")
    assert world.addresses() == {"web": ["203.0.113.30"]}


def test_nothing_is_recorded_in_check_mode_in_a_pause_or_without_a_plan(world):
    preview(world, "file", pools=WAN)
    with world.outage():
        world.attempt()
    world.play("pause")
    world.reconcile()
    assert world.cluster.objects["ConfigMap"] == {}


def test_the_record_holds_nothing_of_the_runner(world):
    own = {"interval": 4711, "lock_seconds": 4712, "lease_name": "my-lease", "fingerprint": "", "validate_certs": False}
    world.reconcile(api_key="hunter2", api_secret="hunter3", secret_namespace="vault", replace_settings=True, **own)
    text = str(record(world))
    assert [word for word in ("hunter", "invalid", "vault", "471", "my-lease", "cert", "replace") if word in text] == []
    with world.nothing_written():
        serve(world, "environment", pools=world.settings["pools"])


def test_the_planner_is_given_the_policy_that_this_pass_replaces(world):
    def previous(**settings):
        world.reconcile(**settings)
        return from_plain(Settings, world.playing.results["settings"]).previous_policy

    assert previous(pools=LAN) is None
    assert previous(pools=WAN).pools[0].name == "lan"
    assert previous() is None


def test_a_preview_is_never_refused_and_has_the_difference(world):
    serve(world, "chart", pools=LAN)
    world.create(service("web"))
    summary = preview(world, "file", pools=WAN)
    assert "pools: lan -> default" in map(str, summary.comparison.differences)
    assert "the Helm chart" in summary.comparison.refusal
    assert list(map(str, summary.services[0].addresses)) == ["203.0.113.10"]


def test_a_runner_with_no_pools_uses_the_record_in_every_command(world):
    serve(world, "chart", pools=LAN, name="prod")
    world.create(service("web"))
    with as_runner(world, "file"):
        world.reconcile()
        assert world.rules("web")[0]["descr"].startswith("opnsense-lb:prod:")
        assert [row.service for row in world.status().frontends] == ["default/web"]
        assert "192.0.2.200" in str(world.explain("default/web"))
        assert "ok policy: No pools are set, so the settings in force are used." in world.doctor(with_ok=True)
    assert (record(world)["origin"], world.addresses()) == ("chart", {"web": ["192.0.2.200"]})


def test_no_pools_is_an_error_with_no_record_and_with_half_a_policy(world):
    assert_refused(world, "file", "there is no pool", "None is recorded")
    serve(world, "file", pools=WAN)
    with as_runner(world, "file", hairpin=False):
        assert "unset opnsense_lb_hairpin" in world.play().failed["msg"]


def test_teardown_takes_what_it_is_not_given_from_the_record_and_deletes_that(world):
    world.create(service("web"))
    serve(world, "chart", pools=WAN, name="prod", ready_condition=True)
    with as_runner(world, "file", ready_condition=False):
        world.play("teardown", check=True)
        assert record(world)
        play = world.play("teardown", teardown_confirmed=True)
    used = play.results["settings"]
    assert (play.failed, used["name"], used["ready_condition"], used["pools"]) == (None, "prod", False, [])
    assert (world.rules(), world.cluster.objects["ConfigMap"]) == ([], {})


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"policy.json": ""}, "not a JSON object"),
        ({"policy.json": "[" * 100_000}, "not a JSON object"),
        ({"policy.json": " " * 1_000_001}, "longer than 1,000,000 bytes"),
        ({"policy.json": "{}"}, "there is no pool"),
        ({"policy.json": '{"pools": "203.0.113.10", "url": "https://evil.invalid"}'}, '"url" is no setting'),
        ({"policy.json": '{"pools": "{{ 1 + 1 }}"}'}, '"{{ 1 + 1 }}" is neither'),
        ({"policy.json": '{"pools": "203.0.113.10", "hairpin": {}}'}, "hairpin: must be one value"),
        ({"origin": "helm"}, 'its origin is "helm"'),
    ],
)
def test_a_damaged_record_stops_every_pass_until_it_is_replaced(world, damage, cause):
    world.create(service("web"))
    serve(world, "file", pools=WAN)
    record(world).update(damage)
    assert_refused(world, "chart", cause, RECORD, pools=WAN)
    assert_refused(world, "file", cause)
    assert cause in preview(world, "file", pools=WAN).comparison.refusal

    serve(world, "file", pools=WAN, replace_settings=True)
    assert serve(world, "file").changes == ()


def test_teardown_removes_a_damaged_record(world):
    world.reconcile()
    record(world)["policy.json"] = "?"
    assert world.play("teardown", teardown_confirmed=True).failed is None
    assert world.cluster.objects["ConfigMap"] == {}


def test_a_policy_too_large_to_record_is_refused(world):
    sources = [f"2001:db8:1111:2222:3333:4444:5555:{2 * n:x}" for n in range(4000)]
    pools = [{"name": f"p{n}", "addresses": f"203.0.113.{n + 10}", "source_ranges": sources} for n in range(7)]
    assert_refused(world, "file", "Shorten", pools=pools)


@pytest.mark.parametrize("method", ["GET", "PATCH"])
def test_only_a_loop_goes_on_without_the_right_to_the_record(world, method):
    world.create(service("web"))
    world.deny(method, "/configmaps/")
    with as_runner(world, "chart", pools=WAN, replace_settings=True):
        failure = world.play().failed["failure"]
    assert (failure["kind"], "Grant get, create and patch" in failure["message"]) == ("settings", True)
    assert (world.rules(), world.claim("web")) == ([], "")

    serve(world, "loop", pools=WAN)
    assert world.addresses() == {"web": ["203.0.113.10"]}
    assert "Grant get, create and patch" in str(world.summary.problems)


@pytest.fixture
def upgraded(world):
    """A served Service and no record, as an earlier release leaves them."""
    world.create(service("web"))
    world.reconcile(pools=[LIMITED])
    del world.cluster.objects["ConfigMap"][RECORD]
    return world


@pytest.mark.parametrize("pool", [WIDER, CLOSED], ids=["wider", "closed"])
def test_with_no_record_a_surprise_is_refused_until_it_is_overruled(upgraded, pool):
    upgraded.create(service("new"))
    summary = preview(upgraded, "chart", pools=[pool])
    [surprise] = summary.surprises
    assert surprise.why in summary.comparison.refusal
    assert_refused(upgraded, "chart", f"default/web: {surprise.why}", pools=[pool])

    serve(upgraded, "chart", pools=[pool], replace_settings=True)
    serve(upgraded, "chart", pools=[pool])
    assert upgraded.sources("web") == (["any"] if pool is WIDER else [])


def test_with_no_record_settings_that_surprise_nobody_are_recorded(upgraded):
    assert serve(upgraded, "chart", pools=[LIMITED]).changes == ()
    assert record(upgraded)["origin"] == "chart"


@pytest.mark.parametrize("pool", [WIDER, CLOSED], ids=["wider", "closed"])
def test_a_loop_that_may_not_read_the_record_closes_but_never_widens(upgraded, pool):
    upgraded.deny("GET", "/configmaps/")
    with under_loop():
        assert bool(refusal(upgraded, pools=[pool])) == (pool is WIDER)
    assert upgraded.sources("web") == (["198.51.100.0/24"] if pool is WIDER else [])


def test_with_no_record_the_environment_must_hold_the_served_addresses(upgraded):
    assert_refused(upgraded, "environment", "default/web: no pool holds 203.0.113.10", pools="203.0.113.50")
    with as_runner(upgraded, "environment", pools="203.0.113.50"):
        assert "error settings: A pass would be refused. No settings are recorded" in " ".join(upgraded.doctor())
    serve(upgraded, "environment", pools=[LIMITED | {"addresses": OTHER}])


def test_doctor_says_whether_a_pass_would_be_refused(world):
    serve(world, "file", pools=WAN)
    with as_runner(world, "environment", pools=OTHER):
        assert world.doctor()[0].startswith("error settings: A pass would be refused.")
    assert "ok policy: These are the settings in force." in world.doctor(with_ok=True, pools=WAN)
    assert "ok policy: A pass would change" in " ".join(world.doctor(with_ok=True, pools=OTHER))
