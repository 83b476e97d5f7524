"""One whole NAME_predict_i16 on emulated boards, and what counts and integers cost in accuracy.

    python benchmarks/int16_path.py [fixed] [searched] [uno] [quiet] [commissioning] [putting]

Exits with 1 if a target is missed.
"""

import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from public_data import TABLES
from targets import Result, run

from edgeelm import DataOptions, Model, Settings, SignalOptions, Steady, blank, train, update
from edgeelm.data import read_blocks
from edgeelm.export import to_c_header
from edgeelm.features import WindowFeatures
from edgeelm.firmware import build_firmware, run_program
from edgeelm.firmware.budget import chip_budget
from edgeelm.model import Examples
from edgeelm.model.inputs import CountScale
from edgeelm.quantize import in_precision, quantize

sys.path.append(str(Path(__file__).parents[1]))
from tests.firmware.test_interrupts import MOST_FOR_A_PUT, PUTTING, WINDOW
from tests.signals import counting_model

BEARING, ACTIVITY = TABLES.parent / "bearing", TABLES.parent / "signals" / "activity"
WINDOWS = {BEARING: DataOptions(window=1024), ACTIVITY: DataOptions(window=128, hop=64, sample_rate=50)}
FIXED_TARGETS = {"cortex-m0": 280_000, "cortex-m4f": 90_000, "rv32imc": 185_000}
MOST_LOSS = 0.005
KB = 1024
RING = 420  # bytes of the activity queue beside its window, which a budget counts and the target for RAM does not


def trained(data: Path, features: str | None = None, **budget: int | str) -> Model:
    settings = Settings(budget=chip_budget(precision="int", **budget) if budget else None)
    return train(data / "train", WINDOWS[data], settings, signals=SignalOptions(features))


def test_rows(data: Path, model: Model) -> Examples:
    blocks = list(read_blocks(data / "test", model, targets=True))
    return Examples(np.vstack([rows.x for rows in blocks]), np.vstack([rows.y for rows in blocks]))


def accuracy(what: str, model: Model, test: Examples, least: float = 0.0) -> Iterator[Result]:
    """Of the NumPy reference, which `firmware` holds the compiled header to bit for bit."""
    outputs = quantize(model).outputs(test.x), model.outputs(test.x)
    integer, exact = (np.mean(each.argmax(axis=1) == test.y[:, 0]) for each in outputs)
    target = f"≥ {least:.1%}, and " * bool(least) + f"within {100 * MOST_LOSS:g} points"
    met = integer >= max(least, exact - MOST_LOSS)
    yield Result(f"{what}: accuracy from counts, from floats", f"{integer:.2%}, {exact:.2%}", target, met)


def cost(model: Model, board: str, **limits: int) -> Iterator[Result]:
    """`limits` are for `count`, `flash` and `ram`, which includes the window."""
    firmware = build_firmware(model, board, "int", brief=True)
    call = firmware.calls["predict_i16"]
    spent = {"count": call.max_count, "flash": call.flash, "ram": call.ram + 2 * model.n_inputs}
    target = "; ".join(f"≤ {limits[name]:,}" if name in limits else "any" for name in spent)
    met = firmware.parity.passed and all(spent[name] <= limit for name, limit in limits.items())
    figures = "; ".join(f"{value:,}" for value in spent.values())
    yield Result(f"… {board}: {firmware.unit}; flash; RAM with the window", figures, target, met)


def fixed() -> Iterator[Result]:
    model = trained(BEARING, "stats,bands")
    yield from accuracy("Bearings, `stats,bands`", model, test_rows(BEARING, model))
    for board, most in FIXED_TARGETS.items():
        yield from cost(model, board, count=most)


def searched() -> Iterator[Result]:
    for title, data, least, count, flash, ram in (
        ("Bearings", BEARING, 0.995, 120_000, 8 * KB, None),
        ("Activity", ACTIVITY, 0.955, 150_000, 12 * KB, 3 * KB),
    ):
        model = trained(data, board="cortex-m0", instructions=count, flash=flash, ram=ram and ram + RING)
        yield from accuracy(f"{title}, searched", model, test_rows(data, model), least)
        yield from cost(model, "cortex-m0", count=count, flash=flash, **({"ram": ram} if ram else {}))


def uno() -> Iterator[Result]:
    model = trained(ACTIVITY, board="atmega328p")
    yield from accuracy("Activity, searched for an Uno", model, test_rows(ACTIVITY, model))
    yield from cost(model, "atmega328p", flash=32 * KB, ram=2 * KB)


def quiet() -> Iterator[Result]:
    """The same bearings from a coarse sensor: a typical window has an RMS of 30 counts, about a level of 30,000."""
    model = trained(BEARING, "stats,bands")
    stage = model.front[0]
    assert isinstance(stage, WindowFeatures)
    coarse = CountScale(30 / stage.unit, -1000 * stage.unit)
    test = test_rows(BEARING, model)
    rounded = Examples(coarse.values(coarse.apply(test.x)), test.y)
    model = replace(model, inputs=replace(model.inputs, counts=coarse))
    yield from accuracy("Bearings at 30,000 ± 30 counts", model, rounded)


def commissioning() -> Iterator[Result]:
    """A blank detector learns the healthy bearing, in floats and from the counts of sensors of several gains."""

    def windows(path: Path) -> np.ndarray:
        samples = np.load(path).ravel().astype(np.float64)
        return samples[: len(samples) // 512 * 512].reshape(-1, 512)

    (taught,), (healthy,) = (list(BEARING.glob(f"{part}/Normal/*.npy")) for part in ("train", "test"))
    faulty = [path for path in sorted(BEARING.glob("test/*/*.npy")) if path != healthy]
    x, in_floats = windows(taught), None
    for rms in (None, 3, 30, 300, 3000):
        precision, gain = ("int", [rms / x.std()]) if rms else ("float32", None)
        made = blank(1, window=512, hop=128, precision=precision, counts_per_unit=gain)
        model = in_precision(update(made, taught), precision)
        flagged, alarms = [model.predict(windows(healthy)).mean()], [np.mean(Steady(model).step(windows(healthy)) != 0)]
        flagged.append(np.mean([model.predict(windows(path)).mean() for path in faulty]))
        alarms.append(np.mean([np.mean(Steady(model).step(windows(path)) == 1) for path in faulty]))
        figures = np.array([*flagged, *alarms])
        in_floats = figures if in_floats is None else in_floats
        what = f"Blank, at an RMS of {rms:,} counts" if rms else "Blank, in floats"
        yield Result(
            f"{what}: healthy and faulty windows flagged; in alarm",
            "{:.1%}, {:.1%}; {:.1%}, {:.1%}".format(*figures),
            "within 1 point of floats" if rms else "none",
            np.abs(figures - in_floats).max() <= 0.01,
        )
    for precision in ("float32", "int"):
        rows = np.rint(x[:64] * 300 / x.std())
        examples = Examples(rows, rows[:, :0], np.ones(len(rows), dtype=np.int64))  # which firmware runs as they are
        trial = build_firmware(replace(blank(1, window=512), examples=examples), "cortex-m0", precision).learning
        assert trial and trial.max_judging and trial.max_count
        yield Result(
            f"Blank on cortex-m0, {precision}: instructions to judge; to learn",
            f"{trial.max_judging:,}; {trial.max_count:,}",
            "≤ 350,000; ≤ 750,000" if precision == "int" else "none",
            trial.passed and trial.max_judging <= 350_000 and trial.max_count <= 750_000,
        )


def putting() -> Iterator[Result]:
    """The worst of 150 calls that each put one sample, while the ring wraps, fills and overruns."""
    flags = "-DPUT=m_put_i16 -DTAKE=m_take_i16 -DTYPE=int16_t"
    for channels in (1, 3, 6, 16):
        files = {"m.h": to_c_header(counting_model(WINDOW, channels, "stats"), "m", "int"), "main.c": PUTTING}
        most = max(run_program("cortex-m0", files, flags).cost("put").counts)
        what = f"One put on cortex-m0, channels = {channels}: instructions"
        yield Result(what, f"{most}", f"≤ {MOST_FOR_A_PUT}", most <= MOST_FOR_A_PUT)


if __name__ == "__main__":
    sys.exit(run(fixed, searched, uno, quiet, commissioning, putting))
