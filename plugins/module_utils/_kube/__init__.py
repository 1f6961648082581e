"""The Kubernetes API: the only code that knows its paths and field names."""
