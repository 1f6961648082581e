"""The library behind the plugins. docs/architecture.md has its layers."""
