"""OPNsense's API."""
