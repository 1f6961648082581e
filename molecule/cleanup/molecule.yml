---
# The Services are deleted, and one pass removes all that was made for them.
scenario:
  test_sequence: [create, prepare, converge, side_effect, converge, verify, destroy]
