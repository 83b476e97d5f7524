"""Simulated sensors, the models that are trained on them, and ways to run those."""

import csv
import io
import json
import os
import queue
import subprocess
import threading
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import pytest

import edgeelm
from edgeelm.data import csv_text
from edgeelm.export import to_onnx
from edgeelm.jobs.predict import predictions
from edgeelm.live.service import Service
from edgeelm.live.sources import Arrival
from tests.light import COMMAND

TASKS = ["classifier", "detector", "regressor", "forecaster"]
RATE, WINDOW, HOP = 200, 32, 24
PATIENCE = 60  # seconds, on a busy machine
FOLDER = TemporaryDirectory(prefix="edgeelm-live-")


def shaking(n, hz=10, size=300, seed=0):
    rng, phase = np.random.default_rng(seed), 2 * np.pi * hz * np.arange(n) / RATE
    return np.round(np.column_stack([size * np.sin(phase), 512 + 0 * phase]) + rng.normal(0, 30, (n, 2)))


def printed(samples, form="micros:{t} x:{x:.0f} y:{y:.0f}\r\n", rate=RATE):
    return "".join(form.format(t=round(1e6 * i / rate), x=x, y=y) for i, (x, y) in enumerate(samples))


def bare(samples):
    return printed(samples, "{x:.0f},{y:.0f}\n")


def pumps(n, seed):
    rng = np.random.default_rng(seed)
    rows = zip(rng.normal(50, 5, n), rng.choice(["auto", "hand"], n), rng.normal(2, 0.5, n), strict=True)
    lines = [f"{a:.2f},{mode},{b:.3f},{a * b + 9 * (mode == 'auto'):.2f}\n" for a, mode, b in rows]
    return "temp,mode,flow,power\n" + "".join(lines)


def levels(n, seed):
    values = np.sin(np.arange(n) / 3) + np.random.default_rng(seed).normal(0, 0.05, n)
    times = np.datetime64("2025-03-01T00:00:00") + np.arange(n) * np.timedelta64(1, "h")
    return "time,level\n" + "".join(f"{str(t).replace('T', ' ')},{v:.4f}\n" for t, v in zip(times, values, strict=True))


def in_service():
    """A machine that runs well, then faster, then far too loud, and whose sensor then sticks at its rail."""
    return np.vstack([shaking(300, seed=7), shaking(300, 45), shaking(200, size=2000), np.full((100, 2), 4095)])


@cache
def trained(task):
    """The model's two files, and a file of later lines."""
    folder, fast = Path(FOLDER.name, task), edgeelm.Settings(8, "relu", effort="fast", always_validate=True)
    windows, signals = {"window": WINDOW, "hop": HOP}, edgeelm.SignalOptions(features="stats")
    if task == "classifier":
        files = {
            f"{label}/run{i}.txt": printed(shaking(900, hz, size, i))
            for label, hz, size in [("slow", 10, 300), ("fast", 45, 150)]
            for i in (1, 2)
        }
        options, later = windows, printed(in_service())
    elif task == "detector":
        files, options, later = (
            {"run1.txt": printed(shaking(4000))},
            {**windows, "task": "anomaly"},
            printed(in_service()),
        )
    elif task == "regressor":
        files, options, later, signals = {"pumps.csv": pumps(200, 0)}, {}, pumps(40, 1), None
    else:
        files, options, later, signals = {"level.csv": levels(200, 0)}, {"lags": 12, "horizon": 2}, levels(40, 1), None
    for name, text in {**{f"data/{name}": text for name, text in files.items()}, "later.txt": later}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    data = folder / "data" if len(files) > 1 else folder / "data" / next(iter(files))
    model = edgeelm.train(data, edgeelm.DataOptions(**options), fast, signals=signals)
    model.save(folder / "model.elm")
    to_onnx(model, path=folder / "model.onnx")
    return SimpleNamespace(
        elm=folder / "model.elm", onnx=folder / "model.onnx", later=folder / "later.txt", model=model
    )


def predicted(model, path, **options):
    """The rows that `predict --steady` writes."""
    options |= {"steady": model.task in ("classify", "anomaly"), "hop": 1 if model.task == "forecast" else None}
    blocks = predictions(model, [path], **options)
    return list(csv.DictReader(io.StringIO("".join(csv_text(each, not i) for i, each in enumerate(blocks)))))


def assert_same(lines, rows, is_onnx=False):
    """Demand that the decisions among the lines have every column of these rows, with its value."""
    decisions = [line for line in lines if "event" not in line]
    assert len(decisions) == len(rows) > 0
    for decision, row in zip(decisions, rows, strict=True):
        for key, text in row.items():
            value = decision[key]
            if key == "file":
                continue
            if isinstance(value, float):
                # The severity goes in steps of 1/256, and float32 may round a feature to the next one.
                tolerance = {"rel": 2e-3, "abs": 0.02 if key == "severity" else 2e-3} if is_onnx else {"rel": 1e-9}
                assert value == pytest.approx(float(text), **tolerance), (key, row)
            else:
                assert ("" if value is None else str(value)) == text, (key, row)


def served(model, arrivals, is_port=False, service=None, **options):
    """The lines of a service whose source gives these chunks or arrivals, and then ends."""
    arrivals = [each if isinstance(each, Arrival) else Arrival("bytes", each, time.monotonic()) for each in arrivals]
    coming = iter([*arrivals, Arrival("end")])
    source = SimpleNamespace(name="-", is_port=is_port, is_file=False, take=lambda _: next(coming))
    service = service or Service(edgeelm.Stream(model, **options))
    return [line for lines in service.lines(source) for line in lines]


def events(lines):
    return [line["event"] for line in lines if "event" in line]


class Port:
    """A pseudo-terminal under a name that stays the same, as one in /dev/serial/by-id does."""

    def __init__(self, path):
        self.path = path
        self.plug()

    def plug(self):
        import tty  # Windows has none

        self.near, self.far = os.openpty()
        tty.setraw(self.far)
        self.path.symlink_to(os.ttyname(self.far))

    def unplug(self):
        self.path.unlink()
        os.close(self.near)
        os.close(self.far)

    def write(self, text, size=777):
        for start in range(0, len(text), size):
            os.write(self.near, text[start : start + size].encode())


@contextmanager
def running(*args, **options):
    """`edgeelm run` on the light install. `until(test)` returns its lines up to the first that passes the test."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([*COMMAND, "run", *map(str, args)], **pipes) as process:
        coming = queue.Queue()

        def read():
            for line in process.stdout:
                coming.put(json.loads(line))
            coming.put(None)

        def until(test):
            lines = []
            while not lines or not test(lines[-1]):
                lines.append(coming.get(timeout=PATIENCE))
                assert lines[-1] is not None, process.stderr.read()
            return lines

        process.until = until
        reader = threading.Thread(target=read, daemon=True)
        if process.stdout:
            reader.start()
        try:
            yield process
        finally:
            process.kill()
            if process.stdout:
                reader.join()


def wait_for(test):
    deadline = time.monotonic() + PATIENCE
    while not test():
        assert time.monotonic() < deadline
        time.sleep(0.02)
