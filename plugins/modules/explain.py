"""Documentation only. The work is in action/explain.py."""

DOCUMENTATION = r"""
module: explain
short_description: Follow one Service's path, and find the first broken step
description:
  - The Service is named by the variable C(opnsense_lb_explain_service). A broken step does not fail the task.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It never writes., support: full}
options:
  settings:
    description: As M(opnsense_lb.kubernetes.settings) returns them.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Find out why the shop does not answer
  vars:
    opnsense_lb_explain_service: shop/web
  opnsense_lb.kubernetes.explain:
    settings: "{{ checked.settings }}"
"""

RETURN = r"""
explanation:
  description: JSON text with C(service), its C(checks) in order, and the first one that is C(broken), or null.
  type: str
  returned: success
"""
