"""Keep a lab running between Molecule's steps: python -m opnsense_lb.molecule_lab INVENTORY [LAYOUT].

It writes that inventory once the lab is ready, and stops when the file is removed. The host variable `lab_url`
names a loopback address at which playbooks look at the lab (GET) and meddle with its firewall (POST), and
`lab_access_file` holds the variables that lead a pass to the lab and nowhere else.
"""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from opnsense_lab import Lab, LabError
from opnsense_lab.layout import read_layout
from opnsense_lab.server import Request, Response, Server
from opnsense_lb.environment import setting_names
from opnsense_lb.shutdown import Shutdown

_ACCESS_FILE = "access.json"
_POOLS = [{"name": "public", "addresses": ["203.0.113.10-203.0.113.20"]}]


def main(inventory: Path, layout_file: Path | None = None) -> None:
    _refuse_real_settings()
    shutdown = Shutdown()
    layout = read_layout(layout_file) if layout_file else None
    with Lab(layout.release, layout.nodes, layout.privileges) if layout else Lab() as lab:
        if layout:
            layout.wire(lab.firewall)
        (lab.directory / _ACCESS_FILE).write_text(json.dumps(_access(lab)))
        controls = Server(partial(_answer, lab), port=0, tls=None)
        controls.start()
        variables = _variables(lab, controls) | ({} if layout else {"opnsense_lb_pools": _POOLS})
        draft = inventory.with_name(f".{inventory.name}")
        draft.write_text(json.dumps({"all": {"hosts": {"opnsense-lb-lab": variables}}}, indent=2))
        draft.replace(inventory)
        while inventory.exists() and not shutdown.is_requested():
            time.sleep(0.1)
    inventory.unlink(missing_ok=True)


def _refuse_real_settings() -> None:
    """The playbooks would fall back on them, and some win over the lab's."""
    harmful = set(setting_names()) - {"KUBECONFIG"}  # Most shells have it, and every task is given the lab's.
    if found := sorted(harmful.intersection(os.environ)):
        sys.exit(f"The environment holds settings that are not this lab's. Run: unset {' '.join(found)}")


def _variables(lab: Lab, controls: Server) -> dict[str, Any]:
    return {
        "ansible_connection": "local",
        "ansible_python_interpreter": sys.executable,
        "lab_url": controls.url,
        "lab_directory": str(lab.directory),
        "lab_state": "{{ lookup('ansible.builtin.url', lab_url, use_proxy=false) | from_json }}",
        "lab_access_file": str(lab.directory / _ACCESS_FILE),
        **_access(lab),
    }


def _access(lab: Lab) -> dict[str, Any]:
    """The blank ones undo those of a user's settings, which are meant for the real cluster and firewall."""
    blank = ("context", "api_key", "api_secret", "secret_name", "fingerprint")
    return {
        **{f"opnsense_lb_{name}": "" for name in blank},
        "opnsense_lb_kubeconfig": str(lab.cluster.kubeconfig),
        "opnsense_lb_url": lab.firewall.url,
        "opnsense_lb_api_key_file": str(lab.key_file),
        "opnsense_lb_ca_file": str(lab.firewall.ca_file),
    }


def _answer(lab: Lab, request: Request) -> Response:
    actions: dict[str, Callable[..., object]] = {
        "/stop": lab.firewall.stop,
        "/start": lab.firewall.start,
        "/add-rule": lab.firewall.admin.add_rule,
        "/edit": lab.firewall.admin.edit,
        "/delete": lab.firewall.admin.delete,
    }
    if request.method == "POST":
        actions[request.path](**request.json() or {})
    return Response(body=_state(lab))


def _state(lab: Lab) -> dict[str, Any]:
    live = lab.firewall.applied
    nodes = {alias["name"]: ",".join(alias["content"].split()) for alias in live.aliases.values()}
    forwards = {
        "{} {}/{} to {}:{}".format(
            rule["destination.network"],
            rule["destination.port"],
            rule["protocol"],
            nodes.get(rule["target"], rule["target"]),
            rule["local-port"],
        ): uuid
        for uuid, rule in live.rules.items()
    }
    return {
        "addresses": lab.addresses(),
        "forwards": forwards,
        "vips": {vip["subnet"]: uuid for uuid, vip in live.vips.items()},
        "aliases": {alias["name"]: uuid for uuid, alias in live.aliases.items()},
        "is_applied": lab.firewall.saved == live,
    }


if __name__ == "__main__":
    try:
        main(*map(Path, sys.argv[1:]))
    except LabError as error:
        sys.exit(str(error))
