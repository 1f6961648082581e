"""Read the cluster and the firewall."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.plugins.lookup import LookupBase

from ..plugin_utils.lb.model.records import from_plain, to_plain, to_text
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.read import take_snapshot
from ..plugin_utils.lb.steps.variables import Variables, task_environment

DOCUMENTATION = r"""
name: snapshot
short_description: Read all that a plan depends on, from the cluster and the firewall
description:
  - Reads Services, EndpointSlices and Nodes from the cluster that kubectl would use, and virtual IPs, aliases and
    destination NAT rules from OPNsense. It writes nothing.
  - A read that fails gives C(failure) and no data, never an empty list. The pass can then tell the Services.
options:
  _terms:
    description: What M(opnsense_lb.kubernetes.settings) returned.
    type: dict
    required: true
  as_text:
    description: Return JSON text, which Ansible passes on much faster.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Show the nodes that traffic can go to
  ansible.builtin.debug:
    msg: "{{ lookup('opnsense_lb.kubernetes.snapshot', checked.settings).cluster.nodes | selectattr('eligible') }}"
"""

RETURN = r"""
_raw:
  description: C(cluster), C(firewall) and C(failure), for P(opnsense_lb.kubernetes.plan#filter). It holds no secret.
  type: dict
"""


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Mapping[str, Any] | None = None, **options: Any) -> list[Any]:
        given = Variables(variables or {}, self._templar)
        self.set_options(direct=options)
        convert = to_text if self.get_option("as_text") else to_plain
        with task_environment(variables or {}, self._templar):
            return [convert(take_snapshot(from_plain(Settings, term), given)) for term in terms]
