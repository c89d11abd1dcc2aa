"""The way from specs to a kernel: bind the arguments, infer, select, build."""
