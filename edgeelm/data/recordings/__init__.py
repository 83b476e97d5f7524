"""Windows of recordings, labelled by their folders or by a column."""
