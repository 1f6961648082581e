"""Documentation only. The work is in action/claim.py."""

DOCUMENTATION = r"""
module: claim
short_description: Put the finalizer and the claim on Services, before anything exists on the firewall
description:
  - Patches only the Services whose claim changes, concurrently, each guarded by its UID.
  - First records the policy as the one in force, if M(opnsense_lb.kubernetes.lock) found that it has changed.
  - If none is recorded yet, it fails instead if the settings would widen or close a Service that is served.
  - Before a write, renews the lock and flags it, so that the next pass applies what a killed one saved.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It patches nothing., support: full}
options:
  settings:
    description: The settings that M(opnsense_lb.kubernetes.lock) returned.
    type: raw
    required: true
  plan:
    description: What P(opnsense_lb.kubernetes.plan#filter) returned.
    type: raw
    required: true
  holder:
    description: What M(opnsense_lb.kubernetes.lock) returned.
    type: raw
    required: true
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: See whether any Service awaits its claim
  vars:
    snapshot: "{{ lookup('opnsense_lb.kubernetes.snapshot', checked.settings) }}"
  opnsense_lb.kubernetes.claim:
    settings: "{{ checked.settings }}"
    plan: "{{ snapshot | opnsense_lb.kubernetes.plan(checked.settings) }}"
    holder: ""
  check_mode: true
"""

RETURN = r"""
claimed_versions:
  description: The resource versions that its patches made, with spaces between. The loop knows its own writes by them.
  type: str
  returned: success
claimed:
  description: C(left_out), the Services whose claim failed, with why; and C(failure), if the cluster is at fault.
  type: dict
  returned: success
in_force:
  description: Whether this pass goes on to use its policy.
  type: bool
  returned: unless paused
to_write:
  description: Whether the firewall has anything to save or apply.
  type: bool
  returned: success
"""
