"""What `selftest` makes on the firewall, and what it reports."""
