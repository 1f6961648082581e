# Recorded from f7efded by tests/compatibility/record.py. Never edit it.
left_out: {}
failure: null
