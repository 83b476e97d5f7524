"""Window features, and the trainers of diagnoses, detectors and forecasters."""
