"""The objects on the firewall. Each kind that we make has one file."""
