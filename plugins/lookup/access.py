"""Find the firewall's URL and key."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.errors import AnsibleLookupError
from ansible.plugins.lookup import LookupBase

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import PassError
from ..module_utils._core.serialization import from_plain, to_plain
from ..plugin_utils.credentials import find_access
from ..plugin_utils.task_environment import task_environment
from ..plugin_utils.variables import Variables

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
