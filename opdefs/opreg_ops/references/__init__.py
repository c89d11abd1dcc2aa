"""A NumPy function per op, under the op's name. The op's rule has checked its shapes and attributes."""
