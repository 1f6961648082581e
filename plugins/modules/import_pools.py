"""Documentation only. The work is in action/import_pools.py."""

DOCUMENTATION = r"""
module: import_pools
short_description: Turn MetalLB's and Cilium's pools into settings
description:
  - Reads their pool objects from the cluster, and finds each pool's interface from the firewall's subnets.
  - Reads the role's variables itself, and needs no pool among them.
author: The opnsense-lb maintainers
attributes:
  check_mode: {description: It never writes., support: full}
"""

EXAMPLES = r"""
- name: Read the other load balancer's pools
  opnsense_lb.kubernetes.import_pools:
  register: found

- name: Show them as a value for opnsense_lb_pools
  ansible.builtin.debug:
    msg: "{{ (found.imported | from_json).pools }}"
"""

RETURN = r"""
imported:
  description:
    - JSON text with C(pools), C(needs_hairpin), and C(notes) on what could not be carried over.
  type: str
  returned: success
"""
