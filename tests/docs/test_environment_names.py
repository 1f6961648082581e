"""Each environment name that is read is shown, beside its variable."""

import re
import subprocess

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import VARIABLES
from support.scene import ROOT, SCRIPTS

READ = {f"opnsense_lb_{name}": list(row.env) for name, row in VARIABLES.items() if row.env}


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
        assert "| " + "<br>".join(f"`{name}`" for name in (variable, *names)) + " |" in page
