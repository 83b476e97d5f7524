"""What the cells of a table mean: which column is the target, a group, a clock or a label, and which are inputs."""
