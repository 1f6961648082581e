"""Decisions about what pf holds apart from the saved configuration: live tables, states and loaded rules."""
