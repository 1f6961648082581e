"""Each environment name that is read is shown, beside its variable."""

import re
import subprocess

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.variables import (
    declared,
    environment_names,
)
from support.scene import ROOT, SCRIPTS

READ = {f"opnsense_lb_{name}": environment_names(name) for name in declared() if environment_names(name)}


def test_ansible_doc_shows_them():
    command = [SCRIPTS / "ansible-doc", "--type", "role", "opnsense_lb.kubernetes.opnsense_lb"]
    shown = subprocess.run(command, cwd=ROOT, input="", capture_output=True, text=True, check=True).stdout
    _, *parts = re.split(r"^[-= ]{2,3}(opnsense_lb_\w+)", shown, flags=re.MULTILINE)
    names = {
        name: re.findall(r"- name: ([A-Z_]+)$", text, re.M) for name, text in zip(parts[::2], parts[1::2], strict=True)
    }
    assert names["opnsense_lb_pools"] == ["VIP", "VIP_POOL"]
    assert {name: found for name, found in names.items() if found} == READ


def test_the_reference_shows_them():
    page = (ROOT / "docs/reference.md").read_text()
    for variable, names in READ.items():
        assert "| " + "<br>".join(f"`{each}`" for each in (variable, *names)) + " |" in page


def test_none_is_declared_in_prose_where_it_would_not_be_read():
    assert [name for name, option in declared().items() if re.search(r"\bE\(", str(option["description"]))] == []
