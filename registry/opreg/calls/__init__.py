"""Running an op on arrays."""
