"""Time and peak memory of `train`, `evaluate` and `predict` on a simulated log, and on one ten times as long.

    python benchmarks/streaming.py [ROWS]

The longer log has ROWS rows (5 million, about 600 MB, by default). Both are deleted afterwards.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from public_data import table_head, table_row

MOST_TIME, MOST_MEMORY, MOST_MEGABYTES = 11.0, 1.5, 600
SENSORS, BATCH = 12, 25_000
FAULTS = ("healthy", "cavitation", "imbalance", "worn bearing")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def write_log(path: Path, n_rows: int) -> None:
    """A time stamp, a pump, the sensors and a fault. It is sorted by time and by class, as logs are."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(len(FAULTS), SENSORS))
    line = "%s,P%d," + "%.4f," * SENSORS + "%s\n"
    with path.open("w") as file:
        file.write(",".join(["time", "pump", *(f"sensor{i + 1}" for i in range(SENSORS)), "fault"]) + "\n")
        for start in range(0, n_rows, BATCH):
            rows = np.arange(start, min(start + BATCH, n_rows))
            faults = rows * len(FAULTS) // n_rows
            # Each class lies on both sides of the origin, so that no linear model separates them.
            readings = centres[faults] * rng.choice([-1, 1], (len(rows), 1)) + rng.normal(size=(len(rows), SENSORS))
            times = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + rows)
            columns = [times, rows % 5, *readings.T, np.array(FAULTS)[faults]]
            file.writelines(line % row for row in zip(*(column.tolist() for column in columns), strict=True))


def cost(*arguments: object) -> Cost:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "edgeelm", *map(str, arguments)], stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            output.seek(0)
            sys.exit(output.read())
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6)


def costs(n_rows: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        log, model = Path(folder, "log.csv"), Path(folder, "model.elm")
        write_log(log, n_rows)
        return {
            "train": cost("train", log, "-o", model),
            "evaluate": cost("evaluate", model, log),
            "predict": cost("predict", model, log, "-o", Path(folder, "answers.csv")),
        }


def main(n_rows: int = 5_000_000) -> bool:
    short, long, met = costs(n_rows // 10), costs(n_rows), []
    print(f"From {n_rows // 10:,} to {n_rows:,} rows\n")
    memory = f"Peak MB (target: at most {MOST_MEMORY}×, under {MOST_MEGABYTES})"
    table_head("Command", "Seconds", f"CPU seconds (target: at most {MOST_TIME:g}×)", memory, "Met")
    for command, before in short.items():
        after = long[command]
        _, slower, larger = growth = Cost(*np.divide(after, before))
        met.append(slower <= MOST_TIME and larger <= MOST_MEMORY and after.megabytes < MOST_MEGABYTES)
        cells = (f"{a:.1f} → {b:.1f} ({ratio:.2f}×)" for a, b, ratio in zip(before, after, growth, strict=True))
        table_row(f"`{command}`", *cells, "yes" if met[-1] else "NO")
    return all(met)


if __name__ == "__main__":
    sys.exit(not main(*map(int, sys.argv[1:])))
