"""A simulated bearing, and small models of it that take its speed and its load as context."""

from dataclasses import replace
from functools import cache

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.jobs.blank import blank
from edgeelm.model import Column, Inputs
from edgeelm.model.shaft import Shaft, stated_orders
from edgeelm.training.fit import fit_model
from edgeelm.training.options import Settings, SignalOptions
from edgeelm.training.summary import for_saving

RATE, WINDOW = 8000, 2048
ORDERS = "outer=3.585,unbalance=1,inner=5.415,misalignment=2"
MULTIPLES = {order.name: order.multiple for order in stated_orders(ORDERS + ",mesh=23", None)}
FAULTS = ("", "outer", "inner", "unbalance", "misalignment")


def vibration(fault, rpm, rng, n=WINDOW, rate=RATE, gain=100):
    """Noise and a little unbalance. A bearing's fault strikes and rings, and any other hums."""
    time, turns = np.arange(n) / rate, rpm / 60
    samples = rng.normal(size=n) + 0.2 * np.sin(2 * np.pi * turns * time)
    if fault in ("outer", "inner"):
        period = 1 / (turns * MULTIPLES[fault])
        strikes = rate * period * np.cumsum(rng.normal(1, 0.005, int(time[-1] / period) + 1))
        ringing = np.exp(-time[:100] * 900) * np.sin(2 * np.pi * 2700 * time[:100])
        samples += 8 * np.convolve(np.bincount(strikes.astype(int), minlength=n), ringing)[:n]
    elif fault:
        samples += 1.5 * np.sin(2 * np.pi * turns * MULTIPLES[fault] * time + rng.uniform(0, 6))
    return np.rint(gain * samples)


def rows_of(faults, seed=0, channels=1, n=WINDOW, follows_load=False):
    """Return a row for each fault, at speeds that vary twofold. The fault shows on the last channel."""
    rng, rows = np.random.default_rng(seed), []
    for fault in faults:
        rpm = np.rint(rng.uniform(1200, 2400))
        window = np.column_stack([vibration(each, rpm, rng, n) for each in [""] * (channels - 1) + [fault]])
        load = np.float32(rng.uniform(20, 80))
        rows.append([*np.rint(window.ravel() * (load / 50 if follows_load else 1)), rpm, load])
    return np.array(rows)


def write_loaded_machine(path, seed, is_worn=False, drifts=False, n_windows=600, window=256):
    """Write a log whose vibration grows with its load, which is noted every 100 samples. A worn machine runs at half
    load or less, and is as loud as a healthy one at nearly twice that."""
    rng, place = np.random.default_rng(seed), np.arange(n_windows * window)
    share = np.repeat(rng.uniform(size=n_windows), 6 * window)[place]
    if drifts:
        share = 0.5 - 0.5 * np.cos(3 * np.pi * place / len(place) + seed)
    load = 20 + share * (30 if is_worn else 80)
    samples = load * (1.8 if is_worn else 1) * (rng.normal(size=len(place)) + np.sin(0.3 * place))
    noted = np.where(place % 100 == 0, np.round(load, 1).astype(str), "")
    path.write_text("vibration,load\n" + "".join(f"{a:.0f},{b}\n" for a, b in zip(samples, noted, strict=True)))


def dataset_of(faults, channels=1, orders=ORDERS, n=WINDOW, follows_load=False):
    context, shaft = (Column("rpm"), Column("load")), Shaft(stated_orders(orders, None), 1200.0, 2400.0)
    inputs = Inputs(Inputs.numbered(channels).columns, "recording", n, n // 2, RATE, context=context, shaft=shaft)
    labels = tuple(sorted(set(faults)))
    y = np.array([[labels.index(fault)] for fault in faults], dtype=float)
    labels = tuple(label or "healthy" for label in labels)
    return Dataset(inputs, rows_of(faults, 0, channels, n, follows_load), y, ("label",), labels)


@cache
def model(kind):
    """Return one of KINDS. Those of the orders alone need not hold their window."""
    fast = Settings(effort="fast", n_hidden=8)
    if kind == "blank":
        return blank(1, window=WINDOW, sample_rate=RATE, rpm="rpm", orders=ORDERS, context=["load"], precision="int")
    if kind == "classifier":
        return for_saving(fit_model(dataset_of(FAULTS * 8, channels=2), Settings(effort="fast")))
    if kind == "context alone":
        dataset = dataset_of(["", "outer"] * 16, orders=None, n=128)
        signals = SignalOptions(features="stats,counts")
        return for_saving(fit_model(replace(dataset, labels=(), y=dataset.x[:, -1:]), fast, "regress", signals))
    features, n = ("orders", WINDOW) if kind == "detector" else ("stats,bands", WINDOW + 3)
    dataset = dataset_of([""] * 60, n=n, follows_load=kind == "broad detector")
    return for_saving(fit_model(dataset, fast, "anomaly", SignalOptions(features=features)))


KINDS = ("classifier", "detector", "broad detector", "blank", "context alone")
