"""Addresses, ports, pools and the cluster: the values that everything else speaks of."""
