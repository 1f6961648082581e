"""Reaching the firewall, and what `once` says when it cannot."""

import pytest

from opnsense_lab.manifests import secret, service
from opnsense_lab.server import Response
from opnsense_lab.simulator import ALIASES, DESTINATION_NAT, FOUR_PRIVILEGES, INTERFACE_STATUS, VIRTUAL_IPS
from support.scene import NO_KEY_FILE, key_of

NO_CA = {"OPNSENSE_CA_FILE": ""}


def complaint(lab, code, *arguments, **options):
    """What `once` says when it fails: one message, and no traceback."""
    printed = lab.run("opnsense-lb", "once", *arguments, **options)
    assert (printed.returncode, len(printed.stderr.splitlines())) == (code, 1), printed
    assert lab.user.secret not in printed.stdout + printed.stderr
    return printed.stderr


def test_a_secret_is_waited_for_and_may_hold_the_url(lab):
    env = {"OPNSENSE_SECRET_NAME": "fw", "OPNSENSE_URL": "", **NO_KEY_FILE}
    lab.create(service("web"))
    assert "The Secret default/fw does not exist" in complaint(lab, 1, env=env)

    lab.create(secret("fw", key=f"{lab.user.key}\n", secret=f"{lab.user.secret}\r\n", url=f"{lab.firewall.url}/api/\n"))
    lab.reconcile(env=env)
    assert lab.addresses() == {"web": ["203.0.113.10"]}


def test_an_untrusted_certificate_shows_the_fingerprint_that_then_works(lab):
    lab.create(service("web"))
    assert lab.firewall.fingerprint.upper() in complaint(lab, 1, env=NO_CA)
    assert "not the one" in complaint(lab, 1, env={"OPNSENSE_FINGERPRINT": "ab" * 32})
    assert lab.firewall.requests == [], "the key went to a server that was not trusted"

    lab.reconcile(env=NO_CA, fingerprint=lab.firewall.fingerprint)
    assert lab.addresses() == {"web": ["203.0.113.10"]}
    lab.reconcile(env=NO_CA | {"OPNSENSE_VALIDATE_CERTS": "False"})


def test_a_runner_that_is_set_up_wrongly_says_why_and_clears_nothing(lab):
    lab.create(service("web"))
    lab.reconcile()

    with lab.nothing_written():
        assert "rejects the API key" in complaint(lab, 1, env=key_of(lab.user) | {"OPNSENSE_API_SECRET": "wrong"})
        lab.firewall.install("25.7")
        assert "OPNsense 26.1.6 or later" in complaint(lab, 1)
        lab.firewall.intercept = lambda *_: Response(200, "<html><title>Login</title></html>")
        assert "an HTML page" in complaint(lab, 1)


@pytest.mark.parametrize("privilege", [DESTINATION_NAT, ALIASES, VIRTUAL_IPS, INTERFACE_STATUS])
def test_a_missing_privilege_is_named(lab, privilege):
    lab.create(service("web"))
    assert f'"{privilege}"' in complaint(lab, 1, env=key_of(lab.firewall.add_user(FOUR_PRIVILEGES - {privilege})))
    assert (lab.firewall.saves, privilege in lab.warnings("web")[0]) == (0, True)


def test_a_read_only_user_is_named(lab):
    lab.create(service("web"))
    assert "read-only" in complaint(lab, 1, env=key_of(lab.firewall.add_user(read_only=True)))
    assert lab.addresses() == {"web": []}


BAD_SETTINGS = {
    "range": ({"pools": "203.0.113.20-203.0.113.10"}, {}, ["opnsense_lb_pools", "ends before it starts"]),
    "environment": ({}, {"VIP_POOL": "wan"}, ["VIP_POOL", '"wan"', "write 203.0.113.10"]),
    "unknown": ({"pool": "203.0.113.10"}, {}, ["opnsense_lb_pool ", "did you mean opnsense_lb_pools?"]),
    "kubeconfig": ({"context": "nowhere"}, {}, ["KUBECONFIG", "nowhere"]),
    "no key": ({}, NO_KEY_FILE, ["no API key", "OPNSENSE_API_KEY_FILE"]),
}


@pytest.mark.parametrize(("settings", "env", "expected"), BAD_SETTINGS.values(), ids=BAD_SETTINGS)
def test_bad_settings_exit_2_with_the_setting_the_value_and_the_fix(lab, settings, env, expected):
    lab.create(service("web"))
    with lab.nothing_written():
        said = complaint(lab, 2, "--config", lab.config(**settings), env=env)
    assert [part for part in expected if part not in said] == []


def test_a_wrong_interface_in_the_only_pool_exits_2_and_tells_the_service(lab):
    lab.create(service("web"))
    said = complaint(lab, 2, "--config", lab.config(pools=[{"addresses": "203.0.113.10", "interface": "em0"}]))
    for told in (said, *lab.warnings("web")):
        assert ('"em0"' in told, "opt1 (DMZ)" in told) == (True, True)
    assert (len(lab.warnings("web")), lab.firewall.saves) == (1, 0)


def test_a_broken_inventory_is_a_settings_error_that_shows_no_secret(lab, tmp_path):
    (tmp_path / "hosts.yml").write_text(f"all:\n  vars:\n    opnsense_lb_api_secret: [{lab.user.secret}\n  hosts: x\n")
    assert "hosts.yml" in complaint(lab, 2, "-i", tmp_path / "hosts.yml")
    assert "--limit" in complaint(lab, 2, "--limit", "nobody")
