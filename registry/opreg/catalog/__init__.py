"""The definitions that a registry holds, by name."""
