---
# Services get their addresses, and a second pass changes nothing.
ansible:
  playbooks:
    verify: ../shared/served.yml
scenario:
  test_sequence: [create, prepare, converge, idempotence, verify, destroy]
