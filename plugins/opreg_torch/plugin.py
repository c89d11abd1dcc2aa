"""The bridge's hooks."""
