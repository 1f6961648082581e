"""Documentation only. The work is in action/pause.py."""

DOCUMENTATION = r"""
module: pause
short_description: Pause or resume every runner of the class
description:
  - While paused, no pass writes to the firewall or to a Service. The pause is kept on a Lease in C(kube-system).
  - Pausing waits for the lock, so no pass is writing when it returns. It warns if no pass has run for the class.
  - It reads the role's variables, and the reason from C(opnsense_lb_pause_reason). It needs no pool and no firewall.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: Returns what it would do., support: full}
options:
  state:
    description: Whether to pause or to resume.
    type: str
    choices: [paused, resumed]
    default: paused
"""

EXAMPLES = r"""
- name: Keep every runner away from the firewall
  vars:
    opnsense_lb_pause_reason: firmware upgrade
  opnsense_lb.kubernetes.pause:

- name: Let them catch up
  opnsense_lb.kubernetes.pause:
    state: resumed
"""

RETURN = r"""
switched:
  description:
    - The pause as it C(was) and is C(now), each null or with C(since) and C(reason); a C(message) that says so; and
      C(doubts) such as that no pass has run for the class.
  type: dict
  returned: success
"""
