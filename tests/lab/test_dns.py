"""Unbound's host overrides, and what the running Unbound makes of them."""

import pytest
from lab.client import MemoryClient, refused_fields

from opnsense_lab.simulator import access

BASE = "unbound/settings"
WEB, OTHER = "192.0.2.80", "192.0.2.81"


def host(hostname="web", domain="home.example", server=WEB, **fields):
    return {"hostname": hostname, "domain": domain, "server": server} | fields


def save(api, *hosts):
    return api.post(f"{BASE}/set", unbound={"hosts": {"host": dict(enumerate(hosts))}})


def restart(api):
    assert api.post("unbound/service/reconfigure") == {"status": "ok"}
    return api.get("unbound/service/status")["status"]


def test_names_resolve_once_unbound_has_restarted():
    api = MemoryClient()
    save(api, host(), host(rr="AAAA", server="2001:db8::80"), host("off", enabled="0"))
    assert api.firewall.unbound.resolve("web.home.example") == set()
    assert restart(api) == "running"
    assert api.firewall.unbound.resolve("WEB.home.example.") == {WEB, "2001:db8::80"}
    assert api.firewall.unbound.resolve("off.home.example") == set()
    assert (api.firewall.saves, api.firewall.unbound_restarts) == (1, 1)


def test_a_wildcard_takes_its_domain_and_all_below_it_up_to_the_next_wildcard():
    api = MemoryClient()
    save(api, host("*"), host("*", "apps.home.example", OTHER))
    assert restart(api) == "running"
    names = ("home.example", "a.b.home.example", "a.apps.home.example", "example")
    assert list(map(api.firewall.unbound.resolve, names)) == [{WEB}, {WEB}, {OTHER}, set()]


@pytest.mark.parametrize("bad", [host("*"), host("*", "example"), host("*", "internal"), host(server="2001:db8::80")])
def test_unbound_stays_down_on_records_that_the_api_accepts(bad):
    api = MemoryClient()
    api.admin.add_host_override("web.home.example", WEB)
    uuid = api.post(f"{BASE}/add_host_override", host=bad)["uuid"]
    assert (restart(api), api.firewall.unbound.resolve("web.home.example")) == ("stopped", set())
    api.post(f"{BASE}/del_host_override/{uuid}")
    assert (restart(api), api.firewall.unbound.resolve("web.home.example")) == ("running", {WEB})


def test_a_start_can_be_made_to_fail():
    api = MemoryClient()
    api.firewall.faults.failed_unbound_starts = 1
    assert [restart(api), restart(api)] == ["stopped", "running"]


@pytest.mark.parametrize("fields", [{"hostname": "a b"}, {"hostname": "*.a"}, {"domain": "a_b"}, {"server": ""}])
def test_one_bad_field_refuses_the_whole_set(fields):
    api = MemoryClient()
    assert refused_fields(save(api, host(), host(**fields))) == fields.keys()
    assert not api.firewall.saved.host_overrides


@pytest.mark.parametrize(("release", "result", "left"), [("26.1", "not found", 2), ("26.1.6", "deleted", 0)])
def test_later_releases_delete_a_list(release, result, left):
    api = MemoryClient(release)
    save(api, host(), host())
    answer = api.post(f"{BASE}/del_host_override/{','.join(api.firewall.saved.host_overrides)}")
    assert (answer["result"], len(api.firewall.saved.host_overrides)) == (result, left)


@pytest.mark.parametrize(("release", "children"), [("26.1", []), ("26.1.6", ["www"])])
def test_an_alias_follows_its_host(release, children):
    api = MemoryClient(release)
    uuid = api.admin.add_host_override("web.home.example", WEB)
    api.admin.add_host_alias("www.home.example", uuid)
    (row,) = api.post(f"{BASE}/search_host_override")["rows"]
    assert [each["hostname"] for each in row.get("_children", [])] == children
    api.post(f"{BASE}/set_host_override/{uuid}", host={"server": OTHER})
    restart(api)
    assert api.firewall.unbound.resolve("www.home.example") == {OTHER}
    api.post(f"{BASE}/del_host_override/{uuid}")
    assert api.post(f"{BASE}/search_host_alias")["rows"] == []


def test_the_settings_show_which_resolver_is_in_use():
    api = MemoryClient()

    def resolvers():
        unbound, dnsmasq = api.get(f"{BASE}/get")["unbound"]["general"], api.get("dnsmasq/settings/get")["dnsmasq"]
        return unbound["enabled"], unbound["port"], dnsmasq["enable"], dnsmasq["dns_port"]

    assert resolvers() == ("1", "53", "1", "53053")
    api.admin.resolve_with_dnsmasq()
    assert (resolvers(), restart(api)) == (("0", "53", "1", "53"), "disabled")


@pytest.mark.parametrize(
    ("privilege", "statuses"),
    [
        (access.UNBOUND, [200, 200, 200]),
        (access.UNBOUND_MVC, [200, 200, 200]),
        (access.UNBOUND_OVERRIDES, [200, 403, 403]),
        (access.DNSMASQ, [403, 403, 403]),
    ],
)
def test_only_the_whole_privilege_allows_many_at_once_and_a_restart(privilege, statuses):
    api = MemoryClient()
    api.firewall.grant("key", [privilege])
    paths = (f"{BASE}/search_host_override", f"{BASE}/set", "unbound/service/reconfigure")
    assert [api.send(path, {}).status for path in paths] == statuses


def test_the_running_records_include_the_firewalls_own_name_and_a_wildcard_under_its_domain():
    api = MemoryClient()
    save(api, host("*"))
    restart(api)
    listed = {(each["name"], each["value"]) for each in api.get("unbound/diagnostics/listlocaldata")["data"]}
    assert {("opnsense.internal.", "192.0.2.1"), ("home.example.", WEB)} <= listed
    api.firewall.faults.failed_unbound_starts = 1
    restart(api)
    assert api.get("unbound/diagnostics/listlocaldata") == {"status": "failed"}
