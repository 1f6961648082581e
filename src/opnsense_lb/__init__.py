"""Kubernetes LoadBalancer Services on an OPNsense firewall: the command, the loop and the lab."""
