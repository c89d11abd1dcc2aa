"""The typed IR, at two levels: a graph of whole tensors, and loops over scalars."""
