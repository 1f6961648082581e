import pytest

from opnsense_lab.manifests import service
from support.scene import CLAIM

HOME = {"name": "home", "mode": "interface", "interface": "WAN", "ports": "80, 443, 25565/tcp"}


def test_a_holder_keeps_its_address_when_an_earlier_name_appears_and_through_a_restore(lab_of_each_release):
    lab = lab_of_each_release
    empty = lab.firewall.backup()
    lab.create(service("b"))
    lab.reconcile()
    lab.create(service("a"))
    lab.reconcile()
    assert lab.addresses() == {"a": ["203.0.113.11"], "b": ["203.0.113.10"]}

    lab.firewall.restore(empty)
    lab.reconcile()
    assert lab.addresses() == {"a": ["203.0.113.11"], "b": ["203.0.113.10"]}
    assert (lab.forwards("a"), lab.forwards("b")) == (["203.0.113.11 80/tcp"], ["203.0.113.10 80/tcp"])


def test_of_two_that_ask_for_one_address_the_older_wins_and_then_the_holder(lab):
    lab.create(service("first", loadBalancerIP="203.0.113.50"), service("second", loadBalancerIP="203.0.113.50"))
    lab.create(service("holder"))
    lab.reconcile()
    assert lab.addresses() == {"first": ["203.0.113.50"], "second": [], "holder": ["203.0.113.10"]}
    assert "default/first" in lab.warnings("second")[-1]

    lab.edit("second", loadBalancerIP="203.0.113.10")
    lab.reconcile()
    assert lab.addresses()["holder"] == ["203.0.113.10"]
    assert ("default/holder" in lab.warnings("second")[-1], lab.rules("second")) == (True, [])


def test_a_shared_address_stays_until_the_last_service_has_gone(lab):
    lab.create(
        service("tcp", 53, annotations={"opnsense.org/sharing-key": "dns"}),
        service("udp", "53/udp", annotations={"metallb.io/allow-shared-ip": "dns"}),
    )
    lab.reconcile()
    assert lab.addresses() == {"tcp": ["203.0.113.10"], "udp": ["203.0.113.10"]}

    lab.delete("tcp")
    lab.reconcile()
    assert (lab.vips(), lab.forwards()) == (["203.0.113.10"], ["203.0.113.10 53/udp"])

    lab.delete("udp")
    lab.reconcile()
    assert lab.vips() == []


def test_a_waiting_service_gets_the_address_that_another_gives_up(lab):
    lab.settings = {"pools": "203.0.113.10-11"}
    lab.create(service("a"), service("b"), service("c"))
    lab.reconcile()
    assert lab.warnings("c")[0].startswith("PoolFull: ")
    vips, rules_of_b = dict(lab.firewall.saved.vips), lab.rules("b")

    lab.delete("a")
    lab.reconcile()

    assert lab.addresses() == {"b": ["203.0.113.11"], "c": ["203.0.113.10"]}
    assert (lab.firewall.saved.vips, lab.rules("b")) == (vips, rules_of_b)


def test_status_follows_the_wans_own_address_and_its_other_ports_are_refused(lab):
    lab.settings = {"pools": [HOME]}
    asking = {"opnsense.org/pool": "home"}
    lab.create(service("web", annotations=asking), service("vpn", "51820/udp", annotations=asking), service("shy"))
    lab.reconcile()
    assert lab.addresses() == {"web": ["203.0.113.2"], "vpn": [], "shy": []}
    assert (lab.forwards(), lab.vips()) == (["wanip 80/tcp"], [])
    assert "51820/udp" in lab.warnings("vpn")[0]

    lab.firewall.set_address("wan", "203.0.113.77/24")
    lab.reset_counters()
    lab.reconcile()
    assert (lab.addresses()["web"], lab.firewall.saves) == (["203.0.113.77"], 0)


def test_what_the_network_already_uses_is_not_handed_out(lab):
    lab.firewall.admin.add_vip("203.0.113.3")
    lab.firewall.admin.add_rule(destination="203.0.113.4", port=25)
    lab.create(service("web"))
    lab.reconcile(pools="203.0.113.0/29")
    assert lab.addresses() == {"web": ["203.0.113.5"]}


@pytest.mark.parametrize("made_by_administrator", [False, True])
def test_the_environments_vip_is_shared_by_all(lab, made_by_administrator):
    if made_by_administrator:
        lab.firewall.admin.add_vip("198.18.0.1", interface="opt1", descr="theirs")
    lab.create(service("web", 80), service("mail", 25, namespace="other"))

    lab.reconcile(env={"VIP": "198.18.0.1"})

    assert lab.addresses() == {"web": ["198.18.0.1"], "other/mail": ["198.18.0.1"]}
    [vip] = lab.firewall.applied.vips.values()
    assert (vip["descr"] == "theirs") == made_by_administrator
    assert {rule["interface"] for rule in lab.rules()} == {vip["interface"]}


def test_a_run_with_the_wrong_pool_moves_nothing_until_renumber_is_set(lab):
    lab.create(service("web"))
    lab.reconcile()
    before = lab.firewall.backup()

    lab.reconcile(pools="203.0.113.200/30")
    assert (lab.addresses(), lab.firewall.saved) == ({"web": ["203.0.113.10"]}, before)
    assert lab.warnings("web")[0].startswith("AddressOutsidePools: ")

    lab.reconcile(pools="203.0.113.200/30", renumber=True)
    assert (lab.addresses(), lab.vips()) == ({"web": ["203.0.113.200"]}, ["203.0.113.200"])


def test_a_pool_that_moves_to_another_interface_takes_its_addresses_along(lab_of_each_release):
    lab = lab_of_each_release
    lab.create(service("web", 80, 443))
    lab.reconcile(pools="198.18.0.1")
    lab.firewall.admin.edit(next(iter(lab.firewall.saved.rules)), {"log": "1"})

    lab.reconcile(pools=[{"name": "renamed", "addresses": "198.18.0.1", "interface": "dmz"}])

    assert lab.addresses() == {"web": ["198.18.0.1"]}
    assert {each for each in lab.firewall.live_addresses if each[1] == "198.18.0.1"} == {("opt1", "198.18.0.1")}
    assert sorted((rule["interface"], rule["log"]) for rule in lab.rules()) == [("opt1", "0"), ("opt1", "1")]


def test_last_weeks_backup_does_not_undo_todays_addresses(lab):
    lab.create(service("a"))
    lab.reconcile()
    last_week = lab.firewall.backup()
    lab.edit("a", loadBalancerIP="203.0.113.50")
    lab.reconcile()
    lab.create(service("b"))
    lab.reconcile()
    today = {"a": ["203.0.113.50"], "b": ["203.0.113.10"]}
    assert lab.addresses() == today
    lab.edit("a", loadBalancerIP=None)
    # The restore is an outage too, so only the claims remember.
    lab.firewall.stop()
    assert lab.attempt().failure.kind == "outage"
    assert lab.addresses() == {"a": [], "b": []}
    lab.firewall.restore(last_week)
    lab.firewall.start()

    lab.reconcile()

    assert lab.addresses() == today
    assert (lab.forwards("a"), lab.forwards("b")) == (["203.0.113.50 80/tcp"], ["203.0.113.10 80/tcp"])


def test_a_copied_or_forged_claim_takes_nothing(lab):
    closed = {"name": "closed", "addresses": "203.0.113.100/30", "namespaces": ["default"]}
    lab.settings = {"pools": [closed, {"name": "open", "addresses": "203.0.113.10-20"}]}
    lab.create(service("web"))
    lab.reconcile()
    lab.create(service("copy", namespace="tenant", annotations=lab.service("web")["metadata"]["annotations"]))
    for name, address in (("forger", "203.0.113.101"), ("thief", "203.0.113.100")):
        [created] = lab.create(service(name, namespace="tenant"))
        lab.edit(f"tenant/{name}", annotations={CLAIM: f"uid={created['metadata']['uid']} addresses={address}"})

    lab.reconcile()

    addresses = lab.addresses()
    assert addresses.pop("web") == ["203.0.113.100"]
    assert sorted(addresses.values()) == [["203.0.113.10"], ["203.0.113.11"], ["203.0.113.12"]]
