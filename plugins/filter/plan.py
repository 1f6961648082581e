"""Plan a pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ..plugin_utils.lb.model.records import from_plain, to_plain, to_text
from ..plugin_utils.lb.plan.pf import with_pf
from ..plugin_utils.lb.plan.plan import Snapshot, make_plan
from ..plugin_utils.lb.plan.summary import with_pause
from ..plugin_utils.lb.settings.table import Settings

DOCUMENTATION = r"""
name: plan
short_description: Work out what a pass will do
description:
  - A pure function. The same snapshot and settings give the same plan, with a reason for each change and refusal.
positional: settings
options:
  _input:
    description: What P(opnsense_lb.kubernetes.snapshot#lookup) returned.
    type: raw
    required: true
  settings:
    description: What M(opnsense_lb.kubernetes.settings) returned.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Show why the firewall would change
  vars:
    snapshot: "{{ lookup('opnsense_lb.kubernetes.snapshot', checked.settings) }}"
  ansible.builtin.debug:
    msg: "{{ (snapshot | opnsense_lb.kubernetes.plan(checked.settings)).changes | map(attribute='reason') }}"
"""

RETURN = r"""
_value:
  description:
    - C(services), C(changes) to the firewall, use of C(pools), and C(failure) if nothing can be planned.
    - JSON text if the snapshot was. The actions and the module take either.
    - With C(pause), the actions and the module write nothing.
  type: raw
"""


def plan(snapshot: Any, settings: Any) -> Any:
    convert = to_text if isinstance(snapshot, str) else to_plain
    checked, read = from_plain(Settings, settings), from_plain(Snapshot, snapshot)
    return convert(with_pause(with_pf(make_plan(checked, read), checked, read), checked, read.cluster))


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"plan": plan}
