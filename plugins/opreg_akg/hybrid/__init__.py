"""The front end for MindSpore's hybrid loop DSL."""
