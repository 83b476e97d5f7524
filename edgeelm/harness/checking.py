"""Checking an exported file against the check file beside it, and timing it on this machine."""

import platform
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.identity import counts_id, integer_id
from edgeelm.export.weights_file import WEIGHTS_SUFFIX
from edgeelm.files import PathLike
from edgeelm.harness.parity import Parity, compare
from edgeelm.harness.reference import Reference, check_file_of, read_check_file
from edgeelm.harness.runners import Exported, HeaderFile, OnnxFile
from edgeelm.outputs import kind_of

# ---- Checking an exported file against the check file beside it.


FORMATS: dict[str, type[Exported]] = {".onnx": OnnxFile, ".h": HeaderFile}


def check(path: PathLike, weights: PathLike | None = None) -> Parity:
    """Run an exported file on the rows of its check file, and compare its answers with the model's.

    Parameters
    ----------
    path : path
        NAME.onnx or NAME.h, with NAME.check.npz beside it. A library's NAME.c must be there too.
    weights : path, optional
        The file that a loadable header is to open, with its own check file beside it. By default it is NAME.weights.

    Returns
    -------
    Parity
        It has `passed`, `max_error` and `tolerance`.

    Examples
    --------
    >>> check("pump.onnx").passed
    True
    """
    exported, reference = open_pair(Path(path), weights=None if weights is None else Path(weights))
    return compare(reference, exported.answer(reference))


def open_pair(path: Path, threads: int = 1, weights: Path | None = None) -> tuple[Exported, Reference]:
    """Return the export, with any files that it needs, and the answers that it must give."""
    if kind_of(path) == "weights file":
        raise UsageError(f"Weights are checked with the firmware's own header: edgeelm check NAME.h --weights {path}")
    if path.suffix == ".c" and kind_of(path) == "C export":
        path = path.with_suffix(".h")
    if path.suffix.lower() not in FORMATS:
        raise UsageError(f"{path}: expected a file that edgeelm export wrote, ending in {' or '.join(FORMATS)}.")
    exported = FORMATS[path.suffix.lower()](path, _content(path), threads)
    if isinstance(exported, HeaderFile) and exported.is_library:
        exported.add_code(_content(path.with_suffix(".c")))
    if isinstance(exported, HeaderFile) and exported.is_loadable:
        # The answers are those of the weights, so from here on it is their check file that counts.
        path = weights or path.with_suffix(WEIGHTS_SUFFIX)
        exported.add_weights(path, _content(path))
    elif weights:
        raise UsageError(f"{path} holds its own weights. Leave out --weights, or export it with --loadable.")
    reference = read_check_file(check_file_of(path))
    float_id = reference.model_id
    if exported.model_id not in (None, float_id, integer_id(float_id), counts_id(float_id)):
        raise EdgeElmError(
            f"{path} and {check_file_of(path)} come from different models. Export again, and copy both files."
        )
    return exported, reference


def _content(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise EdgeElmError(f"{path}: cannot read it: {error.strerror}. Make it with: edgeelm export") from error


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
