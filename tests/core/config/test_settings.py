"""Settings as people type and save them."""

import codecs
from pathlib import Path

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.opnsense_lb.kubernetes import plugins
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.errors import SettingsError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.opnsense.access import read_key_file
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.domains import DnsDomain
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import VARIABLES, Settings
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.credentials import (
    check_access,
    find_access,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables
from opnsense_lb import settings_file
from opnsense_lb.collection import from_plain, to_plain
from support.engine import NoTemplates

COLLECTION = Path(plugins.__file__).parents[1]
SPECS = yaml.safe_load((COLLECTION / "roles/opnsense_lb/meta/argument_specs.yml").read_text())["argument_specs"]
DECLARED = {
    name.removeprefix("opnsense_lb_"): option for spec in SPECS.values() for name, option in spec["options"].items()
}


def variables(**given):
    given = {"pools": "203.0.113.10", **given}
    return Variables({f"opnsense_lb_{name}": value for name, value in given.items()}, NoTemplates())


def error(**given):
    with pytest.raises(SettingsError) as raised:
        check_access(variables(**given).settings(), variables(**given))
    return str(raised.value)


def what_ansible_refuses(name, typed):
    """Under `roles:`, it validates the variables before the role's first task."""
    validator = ArgumentSpecValidator({name: DECLARED[name]})
    return validator.validate({name: typed}, validate_role_argument_spec=True).error_messages


@pytest.mark.parametrize(
    "typed", ["", None, " Yes ", "2m", "a, b", ["a"], {"a": {"b": 1}}, [{"Name": "a"}, None]], ids=repr
)
def test_ansible_leaves_every_value_for_the_role_to_judge(typed):
    assert {name: said for name in DECLARED if (said := what_ansible_refuses(name, typed))} == {}


@pytest.mark.parametrize("name", [name for name in VARIABLES if name != "pools"])
def test_a_default_is_a_value_that_could_have_been_typed(name):
    row = VARIABLES[name]
    assert row.read(row.form.spell(row.default)) == row.default


def test_settings_survive_being_passed_between_tasks():
    pools = [{"addresses": "2001:db8::/64, 10.0.0.1", "ports": "53/udp"}]
    settings = variables(pools=pools, dns_domains="home.example").settings()
    assert from_plain(Settings, to_plain(settings)) == settings


@pytest.mark.parametrize(
    ("name", "typed", "read"),
    [
        ("url", "fw.example.org", "https://fw.example.org"),
        ("url", " HTTPS://FW:8443/api/\r\n", "https://fw:8443"),
        ("url", "http://192.0.2.1/ui/core/dashboard#x", "http://192.0.2.1"),
        ("url", "2001:db8::1", "https://[2001:db8::1]"),
        ("url", '"https://proxy/firewall/"', "https://proxy/firewall"),
        ("fingerprint", "sha256 Fingerprint=" + ":".join(["AB"] * 32), "ab" * 32),
        ("url", "https://192.0.2.1/firewall_rules.php?if=lan", "https://192.0.2.1"),
        ("url", "https://proxy/fw/index.php?url=/ui/core/dashboard", "https://proxy/fw"),
        ("url", "<https://fw:8443/>", "https://fw:8443"),
        ("url", "https://2001:db8::1/", "https://[2001:db8::1]"),
        ("fingerprint", "SHA256 = " + "-".join(["AB"] * 32), "ab" * 32),
        ("fingerprint", "SHA-256\t" + " ".join(["ab"] * 16) + "\n" + " ".join(["ab"] * 16), "ab" * 32),
        ("fingerprint", "Fingerprint (SHA-256): 0x" + "AB" * 32, "ab" * 32),
        ("fingerprint", "\u200e" + "ab" * 32, "ab" * 32),
        ("api_key_file", "\u202aapikey.txt\u202c", "apikey.txt"),
        ("validate_certs", "No ", False),
        ("validate_certs", "", True),
        ("name", "\ufeffProd", "prod"),
        ("namespaces", "b , A,", ("a", "b")),
        ("namespaces", ["a b", None], ("a", "b")),
        ("adopt", "ABCDEF12", ("abcdef12",)),
        ("interval", "5m", 300),
        ("health_check_port", " 10256 ", 10256),
        ("lock_seconds", 90.0, 90),
        ("reflection", False, "disable"),
        ("reflection", "PureNAT", "enable"),
        ("hairpin", "", "auto"),
        ("hairpin", "Off", False),
        ("dns_domains", None, ()),
        ("dns_domains", [], ()),
        ("dns_domains", "Home.Example., *.lab.example", (DnsDomain("home.example"), DnsDomain("lab.example"))),
        ("dns_domains", [{"Name": "a.example", "namespaces": "Team-*"}], (DnsDomain("a.example", ("team-*",)),)),
        ("firewall_pass", "Rule", "rule"),
        ("node_selector", {"edge": True, "zone": "a"}, "edge=true,zone=a"),
        ("node_selector", ["zone in (a, b)", "!gpu"], "zone in (a, b),!gpu"),
    ],
)
def test_a_value_is_read_as_it_was_meant(name, typed, read):
    assert what_ansible_refuses(name, typed) == []
    assert getattr(variables(**{name: typed}).settings(), name) == read


@pytest.mark.parametrize(
    ("name", "typed", "fix"),
    [
        ("url", "ftp://fw", "write https://"),
        ("url", "https://fw:port", "write https://"),
        ("url", "https//fw", "write https://"),
        ("url", "192.0.2.1/24", "write https://"),
        ("url", "https://fw/ admin", "write https://"),
        ("fingerprint", "SHA256:", "64 hex digits"),
        ("fingerprint", "AB:CD", "64 hex digits"),
        ("ha_sync", "maybe", "not auto, true or false"),
        ("hairpin", "lan", "not auto, true or false"),
        ("dns_domains", "https://home.example", "such as home.example"),
        ("dns_domains", "192.0.2.1", "such as home.example"),
        ("live_tables", "maybe", "not auto, true or false"),
        ("name", "a:b", "up to 32 letters"),
        ("class", "not a class", "such as opnsense.org/opnsense-lb"),
        ("secret_name", "../../nodes", "Kubernetes name"),
        ("namespaces", "*", "none for all"),
        ("adopt", "k8s", "copy it from a description"),
        ("interval", "0", "whole seconds"),
        ("health_check_port", "65536", "from 1 to 65535"),
        ("firewall_pass", "yes", "rule, pass, manual"),
        ("node_selector", "a=b&watch=1", "kubectl -l"),
        ("lease_name", "opnsense-org-opnsense-lb-lock", "choose another"),
        ("ca_file", "/nonexistent.pem", "correct the path"),
        ("ca_file", __file__, "PEM format"),
    ],
)
def test_a_bad_value_is_named_with_its_setting_and_the_fix(name, typed, fix):
    message = error(**{name: typed})
    assert (message.startswith(f"opnsense_lb_{name}: "), typed in message, fix in message) == (True, True, True)


def test_all_bad_values_are_named_at_once_and_no_secret_is():
    message = error(url="https://key:hunter2@fw", renumber="x", pools=[])
    assert (len(message.splitlines()), "hunter2" in message) == (3, False)
    assert "hunter2" not in error(url="fw", api_key="k", api_secret=["hunter2"])


def test_a_variable_wins_over_the_environment_and_vip_over_vip_pool(monkeypatch):
    for name, value in {"OPNSENSE_LB_NAME": "env", "VIP": "10.0.0.1", "VIP_POOL": "10.0.0.0/24"}.items():
        monkeypatch.setenv(name, value)
    assert (variables().settings().name, variables(name="var").settings().name) == ("env", "var")
    [pool] = variables(pools=None).settings().pools
    assert (pool.addresses.entries(), pool.shared) == (["10.0.0.1"], True)


def test_a_class_without_a_domain_still_makes_a_valid_finalizer_and_lease():
    settings = variables(**{"class": "My_LB"}).settings()
    assert (settings.finalizer, settings.lock_name) == ("opnsense.org/My_LB", "my-lb-lock")


@pytest.mark.parametrize(
    "saved",
    [
        b"key=K+/=\nsecret=S==\n",
        b"\xef\xbb\xbfkey=K+/=\r\nsecret=S==",
        codecs.BOM_UTF16_LE + "key=K+/=\r\nsecret=S==\r\n".encode("utf-16-le"),
        b'# caf\xe9\n\n SECRET = "S==" \nKey: K+/= # mine\n',
        "key=K+/=\r\nsecret=S==\r\n".encode("utf-16-le"),
        b"# key=old\n# secret=old\nkey=K+/=;\nsecret=S==;\n",
        b"export OPNSENSE_API_KEY='K+/='\rexport OPNSENSE_API_SECRET=S==\r",
    ],
)
def test_a_key_file_is_read_however_it_was_saved(tmp_path, saved):
    (tmp_path / "key.txt").write_bytes(saved)
    given = variables(url="fw", api_key_file=str(tmp_path / "key.txt"))
    access = find_access(given.settings(), given)
    assert (access.api_key, access.api_secret, "S==" in repr(access)) == ("K+/=", "S==", False)


@pytest.mark.parametrize(("saved", "cause"), [("key=hunter2", "no secret="), ("key=a\nkey=hunter2", "several key=")])
def test_a_bad_key_file_is_named_and_not_shown(tmp_path, saved, cause):
    (tmp_path / "key.txt").write_text(saved)
    with pytest.raises(ValueError, match=cause) as raised:
        read_key_file(str(tmp_path / "key.txt"))
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_settings_file_reaches_ansible_as_utf_8(tmp_path, encoding):
    text = "# B\u00fcro\r\nopnsense_lb_url: fw\r\n"
    (tmp_path / "given.yml").write_bytes(text.encode(encoding))
    assert settings_file.prepare(tmp_path / "given.yml", tmp_path).read_bytes().decode("utf-8-sig") == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "holds no settings"),
        ("url: fw", 'line 1: "url" is not a setting'),
        ("opnsense_lb_pools:\n\t- hunter2", "line 2: .* indent with spaces"),
        ("opnsense_lb_api_secret: 'hunter2\n", "line 2"),
        ("opnsense_lb_pools:\n- name: a\n  name: b", "line 3: name is set twice"),
    ],
)
def test_a_bad_settings_file_is_named_by_line_and_not_shown(tmp_path, text, cause):
    (tmp_path / "given.yml").write_text(text)
    with pytest.raises(SettingsError, match=cause) as raised:
        settings_file.prepare(tmp_path / "given.yml", tmp_path)
    assert "hunter2" not in str(raised.value)
