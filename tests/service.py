"""Simulated machines in service, and the models that watch them."""

from dataclasses import replace
from functools import cache

import numpy as np

from edgeelm.dataset import Dataset
from edgeelm.model import Inputs
from edgeelm.training.fit import fit_model
from edgeelm.training.learnable import Learnable
from edgeelm.training.options import Settings, SignalOptions
from tests.signals import hum, recording_inputs
from tests.support import float32

CASES = ["rows detector", "rows classifier", "windows detector", "windows classifier", "wide classifier"]
QUICK = Settings(n_hidden=16, activation="relu", effort="fast", always_validate=True)
WINDOW, NOISE_WINDOW = 64, 256
CENTRES = np.array([[0, 0, 0, 0], [4, 0, 0, 4], [0, 30, -30, 0]])


def readings(count, seed, state=0):
    """Four sensors, of which the first two agree."""
    z = np.random.default_rng(seed).normal(size=(count, 4)) + CENTRES[state]
    z[:, 1] = z[:, 0] + 0.3 * z[:, 1]
    return float32(z * [1, 10, 0.01, 1] + [0, 500, 0, -3])


def warming(count, seed, start=0):
    """Readings whose last sensor climbs by three deviations in 400 rows."""
    return readings(count, seed) + np.outer(np.arange(start, start + count) * 3 / 40, [0, 0, 0, 1])


def wide_readings(count, seed, state=0):
    """The same four, after 296 sensors that follow three causes and say nothing of the state."""
    rng = np.random.default_rng([seed, 1])
    idle = rng.normal(size=(count, 3))[:, np.arange(296) % 3] + 0.1 * rng.normal(size=(count, 296))
    return float32(np.hstack([idle, readings(count, seed, state)]))


def windows(count, seed, state=0):
    tone = hum(count * WINDOW, (0.05, 0.12, 0.4)[state], seed, (0.3, 0.3, 0.02)[state])
    return float32(tone.reshape(count, WINDOW))


def fitted(x, y=None, task=None, learnable=None, settings=QUICK, signals=None, **facts):
    """A detector; or with `y`, a classifier of 0 and 1."""
    inputs = facts.pop("inputs", Inputs.numbered(x.shape[1]))
    labels = ("a", "b") if y is not None and task is None else ()
    targets = np.zeros((len(x), 0)) if y is None else np.reshape(y, (len(x), -1)).astype(float)
    problem = Dataset(inputs, x, targets, ("y",) * targets.shape[1], labels, **facts)
    return fit_model(problem, settings, "anomaly" if y is None else task, signals, learnable)


def noise(count, sigma, seed, channels=1):
    """Windows of a machine whose vibration is white noise."""
    return float32(np.random.default_rng(seed).normal(0, sigma, (count, NOISE_WINDOW * channels)))


def noise_detector(x, channels=1, **options):
    inputs = Inputs(Inputs.numbered(channels).columns, "recording", NOISE_WINDOW, NOISE_WINDOW)
    return fitted(x, inputs=inputs, starts=np.arange(len(x)) * NOISE_WINDOW, clocked=True, **options)


@cache
def case(name):
    """A model, and a stream through its states: healthy, another, one never seen, and a broken sensor."""
    make, facts = readings, {}
    if name.startswith("wide"):
        make, facts = wide_readings, {"settings": replace(QUICK, n_hidden=64)}
    if name.startswith("windows"):
        make, facts = windows, {"inputs": recording_inputs(WINDOW), "starts": np.arange(600) * WINDOW}
        facts["signals"] = SignalOptions("stats,bands")
    if name.endswith("detector"):
        model = fitted(make(600, 0), **facts)
    else:
        model = fitted(np.vstack([make(300, 0), make(300, 1, 1)]), np.arange(600) // 300, **facts)
    broken = make(30, 2)
    broken = np.clip(broken, -0.6, 0.6) if make is windows else np.where(np.arange(model.n_inputs) == 2, 0.0, broken)
    blend = np.linspace(0, 1, 80)[:, None]
    parts = [make(60, 3), make(20, 4, 1), make(40, 5), make(9, 6, 2), make(30, 7), broken, 0 * make(20, 8)]
    return model, float32(np.vstack([*parts, (1 - blend) * make(80, 9) + blend * make(80, 10, 1), make(30, 11)]))


def learned(task, folder):
    """A model, the same after some lessons, those lessons, and a stream. A classifier is taught a third class."""
    from edgeelm.jobs.update import update

    lessons = readings(300, 12, 2 if task == "classify" else 1)
    if task == "classify":
        x, y = np.vstack([readings(300, 0), readings(300, 1, 1)]), np.arange(600) // 300
        model = fitted(x, y, learnable=Learnable(spare_classes=2))
    else:
        model = fitted(readings(300, 0), learnable=Learnable())
    label = ",c" * (task == "classify")
    lines = ["x1,x2,x3,x4" + ",y" * bool(label), *(",".join(map(repr, row)) + label for row in lessons.tolist())]
    (folder / "lessons.csv").write_text("\n".join(lines))
    stream = np.vstack([readings(100, 13 + i, state) for i, state in enumerate([0, 1, 2, 0])])
    return model, update(model, [folder / "lessons.csv"]), lessons, stream
