"""What an operator imports from CANN and MindSpore, for host emulation. Only the worker installs these."""
