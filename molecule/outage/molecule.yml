---
# The firewall goes down and comes back, and so do the same addresses.
ansible:
  playbooks:
    verify: ../shared/served.yml
scenario:
  test_sequence: [create, prepare, converge, side_effect, converge, verify, destroy]
