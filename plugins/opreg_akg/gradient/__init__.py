"""Derives a backward graph from a traced one."""
