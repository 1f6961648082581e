"""The objects on the firewall. Each kind that we make has a file of its own."""
