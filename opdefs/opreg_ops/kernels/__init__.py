"""Kernels for the ops that have one beside their reference."""
