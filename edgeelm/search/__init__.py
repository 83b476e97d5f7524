"""Whole jobs that start from files: training, fitting a chip's budget, and the width × C study."""
