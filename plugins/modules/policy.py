"""Documentation only. The work is in action/policy.py."""

DOCUMENTATION = r"""
module: policy
short_description: Read the settings in force
description:
  - Reads the policy that the last pass recorded in the cluster. It needs no pool and no firewall.
  - Of the role's variables, it reads only the class, the kubeconfig and the context.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It never writes., support: full}
"""

EXAMPLES = r"""
- name: Read the settings in force
  opnsense_lb.kubernetes.policy:
  register: in_force

- name: Show the pools
  ansible.builtin.debug:
    msg: "{{ (in_force.policy | from_json).opnsense_lb_pools }}"
"""

RETURN = r"""
policy:
  description: The class and the policy as the role's variables, in JSON.
  type: str
  returned: success
origin:
  description: Where the policy came from. It is V(chart), V(file) or V(environment).
  type: str
  returned: success
"""
