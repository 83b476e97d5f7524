"""Running an exported file on this machine: a C header through a compiler, and an ONNX file through onnxruntime."""

import json
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.export.weights_file import ids_of
from edgeelm.files import shipped, write_files
from edgeelm.harness.c_protocol import Header, Reports, read_answers
from edgeelm.harness.parity import Answers
from edgeelm.harness.reference import Reference, check_file_of
from edgeelm.harness.tools import builds, host_compiler, run_tool, split_words
from edgeelm.model import Classify, Detect, Floats

# ---- What the harness needs of an exported file, whatever its format.


WARM_UP_SECONDS = 0.1
ROW_SECONDS = 0.5
BATCH_SECONDS = 0.3
MAX_TIMED_CALLS = 200_000


@dataclass(frozen=True, eq=False)
class CallTiming:
    row_seconds: Floats  # of each warm call with one row
    batch_rows: int
    rows_per_second: float
    load_seconds: float | None


class Exported:
    """An export that can be run and timed. `path` names the file in messages; `content` need not be on disk yet."""

    model_id: str | None
    runtime: str

    def __init__(self, path: Path, content: bytes, threads: int = 1) -> None:
        self.path, self.threads = path, threads
        self.load(content)

    def load(self, content: bytes) -> None:
        raise NotImplementedError

    def answer(self, reference: Reference) -> Answers:
        raise NotImplementedError

    def time(self, reference: Reference) -> CallTiming:
        raise NotImplementedError

    def foreign(self, sign: str) -> EdgeElmError:
        return EdgeElmError(f"{self.path}: edgeelm did not export this file ({sign}). Make one with: edgeelm export")


# ---- An exported C header, compiled and run on this machine. CC and CFLAGS choose the compiler and its flags.


CHECK_FLAGS = "-O2"
BENCH_FLAGS = "-O3 -march=native"
OTHER_BENCH_FLAGS = ("-O3 -mcpu=native", "-O3")  # for compilers that refuse those, as Apple's does on arm64
INPUTS = ("x", "q", "counts")
WIDTHS = {"x": "N_INPUTS", "outputs": "N_OUTPUTS", "q": "N_FEATURES", "int_y": "N_INT_OUTPUTS"}


class HeaderFile(Exported):
    def load(self, content: bytes) -> None:
        if self.threads != 1:
            raise UsageError("A C header runs on one thread; --threads is for ONNX files.")
        if (header := Header.parse(content.decode("utf-8-sig", errors="replace"))) is None:
            raise self.foreign("it defines no NAME_N_INPUTS and NAME_predict")
        self._header, self.model_id = header, header.macro("MODEL_ID")
        self.is_library, self.is_loadable = header.is_library, header.shape_id is not None

    def add_code(self, content: bytes) -> None:
        """Take the C file of a library."""
        self._header = replace(self._header, code=content.decode("utf-8-sig", errors="replace"))

    def add_weights(self, path: Path, content: bytes) -> None:
        """Take the weights that a loadable header is to open, or raise if it would refuse them."""
        ids = ids_of(content, path)
        if ids.shape_id != self._header.shape_id:
            raise EdgeElmError(
                f"{self.path} would refuse {path}: it has the shape {self._header.shape_id}, and the weights have "
                f"{ids.shape_id}. Train them with --fits and the firmware's model, and export in the same --precision."
            )
        length = int(self._header.macro("WEIGHTS_BYTES") or 0)
        self._header, self.model_id = replace(self._header, weights=content[:length]), ids.model_id

    def answer(self, reference: Reference) -> Answers:
        if self._header.is_integer and reference.q is None:
            raise EdgeElmError(
                f"{self.path} is an integer header, but {check_file_of(self.path)} has no integer answers. "
                "Export again with --precision int, and copy both files."
            )
        learns = self._header.learns_from_counts
        wanted = reference.learner_outputs if learns else reference.i16_answers
        if self._header.offers("predict_i16") and wanted is None:
            raise EdgeElmError(
                f"{self.path} has predict_i16, but {check_file_of(self.path)} has no answers for it. "
                "Export again, and copy both files."
            )
        return read_answers(self._run("check.c", CHECK_FLAGS, reference), reference, learns)

    def time(self, reference: Reference) -> CallTiming:
        limits = (WARM_UP_SECONDS, ROW_SECONDS, BATCH_SECONDS, MAX_TIMED_CALLS)
        compiler = host_compiler()
        flags = next((each for each in (BENCH_FLAGS, *OTHER_BENCH_FLAGS) if builds((*compiler, *each.split()))), "")
        reports = self._run("bench.c", flags, reference, *map(str, limits))
        rows, clock, batches = (reports.array(key, np.float32)[0] for key in ("row", "clock", "batch"))
        # A call can be as short as reading the clock, so take that cost off.
        row_seconds = np.maximum(rows.astype(np.float64) - np.median(clock), 0)
        row_seconds /= reports.array("calls_a_reading", np.int32)[0, 0]
        return CallTiming(row_seconds, len(reference.x), len(reference.x) / float(np.median(batches)), None)

    def _check_widths(self, reference: Reference) -> None:
        arrays = reference.arrays()
        for name, macro in WIDTHS.items():
            width = self._header.macro(macro)
            if (
                width
                and name in arrays
                and width != str(arrays[name].shape[1] - self._header.n_context * (name == "x"))
            ):
                raise EdgeElmError(
                    f"{self.path} has {macro} {width}, but the rows in {check_file_of(self.path)} have "
                    f"{arrays[name].shape[1]} values. Export again, and copy both files."
                )

    def _run(self, program: str, default_flags: str, reference: Reference, *arguments: str) -> Reports:
        compiler = host_compiler()
        self._check_widths(reference)
        flags = os.environ.get("CFLAGS") or default_flags
        self.runtime = f"{' '.join([Path(compiler[0]).name, *compiler[1:]])} {flags}"
        stubs = shipped("firmware_stubs")
        files = self._header.files()
        sources = [stubs / "host" / program, stubs / "host" / "host.c", stubs / "common" / "report.c"]
        sources += [Path(name) for name in files if name.endswith(".c")]
        data = {f"{name}.bin": rows.tobytes() for name, rows in reference.arrays().items() if name in INPUTS}
        with tempfile.TemporaryDirectory(prefix="edgeelm-") as scratch:
            folder = Path(scratch)
            write_files({folder / name: content for name, content in (files | data).items()})
            build = [*compiler, *split_words(flags), "-I.", f"-I{stubs / 'common'}", *sources, "-o", "run.exe", "-lm"]
            run_tool(build, folder, f"{self.path} does not compile with {self.runtime}")
            command = [folder / "run.exe", str(len(reference.x)), *arguments]
            return Reports(run_tool(command, folder, f"{self.path}: the compiled header failed"))


# ---- An exported ONNX file, run by onnxruntime.


class OnnxFile(Exported):
    def load(self, content: bytes) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = self.threads
        options.log_severity_level = 4  # errors arrive as exceptions
        self.runtime = f"onnxruntime {onnxruntime.__version__}, called from Python"
        with self._runtime_errors():
            start = time.perf_counter()
            self._session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
            self._load_seconds = time.perf_counter() - start
            about = self._session.get_modelmeta().custom_metadata_map
            self.model_id = json.loads(about.get("model_id", "null"))
            self._fill = np.array(json.loads(about.get("fill", "null")), np.float32)  # None becomes NaN
        self._plain = [output.name for output in self._session.get_outputs()] == ["scores"]
        if self.model_id is None:
            raise self.foreign("it names no model")

    def answer(self, reference: Reference) -> Answers:
        if self._plain:
            with self._runtime_errors():
                scores = np.vstack([self._session.run(None, feed)[0] for feed in self._single_rows(reference)])
            return read_scores(scores, reference)
        rows = np.vstack([reference.x, np.full_like(reference.x[:1], np.inf)])
        names = [output.name for output in self._session.get_outputs()]
        with self._runtime_errors():
            return answers_of_session(
                dict(zip(names, self._session.run(None, self._feed(rows)), strict=True)), reference
            )

    def time(self, reference: Reference) -> CallTiming:
        rows = self._single_rows(reference)
        batch = np.resize(reference.x, (max(len(rows), min(1000, 2**18 // reference.x.shape[1])), reference.x.shape[1]))
        feed = rows[0] if self._plain else self._feed(batch)
        with self._runtime_errors():
            self._durations(rows, WARM_UP_SECONDS)
            latencies = self._durations(rows, ROW_SECONDS)
            batch_seconds = float(np.median(self._durations([feed], BATCH_SECONDS)))
        n_rows = len(feed["input"])
        return CallTiming(latencies, n_rows, n_rows / batch_seconds, self._load_seconds)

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

    def _durations(self, feeds: list[dict[str, Any]], seconds: float) -> NDArray[np.float64]:
        run, clock = self._session.run, time.perf_counter
        names = [output.name for output in self._session.get_outputs()]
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


def read_scores(scores: NDArray[Any], reference: Reference) -> Answers:
    """Return what the caller of a plain graph makes of its scores. It does not offer to refuse a row."""
    decisions = np.zeros(len(scores), int)
    if reference.task == Classify.task:
        decisions = scores.argmax(axis=1)
    elif reference.task == Detect.task:
        decisions = (scores[:, 0] > reference.threshold).astype(int)
    return Answers(decisions, refuses_bad_row=None, outputs=scores)


def answers_of_session(outputs: dict[str, NDArray[Any]], reference: Reference) -> Answers:
    """Return the answers in a graph's outputs, which are for the reference's rows and one row of
    infinities after them.
    """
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
