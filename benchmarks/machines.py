"""The detector's monitor on five kinds of machine, each beside a plain rule. `service.py` runs these parts.

Every detector is trained with no options but the window and the rate, and is scored on the `decision` of `predict`.
The plain rule for recordings alarms where the RMS of a channel is over 4 deviations above its healthy mean, three
windows in a row. That for tables alarms where a row's Mahalanobis distance is above every healthy row's.
"""

import tempfile
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path

import numpy as np
from public_data import TABLES
from targets import Result

from edgeelm import DataOptions, Model, train
from edgeelm.jobs.predict import predictions

MACHINES, PUMP = TABLES.parent / "machines", TABLES.parent / "signals" / "pump"
PUMP_HEALTHY_ROWS = 400


def columns(model: Model, path: Path) -> dict[str, np.ndarray]:
    blocks = list(predictions(model, [path]))
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def alarmed(model: Model, path: Path) -> np.ndarray:
    return columns(model, path)["decision"].astype(str) == "1"


def rms(files: Sequence[Path], window: int) -> np.ndarray:
    parts = []
    for samples in map(np.load, files):
        count = len(samples) // window
        parts.append(samples[: count * window].reshape(count, window, -1).std(axis=1))
    return np.vstack(parts)


def rms_rule(healthy: Sequence[Path], later: Sequence[Path], window: int) -> np.ndarray:
    usual = rms(healthy, window)
    over = (rms(later, window) > usual.mean(axis=0) + 4 * usual.std(axis=0)).any(axis=1)
    return np.convolve(over, np.ones(3))[: len(over)] == 3


def mahalanobis_rule(healthy: np.ndarray, later: np.ndarray) -> np.ndarray:
    mean, spread = healthy.mean(axis=0), healthy.std(axis=0)
    inverse = np.linalg.pinv(np.cov((healthy - mean) / spread, rowvar=False), hermitian=True)
    usual, new = (np.sum((z @ inverse) * z, axis=1) for z in ((healthy - mean) / spread, (later - mean) / spread))
    return new > usual.max()


def n_alarms(flags: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(flags.astype(int), prepend=0) == 1))


def ims() -> Iterator[Result]:
    """A bearing run to failure, with a snapshot every ten minutes."""
    healthy, later = (sorted((MACHINES / "ims" / name).iterdir()) for name in ("healthy", "later"))
    times = [datetime.strptime(file.stem, "%Y.%m.%d.%H.%M.%S") for file in later]
    model = train(healthy[0].parent, DataOptions(task="anomaly", window=4096, sample_rate=20480))
    found = columns(model, later[0].parent)
    for name, flags in (("IMS", found["decision"].astype(str) == "1"), ("… RMS rule", rms_rule(healthy, later, 4096))):
        first = times[int(flags.argmax())]
        hours = (times[-1] - first).total_seconds() / 3600
        met = n_alarms(flags) == 1 and hours >= 72 and first >= datetime(2004, 2, 15, 12)
        target = "1; 72 to 90" if name == "IMS" else "none"
        yield Result(f"{name}: alarms; hours of warning", f"{n_alarms(flags)}; {hours:.1f}", target, met)
    stopped = np.flatnonzero(found["status"] == "stopped") - len(later)
    yield Result("IMS: snapshots that read `stopped`", f"{stopped}", "the last two", stopped.tolist() == [-2, -1])


def femto() -> Iterator[Result]:
    """Bearings run to failure. The first fifth of life is training, so 20% to 50% is three eighths of the rest."""
    ours, plain = [], []
    for bearing in sorted(path for path in (MACHINES / "femto").iterdir() if path.is_dir()):
        healthy, later = bearing / "healthy.npy", bearing / "later.npy"
        ours.append(alarmed(train(healthy, DataOptions(task="anomaly", window=2560, sample_rate=25600)), later))
        plain.append(rms_rule([healthy], [later], 2560))
    for name, runs in (("FEMTO", ours), ("… RMS rule", plain)):
        caught = sum(bool(flags[-1]) for flags in runs)
        early = np.mean([flags[: len(flags) * 3 // 8].mean() for flags in runs])
        target = "all; ≤ 6%" if name == "FEMTO" else "none"
        measured, met = f"{caught} of {len(runs)}; {early:.1%}", caught == len(runs) and early <= 0.06
        yield Result(f"{name}: in alarm at the end; from 20% to 50% of life", measured, target, met)


def gearbox() -> Iterator[Result]:
    """Trained on loads up to 40% and tested on higher ones. The stop is simulated noise, 40 times quieter."""
    window, root = 2048, MACHINES / "gearbox"
    healthy, tests = sorted((root / "train" / "healthy").iterdir()), [root / "test" / n for n in ("broken", "healthy")]
    for n_stopped in (0, 8):
        with tempfile.TemporaryDirectory() as folder:
            for number, file in enumerate(healthy):
                samples = np.load(file)
                stop = np.random.default_rng(0).normal(size=(n_stopped * window * (number == 2), samples.shape[1]))
                stop = np.round(samples.mean(axis=0) + stop * samples.std(axis=0) / 40).astype(samples.dtype)
                np.save(Path(folder, file.name), np.insert(samples, len(samples) // 2, stop, axis=0))
            model = train(folder, DataOptions(task="anomaly", window=window))
        broken, false = (alarmed(model, test).mean() for test in tests)
        name = "Gearbox" + ", with a stop in training" * bool(n_stopped)
        met = broken >= 0.95 and false <= 0.05
        yield Result(f"{name}: broken; healthy windows in alarm", f"{broken:.1%}; {false:.1%}", "≥ 95%; ≤ 5%", met)
    broken, false = (np.mean([rms_rule(healthy, [file], window) for file in test.iterdir()]) for test in tests)
    yield Result("… RMS rule", f"{broken:.1%}; {false:.1%}")


def process() -> Iterator[Result]:
    """The simulated Tennessee Eastman plant: 22 runs, in 21 of which a fault starts."""
    data = np.load(MACHINES / "process" / "runs.npz")
    healthy, runs, faulty = data["X_train"].astype(float), data["X_test"].astype(float), data["y_test"] > 0
    header = ",".join(f"x{number + 1}" for number in range(healthy.shape[1]))
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"run_{number:02}.csv") for number in range(1 + len(runs))]
        for file, rows in zip(files, [healthy, *runs], strict=True):
            np.savetxt(file, rows, "%.9g", ",", header=header, comments="")
        model = train(files[0], DataOptions(task="anomaly"))
        ours = np.array([alarmed(model, file) for file in files[1:]])
    found, false = ours[faulty].mean(), ours[~faulty].mean()
    met = found >= 0.62 and false <= 0.01
    yield Result("Process: faulty; healthy rows in alarm", f"{found:.1%}; {false:.1%}", "≥ 62%; ≤ 1%", met)
    plain = np.array([mahalanobis_rule(healthy, rows) for rows in runs])
    yield Result("… Mahalanobis rule", f"{plain[faulty].mean():.1%}; {plain[~faulty].mean():.1%}")


def pump() -> Iterator[Result]:
    """A detector for each run from its first rows, scored row by row on the rest, pooled."""
    flags: dict[str, list[np.ndarray]] = {"Pump": [], "… single rows (`prediction`)": [], "… Mahalanobis rule": []}
    truth = []
    for file in sorted(PUMP.glob("*.csv")):
        header, *lines = file.read_text().splitlines()
        with tempfile.TemporaryDirectory() as folder:
            first, rest = Path(folder, "first.csv"), Path(folder, "rest.csv")
            first.write_text("\n".join([header, *lines[:PUMP_HEALTHY_ROWS]]))
            rest.write_text("\n".join([header, *lines[PUMP_HEALTHY_ROWS:]]))
            found = columns(train(first, DataOptions(task="anomaly")), rest)
        cells = np.array([line.split(";")[1:] for line in lines], dtype=float)
        plain = mahalanobis_rule(cells[:PUMP_HEALTHY_ROWS, :-2], cells[PUMP_HEALTHY_ROWS:, :-2])
        answers = found["decision"].astype(str) == "1", found["prediction"] == 1, plain
        for runs, answer in zip(flags.values(), answers, strict=True):
            runs.append(answer)
        truth.append(cells[PUMP_HEALTHY_ROWS:, -2] > 0)
    faulty = np.concatenate(truth)
    for name, runs in flags.items():
        raised = np.concatenate(runs)
        f1, false = 2 * (raised & faulty).sum() / (raised.sum() + faulty.sum()), raised[~faulty].mean()
        caught = sum(bool((run & each).any()) for run, each in zip(runs, truth, strict=True))
        measured, met = (
            f"{f1:.3f}; {false:.1%}; {caught} of {len(truth)}",
            f1 >= 0.86 and false <= 0.15 and caught >= 16,
        )
        target = "≥ 0.86; ≤ 15%; ≥ 16" if name == "Pump" else "none"
        yield Result(f"{name}: F1; healthy rows in alarm; faults caught", measured, target, met)
