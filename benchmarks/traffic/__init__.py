"""What traffic loses when a node dies or a pod moves, measured with real packets."""
