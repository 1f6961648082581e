"""Split DNS: the names in opnsense.org/hostnames become Unbound host overrides."""

import pytest
from core.planning.test_steady_state import DUAL

from opnsense_lab.manifests import endpoint_slice, node, service
from opnsense_lab.server import Response
from opnsense_lab.simulator import access
from support.publishing import CLASS, LAN, PUBLISH, WAN, ours, published, showing, theirs
from support.world import World

HOSTNAMES = "opnsense.org/hostnames"
FIRST = "203.0.113.10"


@pytest.fixture
def release():
    return "26.7.2"


@pytest.fixture
def world(release):
    world = World(release)
    world.use_the_lan()
    world.settings["hairpin"] = None
    return world


def named(name, hostnames, **options):
    return service(name, annotations={HOSTNAMES: hostnames}, **options)


def names(world):
    overrides = world.firewall.applied.host_overrides.values()
    return sorted(f"{e['hostname']}.{e['domain']}" for e in overrides if e["description"].startswith("opnsense-lb:"))


def resolve(world, name):
    return sorted(world.firewall.unbound.resolve(name))


def cost_of_a_pass(world, **settings):
    """Its saves, and Unbound's restarts."""
    world.reset_counters()
    world.attempt(**settings)
    return world.firewall.saves, world.firewall.unbound_restarts


@pytest.mark.parametrize("release", ["26.1.6", "26.1.11", "26.7.2"])
def test_names_as_people_type_them_follow_the_services_addresses(world):
    world.create(named("web", ' Web.Home.Example. ,\n"*.apps.home.example"; web.home.example', **DUAL))
    world.settle(pools=[f"{FIRST}-203.0.113.20", "2001:db8:1::10"])
    assert resolve(world, "web.home.example") == resolve(world, "a.apps.home.example") == ["2001:db8:1::10", FIRST]
    assert world.warnings("web") == []

    world.edit("web", loadBalancerIP="203.0.113.15")
    world.settle()
    assert resolve(world, "web.home.example") == ["2001:db8:1::10", "203.0.113.15"]

    world.edit("web", annotations={HOSTNAMES: None})
    world.settle()
    assert (names(world), resolve(world, "web.home.example")) == ([], [])


def test_a_hundred_new_names_cost_one_save_and_one_apply_and_the_next_is_refused(world):
    world.create(service("web"))
    world.settle()
    hundred = [f"n{n}.home.example" for n in range(100)]
    world.edit("web", annotations={HOSTNAMES: ",".join(hundred)})
    assert (cost_of_a_pass(world), world.firewall.applies, names(world)) == ((1, 1), 1, sorted(hundred))

    world.edit("web", annotations={HOSTNAMES: ",".join(["more.home.example", *hundred])})
    assert cost_of_a_pass(world) == (0, 0)
    assert '"more.home.example": the limit is 100 names' in world.warnings("web")[-1]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("web.example.org", "outside opnsense_lb_dns_domains"),
        ("myhome.example", "outside opnsense_lb_dns_domains"),
        ("*.example", "outside opnsense_lb_dns_domains"),
        ("web", "use one of these: home.example"),
        ("web.team.home.example", "team.home.example is closed to namespace default"),
        ("*.home.example", "team.home.example is closed to namespace default"),
        *((each, "not a host name") for each in ("a..home.example", "a.*.home.example", "*", "-a.home.example")),
        *((each, "not a host name") for each in ("{{7*7}}.home.example", 'a"b.home.example', "\u00e4.home.example")),
        *((each, "not a host name") for each in ("https://a.home.example", "a" * 64 + ".home.example", "192.0.2.1")),
    ],
)
def test_a_bad_name_gets_a_warning_and_costs_neither_the_address_nor_the_other_names(world, typed, cause):
    world.create(named("web", f"{typed}, good.home.example"))
    world.settle(dns_domains=["home.example", {"name": "team.home.example", "namespaces": ["team-*"]}])
    assert (world.addresses(), names(world)) == ({"web": [FIRST]}, ["good.home.example"])
    [warning] = world.warnings("web")
    assert (warning.startswith("HostnameRefused: "), typed in warning, cause in warning) == (True, True, True)


@pytest.mark.parametrize("annotation", ["opnsense.org/hostname", "opnsense.org/dns-names", "opnsense.org/hosts"])
def test_a_misspelt_annotation_does_not_keep_the_service_pending(world, annotation):
    world.create(service("web", annotations={annotation: "web.home.example"}))
    world.settle()
    assert (world.addresses(), f"Write {HOSTNAMES}" in world.warnings("web")[0]) == ({"web": [FIRST]}, True)


@pytest.mark.parametrize("domains", [None, []])
def test_a_name_is_refused_while_no_domain_is_listed(world, domains):
    world.create(named("web", "web.home.example"))
    world.settle(dns_domains=domains)
    assert (world.addresses(), "lists no domain" in world.warnings("web")[0]) == ({"web": [FIRST]}, True)


@pytest.mark.parametrize(
    ("theirs", "asked", "cause"),
    [
        ("NAS.home.example", "nas.home.example", "it is someone else's host override"),
        ("nas.apps.home.example", "*.apps.home.example", 'would cover "nas.apps.home.example"'),
        ("apps.home.example", "*.apps.home.example", 'would cover "apps.home.example"'),
        ("*.apps.home.example", "a.b.apps.home.example", 'under the wildcard "*.apps.home.example"'),
        ("*.apps.home.example", "apps.home.example", 'under the wildcard "*.apps.home.example"'),
    ],
)
def test_someone_elses_override_wins(world, theirs, asked, cause):
    world.admin.add_host_override(theirs, "192.0.2.50")
    world.create(named("web", asked))
    world.settle()
    assert (names(world), cause in world.warnings("web")[0], world.firewall.unbound.is_running) == ([], True, True)


@pytest.mark.parametrize("release", ["26.1.6", "26.7.2"])
@pytest.mark.parametrize("how", ["an override", "an alias", "the firewall's name"])
def test_a_name_that_the_administrator_takes_later_is_given_up(world, how):
    world.create(named("web", "web.home.example"))
    world.settle()
    if how == "an alias":
        world.admin.add_host_alias("web.home.example", world.admin.add_host_override("nas.home.example", "192.0.2.50"))
    elif how == "an override":
        world.admin.add_host_override("web.home.example", "192.0.2.50")
    else:
        world.admin.set_name("web.home.example")
    world.settle()
    assert (names(world), FIRST in resolve(world, "web.home.example")) == ([], False)


@pytest.mark.parametrize("asked", ["gate.home.example", "*.home.example", "api.home.example"])
def test_the_firewalls_own_names_win(world, asked):
    world.admin.set_name("gate.home.example")
    world.create(named("web", asked))
    world.settle(url="https://api.home.example")
    assert (names(world), "the firewall" in world.warnings("web")[0]) == ([], True)


@pytest.mark.parametrize("asked", ["a.apps.home.example", "*.apps.home.example"])
def test_between_services_the_holder_wins_and_then_the_older(world, asked):
    world.create(service("oldest"), named("older", "a.apps.home.example"), named("newer", "a.apps.home.example"))
    for year, name in enumerate(("oldest", "older", "newer"), 2020):
        world.services[name]["metadata"]["creationTimestamp"] = f"{year}-01-01T00:00:00Z"
    world.settle()
    world.edit("oldest", annotations={HOSTNAMES: asked})
    world.settle()
    assert resolve(world, "a.apps.home.example") == world.addresses()["older"]
    assert ["a name of default/older" in world.warnings(each)[-1] for each in ("oldest", "newer")] == [True, True]

    world.delete("older")
    world.settle()
    assert resolve(world, "a.apps.home.example") == world.addresses()["oldest"]


def test_a_name_of_a_namespace_that_this_runner_does_not_serve_is_taken(world):
    world.create(named("web", "web.home.example", namespace="team"))
    world.settle()
    world.create(named("web", "web.home.example"))
    world.settle(namespaces=["default"])
    assert resolve(world, "web.home.example") == world.addresses()["team/web"]


def test_a_services_own_wildcard_stands_for_its_names_below_it(world):
    world.create(named("web", "a.apps.home.example"))
    world.settle()
    world.edit("web", annotations={HOSTNAMES: "a.apps.home.example apps.home.example *.apps.home.example"})
    world.settle()
    assert (names(world), world.warnings("web")) == (["*.apps.home.example"], [])
    assert resolve(world, "a.apps.home.example") == [FIRST]


@pytest.mark.parametrize("release", ["26.1.6", "26.7.2"])
def test_an_override_that_the_administrator_gave_an_alias_is_not_deleted(world):
    world.create(named("web", "web.home.example"))
    world.settle()
    world.admin.add_host_alias("www.home.example", next(iter(world.firewall.saved.host_overrides)))
    world.delete("web")
    world.settle()
    assert (world.services, len(world.firewall.saved.host_aliases)) == ({}, 1)
    assert [each.reason for each in world.summary.problems] == ["LeftOnFirewall"]


def test_unbound_is_restarted_only_when_a_name_or_an_address_changes(world):
    world.create(named("web", "web.home.example"))
    world.settle()
    world.create(service("other"), node("node-1", "192.0.2.11", ready=False))
    assert cost_of_a_pass(world)[1] == cost_of_a_pass(world, name="renamed")[1] == 0
    for calls in range(16):
        world.set_ports("web", 8000 + calls)
        with world.outage(after_calls=calls):
            assert cost_of_a_pass(world)[1] == 0
        assert cost_of_a_pass(world)[1] == 0
    assert resolve(world, "web.home.example") == [FIRST]


def test_a_pass_that_dies_after_its_claim_owes_unbound_no_restart(world):
    world.create(named("web", "web.home.example"))
    world.settle()
    world.set_ports("web", 8080)
    world.before_step["write_firewall"] = lambda: world.deny("PUT", "-lock")
    world.play()
    world.cluster.intercept = None
    assert cost_of_a_pass(world) == (1, 0)


def test_a_name_stays_while_its_interface_has_no_address(world):
    world.create(service("web", annotations={HOSTNAMES: "web.home.example", "opnsense.org/pool": "home"}))
    world.settle(pools=[{"name": "home", "mode": "interface", "ports": 80}])
    world.firewall.network.interfaces["wan"].addr4 = ""
    assert (cost_of_a_pass(world), resolve(world, "web.home.example")) == ((0, 0), ["203.0.113.2"])


@pytest.mark.parametrize("has_memory", [True, False])
def test_a_change_after_which_unbound_stays_down_is_reverted_and_not_tried_at_every_pass(world, has_memory):
    if not has_memory:
        world.deny("GET", "-state")
    world.create(named("web", "web.home.example"))
    world.settle()
    before = world.firewall.saved.copy().host_overrides
    world.edit("web", loadBalancerIP="203.0.113.15", annotations={HOSTNAMES: "web.home.example,new.home.example"})
    world.firewall.faults.failed_unbound_starts = 1
    assert cost_of_a_pass(world)[1] == 2
    assert (world.firewall.applied.host_overrides, world.firewall.unbound.is_running) == (before, True)
    assert (world.summary.failure, world.addresses()) == (None, {"web": ["203.0.113.15"]})
    with world.nothing_written():
        world.reconcile()
    assert ["Unbound did not come back" in each for each in world.warnings("web")] == [True]

    world.create(named("other", "other.home.example"))
    assert (cost_of_a_pass(world)[1], names(world)) == (1, ["other.home.example", "web.home.example"])

    world.clock.sleep(3600)
    world.settle()
    assert resolve(world, "new.home.example") == ["203.0.113.15"]


def test_an_unbound_that_stays_down_after_the_revert_too_is_reported_and_left_alone(world):
    world.create(named("web", "web.home.example"))
    world.firewall.faults.failed_unbound_starts = 2
    world.attempt()
    assert "After our apply, Unbound is not running" in str(world.summary.problems)
    world.clock.sleep(3600)
    assert (cost_of_a_pass(world), names(world)) == ((0, 0), [])
    assert "Unbound is not running" in world.warnings("web")[-1]
    assert any("Unbound is not running" in line for line in world.doctor())


def test_dnsmasq_as_the_resolver_is_not_supported(world):
    world.admin.resolve_with_dnsmasq()
    world.create(named("web", "web.home.example"))
    world.attempt()
    assert (world.addresses(), cost_of_a_pass(world), names(world)) == ({"web": [FIRST]}, (0, 0), [])
    assert [
        "Dnsmasq as the resolver is not supported" in each for each in (*world.warnings("web"), *world.doctor())
    ] == [True, True]


def test_the_doctor_sees_an_unbound_on_another_port(world):
    world.firewall.unbound.settings.port = 5353
    assert ["Dnsmasq as the resolver is not supported" in line for line in world.doctor()] == [True]


def test_the_privilege_for_single_overrides_is_not_enough(world):
    world.firewall.grant("key", [access.UNBOUND_OVERRIDES])
    world.create(named("web", "web.home.example"))
    world.settle()
    assert 'lacks the privilege "Services: Unbound" ("Services: Unbound (MVC)"' in world.warnings("web")[0]


def test_a_published_service_has_its_names_for_the_addresses_in_its_status(world):
    world.create(theirs("web", annotations={HOSTNAMES: "web.home.example"}))
    world.create(ours("own", annotations={HOSTNAMES: "own.home.example"}))
    world.settle(pools=[LAN, WAN])
    assert (resolve(world, "web.home.example"), resolve(world, "own.home.example")) == (
        ["192.0.2.200"],
        ["192.0.2.240"],
    )

    for shown, answer in [("192.0.2.201", ["192.0.2.201"]), ("192.0.2.50", [])]:
        world.services["web"]["status"] = showing(shown)
        world.settle()
        assert resolve(world, "web.home.example") == answer


def test_a_misspelt_annotation_does_not_keep_a_service_from_being_published(world):
    world.create(theirs("web", annotations={"opnsense.org/hostname": "web.home.example"}))
    world.settle(pools=[LAN, WAN])
    assert (published(world), f"Write {HOSTNAMES}" in world.warnings("web")[0]) == ({"web": FIRST}, True)


@pytest.mark.parametrize(
    "typed",
    [
        '["a.home.example", "b.home.example"]',
        "[a.home.example b.home.example]",
        '"a.home.example, b.home.example"',
        "- a.home.example\n- 'b.home.example'\n",
    ],
    ids=["JSON", "a Helm list", "quoted twice", "a YAML list"],
)
def test_a_list_of_names_may_be_written_as_a_template_renders_it(world, typed):
    world.create(named("web", typed))
    world.settle()
    assert (names(world), world.warnings("web")) == (["a.home.example", "b.home.example"], [])


def test_a_name_with_other_letters_than_ascii_is_told_how_to_write_them(world):
    world.create(named("web", "bücher.home.example, xn--mller-kva.home.example"))
    world.settle()
    assert names(world) == ["xn--mller-kva.home.example"]
    assert "Punycode" in world.warnings("web")[0]


def test_names_that_a_wildcard_gives_way_to_are_made_in_the_pass_that_brings_unbound_back(world):
    world.create(named("web", "*.apps.home.example, web.apps.home.example"))
    world.settle()
    world.admin.add_host_override("mine.apps.home.example", "192.0.2.50", description="mine")
    assert not world.firewall.unbound.is_running
    world.settle()
    assert (names(world), world.firewall.unbound.is_running) == (["web.apps.home.example"], True)


OTHER_RECORDS = [{"rr": "TXT", "txtdata": "v=spf1 -all"}, {"rr": "MX", "mx": "mail.home.example", "mxprio": "10"}]


@pytest.mark.parametrize("record", OTHER_RECORDS, ids=["TXT", "MX"])
@pytest.mark.parametrize(
    ("asked", "is_made"),
    [("a.apps.home.example", True), ("*.a.apps.home.example", True), ("*.apps.home.example", False)],
)
def test_a_record_that_is_no_address_is_only_in_the_way_of_a_wildcard_above_it(world, record, asked, is_made):
    world.admin.add_host_override("a.apps.home.example", "", **record)
    world.create(named("web", asked))
    world.settle()
    assert (resolve(world, "a.apps.home.example"), world.firewall.unbound.is_running) == ([FIRST] * is_made, True)


@pytest.fixture
def dnsmasq(world):
    world.firewall.allow(access.DNSMASQ)
    world.admin.set_name("gate.home.example")
    users = world.firewall.address_users
    users.add_dnsmasq_host("nas", "192.0.2.50", domain="home.example", aliases="files.home.example,smb.home.example")
    users.add_dnsmasq_range("192.0.2.100", "192.0.2.120", domain="iot.home.example")
    users.add_dnsmasq_lease("Laptop", "192.0.2.60")
    users.add_dnsmasq_lease("lamp", "192.0.2.101")
    return world.firewall.dnsmasq


@pytest.mark.parametrize("host", ["nas", "smb", "laptop", "lamp.iot", "*.iot"])
def test_a_name_that_dnsmasq_serves_wins(world, dnsmasq, host):
    world.create(named("web", f"{host}.home.example, lamp.home.example"))
    world.settle()
    assert (names(world), "Dnsmasq" in world.warnings("web")[0]) == (["lamp.home.example"], True)


@pytest.mark.parametrize("setting", [("enabled", False), ("port", 0)])
def test_a_dnsmasq_that_answers_no_dns_has_no_names(world, dnsmasq, setting):
    setattr(dnsmasq, *setting)
    world.create(named("web", "nas.home.example"))
    world.settle()
    assert names(world) == ["nas.home.example"]


def test_a_key_that_may_not_read_dnsmasq_does_not_ask_at_every_pass(world):
    world.create(named("web", "web.home.example"))
    world.settle()
    assert (names(world), "dnsmasq" in str(world.firewall.requests)) == (["web.home.example"], False)


@pytest.mark.parametrize("path", ["settings/get", "settings/search_host", "leases/search"])
def test_while_dnsmasq_cannot_be_read_no_name_is_taken_or_dropped(world, dnsmasq, path):
    world.create(named("web", "web.home.example"))
    world.settle()
    world.create(named("other", "nas.home.example", loadBalancerIP="203.0.113.15"))
    world.firewall.intercept = lambda request, proceed: (
        Response(500, {}) if f"dnsmasq/{path}" in request.path else proceed()
    )
    world.attempt()
    assert (names(world), bool(world.addresses()["other"])) == (["web.home.example"], True)


def unpublished(annotations=None, **options):
    manifest = theirs("web", annotations={HOSTNAMES: "web.home.example"} | (annotations or {}), **options)
    del manifest["metadata"]["annotations"][PUBLISH]
    return manifest


@pytest.mark.parametrize("end", ["deleted", "annotation removed"])
def test_another_balancers_service_has_its_name_without_being_published(world, end):
    world.create(unpublished(), endpoint_slice("web", "node-1"))
    world.settle(pools=[LAN, WAN])
    assert (resolve(world, "web.home.example"), world.rules(), world.warnings("web")) == (["192.0.2.200"], [], [])
    assert (world.services["web"]["metadata"]["finalizers"], world.addresses()) == ([], {"web": ["192.0.2.200"]})
    assert [line for line in world.doctor() if "web" in line] == []
    assert [check for check in world.explain("default/web").checks if check.mark == "broken"] == []
    world.delete("web") if end == "deleted" else world.edit("web", annotations={HOSTNAMES: None})
    world.settle()
    assert names(world) == []


def test_a_service_that_is_no_longer_published_keeps_its_name(world):
    world.create(theirs("web", annotations={HOSTNAMES: "web.home.example"}))
    world.settle(pools=[LAN, WAN])
    world.edit("web", annotations={PUBLISH: None})
    world.settle()
    assert (names(world), world.rules(), world.services["web"]["metadata"]["finalizers"]) == (
        ["web.home.example"],
        [],
        [],
    )


@pytest.mark.parametrize(("shown", "pool"), [("192.0.2.50", WAN), ("192.0.2.200", WAN | {"namespaces": ["team"]})])
def test_an_address_that_no_pool_would_publish_gets_a_warning_and_no_name(world, shown, pool):
    world.create(unpublished(at=[shown]))
    world.settle(pools=[LAN, pool])
    [warning] = world.warnings("web")
    assert (names(world), warning.startswith("HostnameRefused"), "publish_targets" in warning) == ([], True, True)


def test_only_the_instance_that_would_publish_a_service_names_it(world):
    world.create(unpublished({CLASS: "example.org/other"}))
    world.settle(pools=[LAN, WAN])
    assert (names(world), world.events("web")) == ([], [])
