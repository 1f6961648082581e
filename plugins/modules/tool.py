"""Documentation only. plugin_utils/lb/action.py says where the work is."""

DOCUMENTATION = r"""
module: tool
short_description: Do the work of a command that runs no pass
description:
  - The playbook of the same name shows how it is used, and docs/commands.md what it does.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It writes nothing., support: full}
options:
  name:
    description: Which command.
    type: str
    required: true
    choices:
      [check, settings, policy, doctor, status, explain, selftest, import, pause, resume, begin_teardown, end_teardown]
"""

EXAMPLES = r"""
- name: Keep every runner away from the firewall
  vars:
    opnsense_lb_pause_reason: firmware upgrade
  opnsense_lb.kubernetes.tool:
    name: pause

- name: Let them catch up
  opnsense_lb.kubernetes.tool:
    name: resume
"""

RETURN = ""
