"""Documentation only. plugin_utils/lb/action.py says where the work is."""

DOCUMENTATION = r"""
module: release
short_description: End a pass, and release its lock
description:
  - Unless all that the pass saved is applied, the lock keeps a flag that makes the next pass apply.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: There is no lock to release., support: full}
"""

EXAMPLES = r"""
# The example of opnsense_lb.kubernetes.plan is a whole pass.
"""

RETURN = ""
