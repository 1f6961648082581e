"""doctor, status, explain, selftest and import."""
