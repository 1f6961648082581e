"""Documentation only. plugin_utils/lb/action.py says where the work is."""

DOCUMENTATION = r"""
module: firewall
short_description: Write the virtual IPs, aliases and rules of a pass to OPNsense
description:
  - Saves each kind of object in one revision, reads it back, and applies what changed.
  - Checks the mark again before each change or delete, whatever the plan says.
  - If the firewall refuses a batch, finds the object at fault and writes the rest.
  - It runs inside Ansible's own process, whatever the connection and C(become) are.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It only notes what it would do., support: full}
  diff_mode: {description: Shows the fields of each object that changes., support: full}
"""

EXAMPLES = r"""
# The example of opnsense_lb.kubernetes.plan is a whole pass.
"""

RETURN = ""
