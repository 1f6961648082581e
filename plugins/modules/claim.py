"""Documentation only. plugin_utils/lb/action.py says where the work is."""

DOCUMENTATION = r"""
module: claim
short_description: Write the finalizers and address claims of a pass
description:
  - They are written before the firewall, so that a pass that is killed cannot lose an address.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It writes nothing., support: full}
"""

EXAMPLES = r"""
# The example of opnsense_lb.kubernetes.plan is a whole pass.
"""

RETURN = r"""
claimed_versions:
  description: The resource versions that its patches made. The loop knows its own writes by them.
  type: str
  returned: success
in_force:
  description: Whether this pass uses its policy, which is recorded by now.
  type: bool
  returned: success
"""
