"""Checking an exported file against the check file beside it, and timing it on this machine."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.identity import counts_id, integer_id
from edgeelm.files import PathLike
from edgeelm.harness.parity import Parity, compare
from edgeelm.harness.reference import Reference, check_file_of, read_check_file
from edgeelm.harness.runners import Exported, HeaderFile, OnnxFile

# ---- Checking an exported file against the check file beside it.


FORMATS: dict[str, type[Exported]] = {".onnx": OnnxFile, ".h": HeaderFile}


def check(path: PathLike) -> Parity:
    """Run an exported file on the rows of its check file, and compare its answers with the model's.

    Parameters
    ----------
    path : path
        NAME.onnx or NAME.h, with NAME.check.npz beside it.

    Returns
    -------
    Parity
        It has `passed`, `max_error` and `tolerance`.

    Examples
    --------
    >>> check("pump.onnx").passed
    True
    """
    exported, reference = open_pair(Path(path))
    return compare(reference, exported.answer(reference))


def open_pair(path: Path, threads: int = 1) -> tuple[Exported, Reference]:
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"{path}: expected a file that edgeelm export wrote, ending in {' or '.join(FORMATS)}.")
    try:
        content = path.read_bytes()
    except OSError as error:
        raise EdgeElmError(f"{path}: cannot read it: {error.strerror}. Make it with: edgeelm export") from error
    exported = FORMATS[path.suffix.lower()](path, content, threads)
    reference = read_check_file(check_file_of(path))
    float_id = reference.model_id
    if exported.model_id not in (None, float_id, integer_id(float_id), counts_id(float_id)):
        raise EdgeElmError(
            f"{path} and {check_file_of(path)} come from different models. Export again, and copy both files."
        )
    return exported, reference


# ---- How fast an exported file runs on this machine.


@dataclass(frozen=True)
class Latency:
    """The measured speed of an export.

    The percentiles are of `calls` warm calls with one row each, cycling through the check file's rows.
    """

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
    """Time an exported file on this machine, on the rows of its check file. That takes about a second.

    Parameters
    ----------
    path : path
        NAME.onnx or NAME.h, with NAME.check.npz beside it.
    threads : int
        The threads that onnxruntime may use.

    Returns
    -------
    Latency
        It has `p50_us`, `p90_us` and `p99_us` for one row, and `rows_per_second` for a batch.

    Examples
    --------
    >>> microseconds = bench("pump.onnx").p50_us
    """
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
