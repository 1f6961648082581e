"""Health checks: ask each node, judge it by its answers, and tell the cluster."""
