"""Choosing what the user left open: recipes, their trials on held-out rows, the ladder of effort, and budgets."""
