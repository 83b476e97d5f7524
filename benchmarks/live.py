"""The speed, the start and the memory of `edgeelm run`, on three simulated channels at 12 kHz as lines of text.

python benchmarks/live.py [start] [speed] [memory]

Times are CPU times of the whole process, with all its threads. It needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil
from targets import Result, run

import edgeelm

RATE, WINDOW, HOP = 12_000, 1024, 512
LEAST_SPEED, MOST_START, MOST_MB, MOST_GROWTH_MB = 10, 1.0, 120, 2
BLOCK = 100_000  # samples that are printed at a time
FORMS = {"1,2,3": "{x},{y},{z}\n", "micros:0 x:1 y:2 z:3": "micros:{t} x:{x} y:{y} z:{z}\n"}
FOLDER = tempfile.TemporaryDirectory()


class Cost(NamedTuple):
    seconds: float
    early_mb: float  # after a fifth of the samples
    late_mb: float
    peak_mb: float


def lines(form: str, first: int, count: int, hum: float = 300) -> bytes:
    numbers = first + np.arange(count)
    phases = 2 * np.pi * 49 * numbers[:, None] / RATE + np.arange(3)
    samples = (hum * np.sin(phases) + np.random.default_rng(first).normal(0, 100, (count, 3))).astype(int).tolist()
    rows = zip((numbers * 10**6 // RATE % 2**32).tolist(), samples, strict=True)
    return "".join([FORMS[form].format(t=t, x=x, y=y, z=z) for t, (x, y, z) in rows]).encode()


@cache
def model_file(task: str, suffix: str) -> Path:
    """Return a detector or a classifier, with the features that training picks by itself."""
    folder = Path(FOLDER.name, task)
    if not folder.exists():
        for label, hum in {"normal": 300, "unbalanced": 600}.items():
            (folder / "data" / label).mkdir(parents=True)
            (folder / "data" / label / "run.csv").write_bytes(b"x,y,z\n" + lines("1,2,3", hum, BLOCK, hum))
        options = edgeelm.DataOptions(task=task, window=WINDOW, hop=HOP, sample_rate=RATE)
        model = edgeelm.train(folder / "data", options, edgeelm.Settings(effort="fast"))
        model.save(folder / "model.elm")
        edgeelm.export_model(model, folder, "model", onnx=True)
    return folder / f"model{suffix}"


def cost(model: Path, form: str, n_samples: int) -> Cost:
    """Pipe samples through the service, which saves its state as it would on site."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "edgeelm", "run", model, "-", "--json", "--state", Path(folder, "state")]
        # An installed package is compiled, so this one must be too.
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        with Path(folder, "output").open("w+b") as output:
            process = subprocess.Popen([*command, "--any-rate"], stdin=subprocess.PIPE, stdout=output, env=environment)
            sizes, repeated = [], lines(form, 0, min(BLOCK, n_samples))
            for first in range(0, n_samples, BLOCK):
                process.stdin.write(lines(form, first, BLOCK) if first and "{t}" in FORMS[form] else repeated)
                sizes.append(psutil.Process(process.pid).memory_info().rss / 1e6)
            process.stdin.close()
            _, status, usage = os.wait4(process.pid, 0)
            output.seek(0)
            assert status == 0 and sum(1 for _ in output) == (n_samples - WINDOW) // HOP + 1
    # The system's own peak would include this process, from which the service was forked.
    return Cost(usage.ru_utime + usage.ru_stime, max(sizes[: len(sizes) // 5 + 1]), sizes[-1], max(sizes))


def start() -> Iterator[Result]:
    for suffix in (".elm", ".onnx"):
        seconds = min(cost(model_file("anomaly", suffix), "1,2,3", WINDOW).seconds for _ in range(3))
        yield Result(f"Start, one decision and exit, {suffix}", f"{seconds:.2f} s", "under 1 s", seconds < MOST_START)


def speed() -> Iterator[Result]:
    n_samples = 10 * BLOCK
    for task, name in (("anomaly", "Detector"), ("classify", "Classifier")):
        for form in FORMS:
            times = [
                n_samples / RATE / cost(model_file(task, suffix), form, n_samples).seconds
                for suffix in (".elm", ".onnx")
            ]
            measured = f"{times[0]:.0f}× as .elm, {times[1]:.0f}× as .onnx"
            yield Result(f"{name}, lines of {form}", measured, f"{LEAST_SPEED}× real time", min(times) >= LEAST_SPEED)


def memory() -> Iterator[Result]:
    for suffix in (".elm", ".onnx"):
        _, early, late, peak = cost(model_file("anomaly", suffix), "1,2,3", 100 * BLOCK)
        measured = f"{early:.0f} MB after two million, {late:.0f} MB after ten, at most {peak:.0f} MB"
        met = peak < MOST_MB and late < early + MOST_GROWTH_MB
        yield Result(f"Memory over ten million samples, {suffix}", measured, f"under {MOST_MB} MB, no growth", met)


if __name__ == "__main__":
    sys.exit(run(start, speed, memory))
