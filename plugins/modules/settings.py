"""Documentation only. The work is in action/settings.py."""

DOCUMENTATION = r"""
module: settings
short_description: Check the opnsense_lb_* variables
description:
  - Reads the variables of the role C(opnsense_lb.kubernetes.opnsense_lb), falling back on the environment.
  - Fails with one message that names each value that cannot be used, and the fix.
  - If no pools are set, it takes the policy from the settings in force in the cluster. Otherwise it asks no server.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It never writes., support: full}
options:
  teardown:
    description: Make them the settings of a teardown, the pass in which every Service leaves.
    type: bool
    default: false
  access:
    description:
      - Also check that there is a URL and a key, and that the key file and the CA file can be used.
      - Without it, no server is asked, so settings that have no pools are returned with none.
    type: bool
    default: true
"""

EXAMPLES = r"""
- name: Check the settings
  opnsense_lb.kubernetes.settings:
  register: checked

- name: Show the pools as they were understood
  ansible.builtin.debug:
    var: checked.settings.pools
"""

RETURN = r"""
settings:
  description: >-
    The settings, for the other plugins. They hold no secret.
    C(cluster.context) and C(cluster.server) name the cluster that those plugins will use.
  type: dict
  returned: success
"""
