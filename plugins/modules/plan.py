"""Documentation only. plugin_utils/lb/action.py says where the work is."""

DOCUMENTATION = r"""
module: plan
short_description: Take the lock, read the cluster and the firewall, and plan a pass
description:
  - Reads the variables of the role C(opnsense_lb.kubernetes.opnsense_lb), falling back on the environment.
  - Fails with one message that names each value that cannot be used, or if the settings in force rank higher.
  - The later steps of the pass find the plan by themselves. End with M(opnsense_lb.kubernetes.release), come what may.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It takes no lock and refuses no settings., support: full}
options:
  teardown:
    description: Plan the pass in which every Service leaves.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Run a pass, as the role does
  block:
    - name: Take the lock, read and plan
      opnsense_lb.kubernetes.plan:
    - name: Claim addresses
      opnsense_lb.kubernetes.claim:
    - name: Write the firewall
      opnsense_lb.kubernetes.firewall:
      ignore_errors: true
    - name: Report to the cluster
      opnsense_lb.kubernetes.report:
  always:
    - name: Release the lock
      opnsense_lb.kubernetes.release:
"""

RETURN = r"""
has_work:
  description: Whether there is anything to claim, or to write to the firewall.
  type: bool
  returned: success
settings:
  description: The settings that it used, as JSON text. They hold no secret.
  type: str
  returned: if they could be read
in_force:
  description: Whether this pass uses its policy. If that is yet to be recorded, the claim says so.
  type: bool
  returned: unless paused
"""
