"""Python imports this at its start, since the tests put this folder on PYTHONPATH."""

import connection_guard

connection_guard.watch()
