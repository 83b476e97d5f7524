"""Checking an exported file against the check file beside it, and timing it on this machine.

A C header runs through a compiler, which CC and CFLAGS choose, and an ONNX file through onnxruntime.
"""

import json
import os
import platform
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.identity import counts_id, integer_id
from edgeelm.export.weights_file import WEIGHTS_SUFFIX, ids_of
from edgeelm.files import PathLike, shipped, write_files
from edgeelm.harness.c_protocol import HeaderText, Reports, read_answers
from edgeelm.harness.parity import Answers, Parity, compare
from edgeelm.harness.reference import Reference, check_file_of, read_check_file
from edgeelm.harness.tools import builds, host_compiler, run_tool, split_words
from edgeelm.model import Classify, Detect, Floats
from edgeelm.outputs import kind_of

WARM_UP_SECONDS, ROW_SECONDS, BATCH_SECONDS = 0.1, 0.5, 0.3
MAX_TIMED_CALLS = 200_000
CHECK_FLAGS = "-O2"
# The first that the compiler takes is used. Apple's refuses -march=native on arm64.
BENCH_FLAGS = ("-O3 -march=native", "-O3 -mcpu=native", "-O3")
INPUTS = ("x", "q", "counts")
WIDTHS = {"x": "N_INPUTS", "outputs": "N_OUTPUTS", "q": "N_FEATURES", "int_y": "N_INT_OUTPUTS"}
FOREIGN = "{}: edgeelm did not export this file ({}). Make one with: edgeelm export"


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

    @classmethod
    def of(
        cls,
        rows: Floats,
        batch_rows: int,
        batches: Floats,
        runtime: str,
        load_ms: float | None = None,
        threads: int = 1,
    ) -> "Latency":
        """Sum up the seconds of each call with one row, and of each call with a batch."""
        p50, p90, p99 = (1e6 * np.percentile(rows, [50, 90, 99])).tolist()
        rate = batch_rows / float(np.median(batches))
        return cls(p50, p90, p99, len(rows), rate, batch_rows, load_ms, threads, cpu_name(), runtime)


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
    exported, reference = _open_pair(Path(path), weights=None if weights is None else Path(weights))
    return compare(reference, exported.answer(reference))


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
    exported, reference = _open_pair(Path(path), threads)
    return exported.time(reference)


def cpu_name(cpuinfo: Path = Path("/proc/cpuinfo")) -> str:
    text = cpuinfo.read_text(errors="replace") if cpuinfo.exists() else ""
    # A Raspberry Pi names itself under "Model", and in 64-bit mode has no "model name".
    names = [name for key in ("Model", "model name") for name in re.findall(rf"^{key}\s*: (.+)", text, re.MULTILINE)]
    return names[0].strip() if names else platform.processor() or platform.machine()


class HeaderFile(HeaderText):
    """An exported header, compiled and run here. `path` names it in messages; `content` need not be on disk yet."""

    def __init__(self, path: Path, content: bytes) -> None:
        try:
            super().__init__(content.decode("utf-8-sig", errors="replace"))
        except ValueError as error:
            raise EdgeElmError(FOREIGN.format(path, error)) from error
        self.path, self.model_id = path, self.macro("MODEL_ID")

    def add_weights(self, path: Path, content: bytes) -> None:
        """Take the weights that a loadable header is to open, or raise if it would refuse them."""
        ids = ids_of(content, path)
        if ids.shape_id != self.macro("SHAPE_ID"):
            raise EdgeElmError(
                f"{self.path} would refuse {path}: it has the shape {self.macro('SHAPE_ID')}, and the weights have "
                f"{ids.shape_id}. Train them with --fits and the firmware's model, and export in the same --precision."
            )
        self.weights, self.model_id = content[: int(self.macro("WEIGHTS_BYTES") or 0)], ids.model_id

    def answer(self, reference: Reference) -> Answers:
        if self.is_integer and reference.q is None:
            raise EdgeElmError(
                f"{self.path} is an integer header, but {check_file_of(self.path)} has no integer answers. "
                "Export again with --precision int, and copy both files."
            )
        wanted = reference.learner_outputs if self.learns_from_counts else reference.i16_answers
        if self.offers("predict_i16") and wanted is None:
            raise EdgeElmError(
                f"{self.path} has predict_i16, but {check_file_of(self.path)} has no answers for it. "
                "Export again, and copy both files."
            )
        reports, _ = self._run("check.c", CHECK_FLAGS, reference)
        return read_answers(reports, reference, self.learns_from_counts)

    def time(self, reference: Reference) -> Latency:
        compiler = host_compiler()
        flags = next((each for each in BENCH_FLAGS if builds((*compiler, *each.split()))), "")
        limits = (WARM_UP_SECONDS, ROW_SECONDS, BATCH_SECONDS, MAX_TIMED_CALLS)
        reports, runtime = self._run("bench.c", flags, reference, *limits)
        rows, clock, batches = (reports.array(key, np.float32)[0] for key in ("row", "clock", "batch"))
        # A call can be as short as reading the clock, so take that cost off.
        row_seconds = np.maximum(rows.astype(np.float64) - np.median(clock), 0)
        row_seconds /= reports.array("calls_a_reading", np.int32)[0, 0]
        return Latency.of(row_seconds, len(reference.x), batches, runtime, load_ms=None, threads=1)

    def _check_widths(self, reference: Reference) -> None:
        for name, rows in reference.arrays().items():
            width = self.macro(WIDTHS[name]) if name in WIDTHS else None
            if width and width != str(rows.shape[1] - self.n_context * (name == "x")):
                raise EdgeElmError(
                    f"{self.path} has {WIDTHS[name]} {width}, but the rows in {check_file_of(self.path)} have "
                    f"{rows.shape[1]} values. Export again, and copy both files."
                )

    def _run(self, program: str, default_flags: str, reference: Reference, *arguments: float) -> tuple[Reports, str]:
        """Return what a program of firmware_stubs/host prints for the reference's rows, and how it was compiled."""
        compiler = host_compiler()
        self._check_widths(reference)
        flags = os.environ.get("CFLAGS") or default_flags
        runtime = f"{' '.join([Path(compiler[0]).name, *compiler[1:]])} {flags}"
        stubs, files = shipped("firmware_stubs"), self.files()
        sources = [stubs / "host" / program, stubs / "host" / "host.c", stubs / "common" / "report.c"]
        sources += [Path(name) for name in files if name.endswith(".c")]
        data = {f"{name}.bin": rows.tobytes() for name, rows in reference.arrays().items() if name in INPUTS}
        with tempfile.TemporaryDirectory(prefix="edgeelm-") as scratch:
            folder = Path(scratch)
            write_files({folder / name: content for name, content in (files | data).items()})
            build = [*compiler, *split_words(flags), "-I.", f"-I{stubs / 'common'}", *sources, "-o", "run.exe", "-lm"]
            run_tool(build, folder, f"{self.path} does not compile with {runtime}")
            command = [folder / "run.exe", len(reference.x), *arguments]
            return Reports(run_tool(command, folder, f"{self.path}: the compiled header failed")), runtime


class OnnxFile:
    """An exported graph, run by onnxruntime. `path` names it in messages; `content` need not be on disk yet."""

    def __init__(self, path: Path, content: bytes, threads: int = 1) -> None:
        import onnxruntime

        self.path, self._threads = path, threads
        self._runtime = f"onnxruntime {onnxruntime.__version__}, called from Python"
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4  # errors arrive as exceptions
        with self._runtime_errors():
            start = time.perf_counter()
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            self._load_ms = 1e3 * (time.perf_counter() - start)
            about = self._session.get_modelmeta().custom_metadata_map
            self.model_id = json.loads(about.get("model_id", "null"))
            self._fill = np.array(json.loads(about.get("fill", "null")), np.float32)  # None becomes NaN
        self._outputs = [output.name for output in self._session.get_outputs()]
        self._plain = self._outputs == ["scores"]
        if self.model_id is None:
            raise EdgeElmError(FOREIGN.format(path, "it names no model"))

    def answer(self, reference: Reference) -> Answers:
        with self._runtime_errors():
            if not self._plain:
                rows = np.vstack([reference.x, np.full_like(reference.x[:1], np.inf)])
                outputs = self._session.run(None, self._feed(rows))
                return answers_of_session(dict(zip(self._outputs, outputs, strict=True)), reference)
            scores = np.vstack([self._session.run(None, feed)[0] for feed in self._single_rows(reference)])
        # A plain graph leaves the decision to its caller, and does not offer to refuse a row.
        decisions = np.zeros(len(scores), int)
        if reference.task == Classify.task:
            decisions = scores.argmax(axis=1)
        elif reference.task == Detect.task:
            decisions = (scores[:, 0] > reference.threshold).astype(int)
        return Answers(decisions, refuses_bad_row=None, outputs=scores)

    def time(self, reference: Reference) -> Latency:
        rows = self._single_rows(reference)
        batch = np.resize(reference.x, (max(len(rows), min(1000, 2**18 // reference.x.shape[1])), reference.x.shape[1]))
        feed = rows[0] if self._plain else self._feed(batch)
        with self._runtime_errors():
            self._durations(rows, WARM_UP_SECONDS)
            row_seconds, batch_seconds = self._durations(rows, ROW_SECONDS), self._durations([feed], BATCH_SECONDS)
        return Latency.of(row_seconds, len(feed["input"]), batch_seconds, self._runtime, self._load_ms, self._threads)

    def _feed(self, rows: NDArray[Any]) -> dict[str, Any]:
        """Return the rows as the graph takes them: with their context, if they have any, as a second input."""
        inputs = self._session.get_inputs()
        if len(inputs) == 1:
            return {"input": rows}
        window, context = map(np.ascontiguousarray, np.hsplit(rows, [inputs[0].shape[1]]))
        return {"input": window, "context": context}

    def _single_rows(self, reference: Reference) -> list[dict[str, Any]]:
        """Return the rows one by one, with the gaps filled, where the graph leaves that to its caller."""
        return [self._feed(row[None]) for row in np.where(np.isnan(reference.x), self._fill, reference.x)]

    def _durations(self, feeds: list[dict[str, Any]], seconds: float) -> Floats:
        run, names, clock = self._session.run, self._outputs, time.perf_counter
        durations: list[float] = []
        deadline = clock() + seconds
        for call in range(MAX_TIMED_CALLS):
            feed = feeds[call % len(feeds)]
            start = clock()
            run(names, feed)
            end = clock()
            durations.append(end - start)
            if end > deadline:
                break
        return np.array(durations)

    @contextmanager
    def _runtime_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # onnxruntime's errors share no base class of their own
            raise EdgeElmError(f"{self.path}: onnxruntime cannot run it ({error}). Export it again.") from error


def answers_of_session(outputs: dict[str, NDArray[Any]], reference: Reference) -> Answers:
    """Return the answers in a graph's outputs for the reference's rows and, after them, one row of infinities."""
    values = next(outputs[name] for name in ("probabilities", "score", "output") if name in outputs)
    values = values.reshape(len(reference.x) + 1, reference.outputs.shape[1])
    if "label" in outputs:
        index = {label: i for i, label in enumerate(reference.labels)}
        decisions = np.array([index.get(str(label), -1) for label in outputs["label"]])
    else:
        decisions = outputs.get("anomaly", np.where(np.isnan(values).all(axis=1), -1, 0))
    refused = bool(decisions[-1] < 0 and np.isnan(values[-1]).all())
    if "label" in outputs:
        return Answers(decisions[:-1], refused, probabilities=values[:-1])
    return Answers(decisions[:-1], refused, outputs=values[:-1])


def _open_pair(path: Path, threads: int = 1, weights: Path | None = None) -> tuple[HeaderFile | OnnxFile, Reference]:
    """Return the export, with any files that it needs, and the answers that it must give."""
    if kind_of(path) == "weights file":
        raise UsageError(f"Weights are checked with the firmware's own header: edgeelm check NAME.h --weights {path}")
    if path.suffix == ".c" and kind_of(path) == "C export":
        path = path.with_suffix(".h")
    if path.suffix.lower() not in (".onnx", ".h"):
        raise UsageError(f"{path}: expected a file that edgeelm export wrote, ending in .onnx or .h.")
    content, is_header = _content(path), path.suffix.lower() == ".h"
    if is_header and threads != 1:
        raise UsageError("A C header runs on one thread; --threads is for ONNX files.")
    exported = HeaderFile(path, content) if is_header else OnnxFile(path, content, threads)
    if isinstance(exported, HeaderFile) and exported.offers("lend_scratch"):  # only a library's header does
        exported.code = _content(path.with_suffix(".c")).decode("utf-8-sig", errors="replace")
    if isinstance(exported, HeaderFile) and exported.macro("SHAPE_ID"):
        # The answers of a loadable header are those of the weights, so from here on it is their check file that counts.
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
