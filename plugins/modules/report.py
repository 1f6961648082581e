"""Documentation only. The work is in action/report.py."""

DOCUMENTATION = r"""
module: report
short_description: Write status and Events, and release finalizers
description:
  - A status shows an address only once the firewall has applied it, and a finalizer goes only once the rules have.
  - While paused it writes nothing, and the summary has the C(pause).
  - Fails if the pass did, after telling the Services.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: Returns what it would do and a row for each Service., support: full}
  diff_mode: {description: Lists the changes to Services., support: full}
options:
  settings:
    description: What M(opnsense_lb.kubernetes.settings) returned.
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
  claimed:
    description: What M(opnsense_lb.kubernetes.claim) returned.
    type: raw
    default: {}
  written:
    description: What M(opnsense_lb.kubernetes.firewall) returned, if it ran.
    type: raw
    default: {}
  write_error:
    description: That task's message if it failed, which it may have done before it could return anything.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: See what each Service would be told
  vars:
    snapshot: "{{ lookup('opnsense_lb.kubernetes.snapshot', checked.settings) }}"
  opnsense_lb.kubernetes.report:
    settings: "{{ checked.settings }}"
    plan: "{{ snapshot | opnsense_lb.kubernetes.plan(checked.settings) }}"
    holder: ""
  check_mode: true
"""

RETURN = r"""
summary:
  description: The pass's C(changes), C(problems), Services by C(states), use of C(pools), C(saves) and C(failure).
  type: dict
  returned: always
reported_versions:
  description: The resource versions that its patches made, with spaces between. The loop knows its own writes by them.
  type: str
  returned: unless paused
result:
  description: What the role keeps as C(opnsense_lb_result), as JSON text.
  type: str
  returned: success
applied_by:
  description: The holder, if all that this pass saved is applied. For M(opnsense_lb.kubernetes.lock).
  type: str
  returned: always
"""
