"""Building many kernels at once, and writing them into a bundle."""
