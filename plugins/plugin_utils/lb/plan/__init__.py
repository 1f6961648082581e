"""From a snapshot to a plan, and from its outcome to what Services are told."""
