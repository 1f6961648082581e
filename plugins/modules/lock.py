"""Documentation only. The work is in action/lock.py."""

DOCUMENTATION = r"""
module: lock
short_description: Take or release the lock that keeps passes from interleaving
description:
  - The lock is a Lease in C(kube-system), named after the class.
  - A waiter takes over a lock that was not renewed for its whole duration, and gives up after 15 times that.
  - Taking it fails if the settings differ from those in force, and come from an origin that ranks lower.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It takes no lock and refuses no settings., support: full}
options:
  settings:
    description: What M(opnsense_lb.kubernetes.settings) returned.
    type: raw
    required: true
  state:
    description: Whether to take the lock or to release it.
    type: str
    choices: [held, released]
    default: held
  holder:
    description: Who releases it, as returned when it was taken.
    type: str
    default: ""
  applied_by:
    description:
      - What M(opnsense_lb.kubernetes.report) returned. If it names the holder, the release clears the flag that
        makes the next pass apply the firewall's configuration.
    type: str
    default: ""
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Keep passes away
  opnsense_lb.kubernetes.lock:
    settings: "{{ checked.settings }}"
  register: lock

- name: Let them run again
  opnsense_lb.kubernetes.lock:
    settings: "{{ checked.settings }}"
    state: released
    holder: "{{ lock.holder }}"
"""

RETURN = r"""
holder:
  description: The name under which this pass holds the lock.
  type: str
  returned: success
settings:
  description: The settings for the rest of the pass, compared with those in force while the lock was held.
  type: dict
  returned: when it is taken
"""
