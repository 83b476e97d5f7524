"""CPU time and peak memory of reading a long simulated recording for training, beside one bare pass of pandas,
and the CPU time that the same samples take as many small files and as one.

python benchmarks/reading.py [recording] [files]
"""

import multiprocessing
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from targets import Result, run

from edgeelm.data import DataOptions, read_training

MILLIONS, MOST_TIME, MOST_GROWTH = 10, 3.0, 1.15
N_FILES, FILE_ROWS, MOST_FOR_FILES = 600, 2560, 2.0


def append_samples(path: Path, millions: range) -> None:
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(10**6, 3)).round(3)).to_csv(index=False, header=False)
    with path.open("a") as file:
        for million in millions:
            file.writelines(f"{i / 1000},{row}\n" for i, row in enumerate(rows.split(), million * 10**6))


def cost(path: Path, bare: bool) -> tuple[float, float]:
    start = time.process_time()
    if bare:
        sum(map(len, pd.read_csv(path, chunksize=100_000)))
    else:
        read_training(path, DataOptions(window=1024, task="anomaly"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.process_time() - start, peak / 1e6


def recording() -> Iterator[Result]:
    # Each job gets a new process, so that the peak is its own.
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool,
    ):
        (path := Path(folder, "log.csv")).write_text("time_s,x,y,z\n")
        pool.apply(append_samples, (path, range(MILLIONS // 2)))
        _, half = pool.apply(cost, (path, False))
        pool.apply(append_samples, (path, range(MILLIONS // 2, MILLIONS)))
        (seconds, peak), (bare, _) = (pool.apply(cost, (path, each)) for each in (False, True))
    what = f"{MILLIONS} million samples of 3 channels"
    yield Result(
        what, f"{seconds:.1f} s; pandas {bare:.1f} s", f"at most {MOST_TIME:g}× pandas", seconds <= MOST_TIME * bare
    )
    yield Result(
        "Peak memory", f"{peak:.0f} MB; {half:.0f} MB for half", f"at most {MOST_GROWTH}×", peak <= MOST_GROWTH * half
    )


def training_seconds(data: Path) -> float:
    """Return the CPU time of the command that trains a detector on `data`."""
    command = [sys.executable, "-m", "edgeelm", "train", str(data), "--task", "anomaly", "--window", str(FILE_ROWS)]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*command, "-o", str(data.with_suffix(".elm"))], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def files() -> Iterator[Result]:
    samples = np.random.default_rng(0).normal(size=(N_FILES * FILE_ROWS, 3)).round(3)
    frame = pd.DataFrame(samples, columns=["x", "y", "z"]).rename_axis("time_ms")
    with tempfile.TemporaryDirectory() as folder:
        one, many = Path(folder, "one.csv"), Path(folder, "many")
        many.mkdir()
        frame.to_csv(one)
        for i in range(N_FILES):
            frame[i * FILE_ROWS : (i + 1) * FILE_ROWS].to_csv(many / f"{i}.csv")
        measures = {"Reading": lambda data: cost(data, bare=False)[0], "All of `train` on": training_seconds}
        for what, seconds in measures.items():
            apart, together = seconds(many), seconds(one)
            yield Result(
                f"{what} {N_FILES} small CSV files",
                f"{apart:.1f} s; {together:.1f} s as one file",
                f"at most {MOST_FOR_FILES:g}×",
                apart <= MOST_FOR_FILES * together,
            )


if __name__ == "__main__":
    sys.exit(run(recording, files))
