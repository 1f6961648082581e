"""Documentation only. The work is in action/status.py."""

DOCUMENTATION = r"""
module: status
short_description: List what the firewall exposes for Services
description:
  - Lists each frontend that has a forward on the firewall now. It takes no lock.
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

- name: List the frontends
  opnsense_lb.kubernetes.status:
    settings: "{{ checked.settings }}"
  register: exposed

- name: Show what anyone on the internet can reach
  ansible.builtin.debug:
    msg: "{{ (exposed.overview | from_json).frontends | selectattr('public') }}"
"""

RETURN = r"""
overview:
  description: JSON text with C(frontends) and C(pending), as C(opnsense-lb status --json) prints them for a cluster.
  type: str
  returned: success
"""
