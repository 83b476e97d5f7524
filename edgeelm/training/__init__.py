"""From arrays to a Model: scaling, honest validation, the search, and the final fit. Start with `fit.py`."""
