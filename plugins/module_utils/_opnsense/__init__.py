"""OPNsense's API: the only code that knows its endpoints and field names."""
