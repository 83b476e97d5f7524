"""How fast an exported file runs on this machine."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeelm.files import PathLike
from edgeelm.harness.checking import open_pair


@dataclass(frozen=True)
class Latency:
    """The percentiles are of `calls` warm calls with one row each, cycling through the check file's rows."""

    p50_us: float
    p90_us: float
    p99_us: float
    calls: int
    rows_per_second: float
    batch_rows: int
    load_ms: float | None  # a header is never loaded
    threads: int
    cpu: str
    runtime: str


def bench(path: PathLike, threads: int = 1) -> Latency:
    """Time NAME.onnx or NAME.h on the rows in NAME.check.npz. It takes about a second."""
    exported, reference = open_pair(Path(path), threads)
    timing = exported.time(reference)
    p50, p90, p99 = (1e6 * np.percentile(timing.row_seconds, [50, 90, 99])).tolist()
    return Latency(
        p50,
        p90,
        p99,
        len(timing.row_seconds),
        timing.rows_per_second,
        timing.batch_rows,
        None if timing.load_seconds is None else 1e3 * timing.load_seconds,
        threads,
        cpu_name(),
        exported.runtime,
    )


def cpu_name(cpuinfo: Path = Path("/proc/cpuinfo")) -> str:
    text = cpuinfo.read_text(errors="replace") if cpuinfo.exists() else ""
    # A Raspberry Pi names itself under "Model", and in 64-bit mode has no "model name".
    names = [name for key in ("Model", "model name") for name in re.findall(rf"^{key}\s*: (.+)", text, re.MULTILINE)]
    return names[0].strip() if names else platform.processor() or platform.machine()
