"""Plain functions on arrays. They know nothing of files, flags or printing."""
