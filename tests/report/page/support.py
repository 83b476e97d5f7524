"""What several of the report's tests need."""

from dataclasses import replace

import pandas as pd


def sized_for_a_chip(model):
    """The model as if it had been trained for integers on a Cortex-M0."""
    budget = {"board": "cortex-m0", "precision": "int", "compiled": False, "monitor_fits": True, "window_bytes": 128}
    budget |= dict.fromkeys(("flash_bytes", "flash_limit", "ram_bytes", "ram_limit"), 1000)
    return replace(model, training={**model.training, "budget": budget})


def write_log(path, rows, start="2026-03-01", **columns):
    """Write simulated readings of four sensors, one every ten minutes."""
    times = pd.date_range(start, periods=len(rows), freq="10min")
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(rows, columns=["x1", "x2", "x3", "x4"]).assign(time=times, **columns).to_csv(path, index=False)
