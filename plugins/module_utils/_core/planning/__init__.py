"""The desired objects, how the firewall differs from them, and what Services are told."""
