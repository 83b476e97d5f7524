"""Models that go on learning: making them, updating them, and merging what devices learned."""
