"""Documentation only. The work is in action/selftest.py."""

DOCUMENTATION = r"""
module: selftest
short_description: Make, read back and remove one object of each kind on the firewall
description:
  - The variable C(opnsense_lb_selftest_address) names an unused address to try.
  - Unless C(opnsense_lb_selftest_confirmed) is true, it only says what it would make.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It only says what it would make., support: full}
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

- name: Prove that the firewall does what a pass expects of it
  vars:
    opnsense_lb_selftest_address: 203.0.113.99
    opnsense_lb_selftest_confirmed: true
  opnsense_lb.kubernetes.selftest:
    settings: "{{ checked.settings }}"
"""

RETURN = r"""
selftest:
  description: JSON text with what it C(makes), and the C(steps) that were run. It holds no secret and no address.
  type: str
  returned: unless the selftest could not start
"""
