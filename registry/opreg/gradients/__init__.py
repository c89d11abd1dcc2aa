"""The gradients of an op's inputs."""
