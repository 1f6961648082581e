"""Documentation only. The work is in action/leases.py."""

DOCUMENTATION = r"""
module: leases
short_description: Check that no loop is running, or remove our Leases
description:
  - For a teardown. It finds the loop's leader Lease in any namespace and under any name.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It removes nothing., support: full}
options:
  settings:
    description: What M(opnsense_lb.kubernetes.settings) returned.
    type: raw
    required: true
  state:
    description:
      - V(idle) fails if a leader Lease is being renewed, which can take its duration of 15 seconds to tell.
      - V(absent) removes the leader Leases, the state Lease, the lock, and the record of the settings in force.
    type: str
    choices: [idle, absent]
    required: true
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Fail while a loop is running
  opnsense_lb.kubernetes.leases:
    settings: "{{ checked.settings }}"
    state: idle
"""

RETURN = ""
