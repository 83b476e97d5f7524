"""A detector of windows, whose features must fit a budget."""
