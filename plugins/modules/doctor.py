"""Documentation only. The work is in action/doctor.py."""

DOCUMENTATION = r"""
module: doctor
short_description: Check settings, access, privileges and pools, and name the fix for each problem
description:
  - Reads the role's variables itself, so that one bad setting does not hide the other problems.
  - Fails if it finds an error. Warnings alone do not fail it.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It never writes., support: full}
"""

EXAMPLES = r"""
- name: Check the set-up
  opnsense_lb.kubernetes.doctor:
"""

RETURN = r"""
findings:
  description: Each has a C(level) of V(ok), V(warning) or V(error), a C(topic) and a C(message).
  type: list
  elements: dict
  returned: always
"""
