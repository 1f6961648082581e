---
# Someone changes our objects on the firewall, and one pass repairs them.
ansible:
  playbooks:
    verify: ../shared/served.yml
scenario:
  test_sequence: [create, prepare, converge, side_effect, converge, verify, destroy]
