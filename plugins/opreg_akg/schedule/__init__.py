"""From a graph to loops: what is fused with what, and in which order each loop runs."""
