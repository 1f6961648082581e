"""Find the firewall's URL and key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils.lb.model.errors import PassError
from ..plugin_utils.lb.model.records import from_plain, to_plain
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.credentials import find_access
from ..plugin_utils.lb.steps.variables import Variables, task_environment

DOCUMENTATION = r"""
name: access
short_description: Find the firewall's URL and API key
description:
  - Takes the key from the Secret if one is named, else from variables or the environment, else from the key file.
  - The result holds the key. Pass it straight to M(opnsense_lb.kubernetes.firewall), and keep it out of facts and logs.
options:
  _terms:
    description: What M(opnsense_lb.kubernetes.settings) returned.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Show which firewall a pass would use
  ansible.builtin.debug:
    msg: "{{ lookup('opnsense_lb.kubernetes.access', checked.settings).url }}"
"""

RETURN = r"""
_raw:
  description: The O(opnsense_lb.kubernetes.firewall#module:access) argument.
  type: dict
"""


class LookupModule(LookupBase):
    def run(self, terms: list[Any], variables: Mapping[str, Any] | None = None, **options: Any) -> list[Any]:
        given = Variables(variables or {}, self._templar)
        try:
            with task_environment(variables or {}, self._templar):
                return [to_plain(find_access(from_plain(Settings, term), given)) for term in terms]
        except PassError as error:
            raise AnsibleLookupError(str(error)) from None
