"""Documentation only. plugin_utils/lb/action.py says where the work is."""

DOCUMENTATION = r"""
module: report
short_description: Write status and Events, and release finalizers
description:
  - A status shows an address only once the firewall has applied it, and a finalizer goes only once the rules have.
  - While paused it writes nothing.
  - Fails if the pass did, after telling the Services.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: Returns what it would do and a row for each Service., support: full}
  diff_mode: {description: Lists the changes to Services., support: full}
options:
  write_error:
    description: The message of the firewall's task if it failed, which it may have done before it began.
    type: str
    default: ""
"""

EXAMPLES = r"""
# The example of opnsense_lb.kubernetes.plan is a whole pass.
"""

RETURN = r"""
summary:
  description: The pass's changes, problems and counts, as JSON text.
  type: str
  returned: always
result:
  description: What the role keeps as C(opnsense_lb_result), as JSON text.
  type: str
  returned: success
reported_versions:
  description: The resource versions that its patches made. The loop knows its own writes by them.
  type: str
  returned: unless paused
"""
