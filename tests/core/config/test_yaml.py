"""What YAML would misread, and settings that are short to type and endless to read."""

import pytest
import yaml

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.parsing import check_size
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import Variables
from opnsense_lb import settings_file, yaml_values
from opnsense_lb.collection import SettingsError
from support.engine import NoTemplates

POOL = "opnsense_lb_pools: [{addresses: 203.0.113.10, %s}]\n"
ALIASES = "".join(f"- &a{n} [{', '.join([f'*a{n - 1}' if n else 'x'] * 9)}]\n" for n in range(12))
OVERSIZED = {
    "aliases": (f"\n{ALIASES}", "use fewer aliases"),
    "aliases as a key": (f"\n{ALIASES}- {{*a11 : x}}", "use fewer aliases"),
    "long text": (f"[&a {'x' * 20_000}{', *a' * 600}]", "use fewer aliases"),
    "deep": ("[" * 600 + "]" * 600, "nested more than 20"),
    "a little deep": ("[" * 25 + "]" * 25, "nested more than 20"),
    "deep by aliases": ("\n- &a0 []" + "".join(f"\n- &a{n + 1} [*a{n}]" for n in range(30)), "nested more than 20"),
    "itself": ("&a [*a]", "contains itself"),
}


def read(variables):
    return Variables({"opnsense_lb_pools": "203.0.113.10", **variables}, NoTemplates()).settings()


@pytest.fixture
def from_config(tmp_path):
    def load(text):
        (tmp_path / "typed.yml").write_text(text)
        return read(yaml.safe_load(settings_file.prepare(tmp_path / "typed.yml", tmp_path).read_text()))

    return load


def test_a_config_file_is_read_as_typed(from_config):
    settings = from_config(
        "# é\r\n"
        + POOL % "name: 1.10, ports: [20:21, &p 0443, 80], namespaces: [no, 007, true], shared: yes"
        + "opnsense_lb_namespaces: [*p, 0x1f, 2027-01-05]\nopnsense_lb_name: off\nopnsense_lb_renumber: on\n"
        + "opnsense_lb_node_selector: {edge: yes, gpu: True, rack: 010}\n"
        + "opnsense_lb_interval: 1:30\nopnsense_lb_lock_seconds: 060\nopnsense_lb_reflection: on\n"
    )
    [pool] = settings.pools
    assert [(each.first, each.last) for each in pool.ports] == [(20, 21), (443, 443), (80, 80)]
    assert (pool.name, pool.namespaces, pool.shared) == ("1.10", ("007", "no", "true"), True)
    assert (settings.namespaces, settings.name) == (("0443", "0x1f", "2027-01-05"), "off")
    assert settings.node_selector == "edge=yes,gpu=true,rack=010"
    assert (settings.interval, settings.lock_seconds, settings.renumber, settings.reflection) == (
        90,
        60,
        True,
        "enable",
    )


@pytest.mark.parametrize("file", ["hosts.yml", "group_vars/all.yml", "host_vars/home/lb.yaml"])
@pytest.mark.parametrize("typed", ["20:21", "0443", "1_000"])
def test_an_inventory_is_refused_with_the_line_and_the_fix(tmp_path, file, typed):
    (tmp_path / "hosts.yml").write_text("all: {vars: {mode: 0644, opnsense_lb_renumber: no, opnsense_lb_interval: 90}}")
    yaml_values.check_inventory(str(tmp_path / "hosts.yml"))
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / file).write_text("---\n" + POOL % f"ports: [{typed}]")
    for source in (tmp_path / "hosts.yml", tmp_path):
        with pytest.raises(SettingsError, match=f'{file} line 2: .*"{typed}".*put it in quotes'):
            yaml_values.check_inventory(str(source))


def test_a_key_in_an_inventory_is_refused_without_being_shown(tmp_path):
    (tmp_path / "hosts").write_text("all: {vars: {opnsense_lb_api_secret: 07654321}}")
    with pytest.raises(SettingsError, match="put it in quotes") as raised:
        yaml_values.check_inventory(str(tmp_path / "hosts"))
    assert "7654321" not in str(raised.value)


@pytest.mark.parametrize(
    "text",
    [
        *(POOL % each for each in ("namespaces: [no]", "name: off", "interface: on")),
        *(f"opnsense_lb_{each}" for each in ("namespaces: [shop, no]", "name: yes", "name: 2027-01-05", "context: no")),
        "opnsense_lb_node_selector: {on: edge}",
    ],
)
def test_a_name_that_ansible_has_already_misread_is_refused(text):
    with pytest.raises(SettingsError, match="put it in quotes"):
        read(yaml.safe_load(text))


@pytest.mark.parametrize(("value", "said"), OVERSIZED.values(), ids=OVERSIZED)
def test_an_oversized_value_is_refused_in_a_config_file_and_in_an_inventory(from_config, tmp_path, value, said):
    with pytest.raises(SettingsError, match=f"typed.yml .*{said}"):
        from_config(f"opnsense_lb_namespaces: {value}")
    with pytest.raises(SettingsError, match=said):
        yaml_values.check_inventory(str(tmp_path / "typed.yml"))


@pytest.mark.parametrize("kind", ["aliases", "long text", "a little deep", "deep by aliases", "itself"])
@pytest.mark.parametrize("name", ["pools", "namespaces", "node_selector", "api_key"])
def test_an_oversized_variable_is_refused(kind, name):
    value, said = OVERSIZED[kind]
    with pytest.raises(SettingsError, match=f"opnsense_lb_{name}: .*{said}"):
        read(yaml.safe_load(f"opnsense_lb_{name}: {value}"))


@pytest.mark.parametrize("levels", [30, 20_000])
def test_deep_json_in_the_environment_is_refused(monkeypatch, levels):
    monkeypatch.setenv("VIP_POOL", '{"addresses":' + "[" * levels + "]" * levels + "}")
    with pytest.raises(SettingsError, match=r"VIP_POOL: .*nested more than 20"):
        read({"opnsense_lb_pools": None})


def test_what_aliases_repeat_is_looked_at_once():
    looks, value = [], ["x"]
    for _ in range(4):
        value = [value] * 9
    check_size(value, lambda part: looks.append(part) or part)
    assert len(looks) == 6


def test_pools_may_share_a_list_through_an_alias(from_config):
    pools = "".join(f"- {{name: p{n}, addresses: 203.0.113.{n}, ports: *ports}}\n" for n in range(2, 200))
    first = f"- {{addresses: 203.0.113.1, ports: &ports {list(range(1, 100))}}}\n"
    assert len(from_config(f"opnsense_lb_pools:\n{first}{pools}").pools) == 199


@pytest.mark.parametrize("term", ["k{}= ", "k{} = ", "k{} in (a, b) ", " ! example.org/k{}"])
def test_a_long_selector_is_understood_and_one_with_a_bad_end_is_refused(term):
    """A pattern that backtracks would try 2**200 ways before it refused."""
    selector = ",".join(term.format(n) for n in range(200))
    assert read({"opnsense_lb_node_selector": selector}).node_selector == selector.strip()
    for end in (",?", ",,a", " b c"):
        with pytest.raises(SettingsError, match="is not a label selector"):
            read({"opnsense_lb_node_selector": selector + end})
