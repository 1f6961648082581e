"""Documentation only. The work is in action/firewall.py."""

DOCUMENTATION = r"""
module: firewall
short_description: Write a plan's virtual IPs, aliases and destination NAT rules to OPNsense
description:
  - Saves each kind of object in one revision, reads it back, and applies what changed.
  - Checks the mark again before each change or delete, whatever the plan says.
  - If the firewall refuses a batch, finds the object at fault and writes the rest.
  - It runs inside Ansible's own process, whatever the connection and C(become) are.
author: The opnsense-lb maintainers
requirements: [Python 3.11, requests, OPNsense 26.1.6]
attributes:
  check_mode: {description: Returns what it would do., support: full}
  diff_mode: {description: Shows the fields of each object that changes., support: full}
options:
  access:
    description: How to reach the firewall, as P(opnsense_lb.kubernetes.access#lookup) returns it.
    type: dict
    required: true
    suboptions:
      url: {description: The firewall's web interface., type: str, required: true}
      api_key: {description: The API key., type: str, required: true}
      api_secret: {description: The key's secret., type: str, required: true}
      ca_file: {description: The certificate authority to trust., type: str, default: ""}
      fingerprint: {description: The SHA-256 fingerprint of the one certificate to trust., type: str, default: ""}
      validate_certs: {description: Whether to check the certificate at all., type: bool, default: true}
  plan:
    description: What P(opnsense_lb.kubernetes.plan#filter) returned.
    type: raw
    required: true
  leave_out:
    description: Services, as C(namespace/name), for which nothing is created or updated.
    type: list
    elements: str
    default: []
  holder:
    description:
      - Who holds the lock, as M(opnsense_lb.kubernetes.lock) returned it.
      - With O(settings), the lock is renewed for as long as the firewall answers.
    type: str
    default: ""
  settings:
    description:
      - What M(opnsense_lb.kubernetes.settings) returned.
      - Its C(lock_seconds) limits each request. Without it, the limit is a minute.
    type: raw
  ha_sync:
    description: Sync the backup firewall after a change.
    type: bool
    default: false
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Show what would change on the firewall
  vars:
    snapshot: "{{ lookup('opnsense_lb.kubernetes.snapshot', checked.settings) }}"
  opnsense_lb.kubernetes.firewall:
    access: "{{ lookup('opnsense_lb.kubernetes.access', checked.settings) }}"
    plan: "{{ snapshot | opnsense_lb.kubernetes.plan(checked.settings) }}"
  check_mode: true
  diff: true
"""

RETURN = r"""
written:
  description:
    - The changes C(done) and C(refused), the number of C(saves), the C(applies), whether the rules are C(live),
      what is still C(owed), C(warnings) and any C(failure), as JSON text for M(opnsense_lb.kubernetes.report).
  type: str
  returned: always
"""
