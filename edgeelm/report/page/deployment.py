"""The model exported, checked and timed here, and built for each board. What cannot be done becomes a line of text."""

import os
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from edgeelm import progress
from edgeelm.errors import EdgeElmError, EdgeElmWarning
from edgeelm.export import to_c_header, to_onnx
from edgeelm.export.board_file import Board
from edgeelm.export.c import constant_bytes
from edgeelm.features import WindowFeatures
from edgeelm.files import write_files
from edgeelm.firmware.emulation import CallReport, Firmware, build_firmware
from edgeelm.firmware.project import DoesNotFitError
from edgeelm.firmware.sizing import FLOAT_BYTES, MONITOR_CALLS, learning_call, main_call
from edgeelm.firmware.toolchains import missing_tools
from edgeelm.harness import bench, check
from edgeelm.harness.precision import known_integer_score
from edgeelm.harness.reference import Reference, check_file_of
from edgeelm.model import Floats, Model
from edgeelm.model.inputs import count_scale
from edgeelm.model.ranges import training_range
from edgeelm.model.record import PRECISIONS
from edgeelm.quantize import in_precision, learns_from_counts
from edgeelm.report.page.evidence import Evidence, monitors_over_time
from edgeelm.scoring.score import score
from edgeelm.wording import number

EXPORTS = {"ONNX": (".onnx", "float32"), "C, float32": (".h", "float32"), "C, integer": (".h", "int")}
MAX_THREADS = 8
MAX_INTEGER_ROWS = 5000
MEANINGS = {
    "stats": "level, loudness and spikiness",
    "ranges": "extremes and roughness",
    "slices": "the course in time",
    "bands": "the spectrum",
    "spectrogram": "the spectrum over time",
    "envelope": "how often a fault strikes",
    "conv": "responses to random kernels",
    "correlations": "how channels move together",
    "counts": "how often and how strongly a pattern occurs",
    "orders": "how far each fault frequency stands out",
    "context": "slow readings, as they are",
}


def input_ranges(model: Model, evidence: Evidence, in_counts: bool) -> list[str]:
    """Return the range that each column's sensor must cover, and its gain where the device passes counts.

    The data's range counts as well as that of training, since a detector's training holds no fault.
    """
    scale = count_scale(model.inputs, model.examples.x) if in_counts else None
    trained = np.array(training_range(model))
    seen = np.vstack([trained, evidence.extremes]) if evidence.files else trained
    scales = filter(None, [scale, scale and scale.context])
    gains = [gain for each in scales for gain in zip(each.per_unit, each.zero, strict=True)]
    texts = []
    for i, column in enumerate(model.inputs.all_columns):
        own, whole = _range_in_words(trained[:, i]), _range_in_words(seen[:, i])
        text = f"{whole} {column.unit}".strip()
        if whole != own and model.task == "anomaly":
            text += f", of which healthy running used {own}"
        per_unit, zero = gains[i] if gains else (1, 0)
        if (per_unit, zero) != (1, 0):
            value = f"(value − {number(zero, 7)})" if zero else "value"
            text += f"; counts = {value} × {number(per_unit, 7)}"
        texts.append("a code" if column.categories else text)
    return texts


def _range_in_words(values: Floats) -> str:
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    if low == high:
        return number(low, 6)
    digits = next((n for n in range(3, 8) if abs(high - low) > abs(high) * 10.0 ** (2 - n)), 4)
    return f"{number(low, digits)} to {number(high, digits)}"


def feature_costs(model: Model, families: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return each of `describe`'s families with its meaning, and its estimated share of the features' arithmetic."""
    if not isinstance(stage := model.stages[0], WindowFeatures):
        return []
    work = [stage.keeping(np.flatnonzero(stage.family_of == i)).work for i in range(len(stage.families))]
    return [
        {**family, "meaning": MEANINGS.get(family["name"], ""), "share": own / sum(work)}
        for family, own in zip(families, work, strict=True)
    ]


def for_precision(model: Model, precision: str) -> Model:
    """Return the model as it is exported in this precision.

    A model that learns goes to integers frozen, unless it takes windows and so can learn from counts.
    """
    return model.frozen() if precision == "int" and not learns_from_counts(model, precision) else model


def integer_cost(model: Model, evidence: Evidence) -> dict[str, Any]:
    """Compare the float and the integer model on the same rows.

    In place of generated rows, give what training measured.
    """
    rows = slice(None, None, len(evidence.x) // MAX_INTEGER_ROWS + 1)
    x, y, head = evidence.x[rows], evidence.y[rows], model.head
    floats = model.outputs(x)  # those of the evidence are the integer model's, if it was sized for that
    try:
        integers: Floats = in_precision(for_precision(model, "int"), "int").outputs(x)
        sizes = [constant_bytes(for_precision(model, precision), precision) for precision in PRECISIONS]
    except EdgeElmError as error:
        return {"obstacle": str(error)}
    before, after = score(head, floats, y), score(head, integers, y)
    decides, n_rows = before.metric != "rmse_sigma", len(x)
    if evidence.generated:
        known = known_integer_score(model)
        if known is None:
            return {"obstacle": "", "rows": 0, "float32": {"bytes": sizes[0]}, "int": {"bytes": sizes[1]}, "loss": 0.0}
        before, after, n_rows, decides = known.float32, known.integer, known.rows, False
    return {
        "obstacle": "",
        "rows": n_rows,
        "metric": before.metric,
        "float32": {"score": before.value, "bytes": sizes[0]},
        "int": {"score": after.value, "bytes": sizes[1]},
        "loss": after.behind(before),
        "changed": int((head.decide(floats) != head.decide(integers)).sum()) if decides else None,
        "difference": None if decides or evidence.generated else score(head, integers, floats).value,
    }


def on_host(model: Model, name: str) -> list[dict[str, Any]]:
    """Return each export's parity and latency, one after the other so that the timing is not disturbed."""
    results = []
    for done, (title, (suffix, precision)) in enumerate(EXPORTS.items()):
        progress.advance("Checking and timing the exports", done, len(EXPORTS))
        result: dict[str, Any] = {"export": title, "parity": None, "latency": None, "obstacle": ""}
        with tempfile.TemporaryDirectory(prefix="edgeelm-") as scratch, _quietly():
            path, exported = Path(scratch, name + suffix), for_precision(model, precision)
            try:
                text = (
                    to_onnx(exported, force=True).SerializeToString()
                    if suffix == ".onnx"
                    else to_c_header(exported, name, precision, force=True)
                )
                reference = Reference.of(exported, precision).for_check_file()
                write_files({path: text, check_file_of(path): reference.to_bytes()})
                result["parity"] = asdict(check(path))
                result["latency"] = asdict(bench(path))
            except ModuleNotFoundError as error:
                result["obstacle"] = f"It needs the Python package {error.name}, which is not installed."
            except EdgeElmError as error:
                result["obstacle"] = str(error).replace(scratch + os.sep, "")
        results.append(result)
    return results


def on_boards(model: Model, name: str, boards: list[Board], precision: str) -> list[dict[str, Any]]:
    """Return one entry for each board and precision. A board with no counter runs Linux, and gets `precision` alone."""
    builds = [(board, each) for board in boards for each in (PRECISIONS if board.unit else (precision,))]
    results: list[dict[str, Any]] = []
    pool = ThreadPoolExecutor(min(MAX_THREADS, os.cpu_count() or 1))
    try:
        with _quietly():
            for result in pool.map(lambda build: _on_board(model, name, *build), builds):
                results.append(result)
                progress.advance("Building and emulating the boards", len(results), len(builds))
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def _on_board(model: Model, name: str, board: Board, precision: str) -> dict[str, Any]:
    """Return the entry of one build. `reason` is its `obstacle` in the fewer words that the page shows."""
    entry: dict[str, Any] = {"board": board.name, "precision": precision, "description": board.description}
    entry |= {"flash": board.flash, "ram": board.ram, "unit": board.unit}
    try:
        exported, monitored = for_precision(model, precision), monitors_over_time(model)
        firmware = build_firmware(exported, board, precision, name=name, brief=True, monitored=monitored)
    except EdgeElmError as error:
        status = "too large" if isinstance(error, DoesNotFitError) else "not measured"
        reason = str(error).removeprefix(f"The model does not fit {board.name}: ")
        if missing_tools(board):
            reason = "the compiler or the emulator is not installed here."
        entry |= {"status": status, "obstacle": str(error), "reason": reason}
        return entry | {"compiler": "", "calls": {}, "whole": None}
    problems = "; ".join(firmware.parity.problems)
    return entry | {
        "description": firmware.description,
        "status": "fits" if firmware.parity.passed else "mismatch",
        "obstacle": problems,
        "reason": problems,
        "compiler": firmware.compiler,
        "calls": {call: asdict(cost) for call, cost in firmware.calls.items()},
        "whole": _whole_cost(model, firmware),
    }


def _whole_cost(model: Model, firmware: Firmware) -> dict[str, Any]:
    """Return what firmware spends on the model: with its monitor, the caller's window and outputs, and any learning."""
    call = main_call(model, firmware.precision)
    alone = firmware.calls[call]
    call = MONITOR_CALLS[call] if MONITOR_CALLS[call] in firmware.calls else call
    deciding = firmware.calls[call]  # like learning, it holds the prediction
    learning = firmware.calls.get(learning_call(model, firmware.precision) or "", alone)
    ram = max(deciding.ram + _static(learning), learning.ram + _static(deciding)) - _static(alone)
    predicting, count, speed = alone.mean_count, deciding.mean_count, model.inputs.rows_per_second
    network = firmware.calls["predict_int"].mean_count if "predict_int" in firmware.calls else None
    return {
        "call": call,
        "flash": deciding.flash + max(0, learning.flash - alone.flash) + firmware.queue_flash,
        "ram": ram + firmware.input_bytes + FLOAT_BYTES * model.n_outputs,
        "count": count,
        "count_a_second": count * speed if count and speed else None,
        "features_share": max(0.0, predicting - network) / count if count and predicting and network else None,
    }


def _static(call: CallReport) -> int:
    return call.ram - call.stack


def _quietly() -> Any:
    """Silence edgeelm's warnings. The report itself says what these warnings would."""
    return warnings.catch_warnings(action="ignore", category=EdgeElmWarning)
