"""Fitting a finished model's monitor, which turns its answers into decisions in service."""
