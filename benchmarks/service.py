"""Decisions in service on public data, each beside its target: alarms, unknown faults, steady labels and intervals.

    python benchmarks/service.py [PART...]

The parts are ims, femto, gearbox, process, pump, promise, unknown, activity, intervals and size. By default all run.
Exits with 1 if a target is missed.
"""

import sys
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from machines import femto, gearbox, ims, process, pump
from numpy.lib.stride_tricks import sliding_window_view
from public_data import TABLES
from scipy.signal import lfilter
from targets import Result, run

from edgeelm import DataOptions, EdgeElmWarning, SignalOptions, Steady, train
from edgeelm.data import read_blocks
from edgeelm.export.c import constant_bytes
from edgeelm.report.evaluation import evaluate
from edgeelm.runtime.steady import UNKNOWN
from edgeelm.scoring.events import assessed

BEARING, SIGNALS = TABLES.parent / "bearing", TABLES.parent / "signals"


def promise() -> Iterator[Result]:
    """Simulated: six related sensors at 1 Hz with an hour of training, and then five days of the same."""
    for name, memory, tails in (("white noise", 0.0, 1e9), ("slow noise", 0.9, 1e9), ("heavy tails", 0.5, 5)):
        alarms = [alarms_in_five_days(memory, tails, seed) for seed in range(4)]
        what = f"Simulated, {name}, `1/day`: alarms in 5 days, for four seeds"
        yield Result(what, ", ".join(map(str, alarms)), "≤ 5 each", max(alarms) <= 5)


def alarms_in_five_days(memory: float, tails: float, seed: int) -> int:
    rng = np.random.default_rng(seed)
    noise = lfilter([1], [1, -memory], rng.standard_t(tails, (3600 + 5 * 86400, 6)), axis=0)
    x = noise @ rng.normal(size=(6, 6))
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(file := Path(folder, "log.csv"), x[:3600], delimiter=",")
        model = train(file, DataOptions(task="anomaly", sample_rate=1), signals=SignalOptions(None, "1/day"))
    return int(np.sum(np.diff(Steady(model).step(x[3600:]) == 1, prepend=0) == 1))


def unknown() -> Iterator[Result]:
    """Each fault class is left out of training in turn."""
    for data, window, healthy in ((BEARING, 1024, "Normal"), (SIGNALS / "speeds", 2048, "normal")):
        classes, shares = sorted((data / "train").iterdir()), []
        for left_out in (each for each in classes if each.name != healthy):
            with tempfile.TemporaryDirectory() as folder:
                for each in set(classes) - {left_out}:
                    Path(folder, each.name).symlink_to(each)
                model = train(folder, DataOptions(window=window))
            monitor, blocks = Steady(model), list(read_blocks(data / "test", model, targets=True))
            decisions = np.concatenate([assessed(monitor, rows).result for rows in blocks])
            new = np.concatenate([rows.y[:, 0] for rows in blocks]) >= model.n_outputs
            called_healthy = decisions[new] == model.head.texts.index(healthy)
            shares.append([np.mean(decisions[new] == UNKNOWN), called_healthy.mean(), np.mean(decisions[~new] < 0)])
        found, missed, false = np.mean(shares, axis=0)
        yield Result(f"{data.name}, a fault left out: `unknown`", f"{found:.1%}", "≥ 80%", found >= 0.8)
        yield Result("… called healthy", f"{missed:.1%}", "≤ 5%", missed <= 0.05)
        yield Result("… taught classes with no decision", f"{false:.1%}", "≤ 5%", false <= 0.05)


def activity() -> Iterator[Result]:
    """The test files joined in order of name. A window's label is that of its middle sample."""
    model = train(SIGNALS / "activity" / "train", DataOptions(window=128, hop=64))
    files = sorted((SIGNALS / "activity" / "test").glob("*/*"), key=lambda file: file.name)
    parts = [np.load(file) for file in files]
    labels = np.repeat([model.head.texts.index(file.parent.name) for file in files], list(map(len, parts)))
    x = sliding_window_view(np.vstack(parts), 128, axis=0)[::64].transpose(0, 2, 1)
    truth, alone, steady = labels[64::64][: len(x)], model.outputs(x).argmax(axis=1), Steady(model).step(x)
    before, after = (np.count_nonzero(np.diff(each)) - np.count_nonzero(np.diff(truth)) for each in (alone, steady))
    yield Result("Activity: spurious changes of label", f"{before} → {after}", "down two thirds", 3 * after <= before)
    before, after = np.mean(alone == truth), np.mean(steady == truth)
    yield Result("… accuracy", f"{before:.2%} → {after:.2%}", "no loss", after >= before)


def intervals() -> Iterator[Result]:
    for name in ("housing", "abalone", "airfoil"):
        figures = evaluate(train(TABLES / f"{name}.train.csv"), TABLES / f"{name}.test.csv", interval=0.9)
        inside = figures["interval"]["coverage"]
        yield Result(f"{name}: inside the 90% interval", f"{inside:.1%}", "87–93%", 0.87 <= inside <= 0.93)


def size() -> Iterator[Result]:
    model = train(BEARING / "train" / "Normal", DataOptions(task="anomaly", window=1024, hop=256))
    figures, n_bytes = evaluate(model, BEARING / "test"), constant_bytes(model)
    found, false = figures["detection_rate"], figures["false_alarm_rate"]
    measured = f"{n_bytes:,}; {found:.1%}; {false:.1%}"
    met = n_bytes <= 16_384 and found >= 0.99 and false <= 0.1
    yield Result("Bearing detector: float32 bytes; faults; false alarms", measured, "≤ 16,384; ≥ 99%; ≤ 10%", met)


if __name__ == "__main__":
    warnings.simplefilter("ignore", EdgeElmWarning)
    sys.exit(run(ims, femto, gearbox, process, pump, promise, unknown, activity, intervals, size))
