"""Export that proves itself: everything is built and checked before any file is replaced."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.export import Estimator, as_model, to_c_header, to_onnx
from edgeelm.export.board_file import BoardFile, read_board_file
from edgeelm.export.naming import FILE_SUFFIXES, noted_prefix, refuse_file_name
from edgeelm.files import PathLike, write_files
from edgeelm.harness.checking import FORMATS
from edgeelm.harness.parity import MAX_OUTPUT_STEP, Parity, compare, likely_cause, usual_steps
from edgeelm.harness.precision import IntegerScore, chosen_precision, integer_score
from edgeelm.harness.reference import Reference, read_check_file
from edgeelm.harness.tools import NoCompilerError, host_compiler
from edgeelm.model import Classify, Detect, Model
from edgeelm.model.ranges import blurred
from edgeelm.outputs import check_replaceable, kind_of
from edgeelm.progress import note
from edgeelm.runtime.learning_start import require_ready
from edgeelm.wording import names_of


@dataclass(frozen=True)
class Written:
    path: Path
    bytes: int
    parity: Parity | None  # None where nothing here could run it


@dataclass(frozen=True)
class Export:
    files: list[Written]
    check_file: Path
    integer_score: IntegerScore | None


def export_model(
    model: Model | Estimator,
    directory: PathLike = ".",
    name: str = "model",
    *,
    onnx: bool = False,
    c_header: bool = False,
    arduino: bool = False,
    precision: str | None = None,
    plain: bool = False,
    board: BoardFile | PathLike | None = None,
    force: bool = False,
) -> Export:
    """Export a model, run each export to check it against the model, and only then write the files.

    NAME.check.npz is written too, for `check` and `bench`. If an export disagrees with the model, this raises
    EdgeElmError and writes nothing.

    Parameters
    ----------
    model : Model or estimator
        A model, or a fitted edgeelm estimator.
    directory : path
        Where the files go.
    name : str
        The stem of the files, which also starts every C symbol.
    onnx, c_header, arduino : bool
        Which of NAME.onnx, NAME.h and an Arduino library to write. With none chosen, the first two are.
    precision : "float32" or "int", optional
        The arithmetic of the C. By default it is the one that the model was trained for.
    plain : bool
        Makes the ONNX graph one for other runtimes than onnxruntime.
    board : str or path, optional
        Keeps only this board's kernels in the header, and the portable ones.
    force : bool
        Replaces a file that edgeelm did not write, and exports integers even though they spoil the answers.

    Returns
    -------
    Export
        Its `files` each have a `path` and a `parity`.

    Examples
    --------
    >>> exported = export_model(load("pump.elm"), "out", "pump", onnx=True)
    >>> exported.files[0].parity.passed
    True
    """
    model = as_model(model)
    _check_name(name)
    refuse_file_name(Path(directory))
    if not (onnx or c_header or arduino):
        onnx, c_header = not model.is_blank, True
    if onnx:
        require_ready(model)
    _refuse_idle_options(onnx, c_header or arduino, precision, plain, board)
    processors = None if board is None else read_board_file(board).processors
    precision = chosen_precision(model, precision) if c_header or arduino else "float32"
    onnx_path, header_path, check_path = (Path(directory, name + end) for end in (".onnx", ".h", ".check.npz"))
    if not force:
        _check_replaceable(check_path, onnx_path if onnx else None, header_path if c_header else None)
    _warn_if_blurred(model)
    reference = Reference.of(model, precision)
    contents: dict[Path, bytes | str] = {}
    written = []
    # The exporters only estimate what float32 loses. They are forced, because here each file is run and compared.
    if onnx:
        contents[onnx_path] = graph = to_onnx(model, plain=plain, force=True).SerializeToString()
        written.append(Written(onnx_path, len(graph), _verified(onnx_path, graph, model, reference)))
    if c_header or arduino:
        prefix = noted_prefix(name)
        can_check = _can_compile()
        header = to_c_header(model, prefix, precision, processors=processors, force=can_check)
        parity = _verified(header_path, header.encode(), model, reference) if can_check else None
        if c_header:
            contents[header_path] = header
            written.append(Written(header_path, len(header.encode()), parity))
        if arduino:
            from edgeelm.export.examples import arduino_library

            library = {
                Path(directory, prefix, file): text
                for file, text in arduino_library(model, prefix, precision, processors).items()
            }
            if not force:
                _check_library(Path(directory, prefix, "src", f"{prefix}.h"), library)
            contents |= library
            written.append(
                Written(Path(directory, prefix), sum(len(text.encode()) for text in library.values()), parity)
            )
    score = integer_score(model, reference, refuse=not force)
    if score and onnx:
        note(f"{onnx_path} stays float32: --precision int applies to C.")
    stale = [path for path in (onnx_path, header_path) if path.exists() and path not in contents]
    contents[check_path] = _also_serving(stale, reference.for_check_file(), check_path).to_bytes()
    write_files(contents)
    if plain:
        note(_given_up(model))
    return Export(written, check_path, score)


def _check_replaceable(check_path: Path, onnx_path: Path | None, header_path: Path | None) -> None:
    check_replaceable(check_path, "check file")
    if onnx_path:
        check_replaceable(onnx_path, "ONNX export")
    if header_path:
        check_replaceable(header_path, "C export")


def _check_library(header_path: Path, files: Iterable[Path]) -> None:
    """Raise if a file of the user would be replaced. A library whose header edgeelm wrote is edgeelm's as a whole."""
    if kind_of(header_path) != "C export":
        for path in files:
            check_replaceable(path, "C export")


def _check_name(name: str) -> None:
    if not name or Path(name).name != name:
        raise UsageError(f'The name "{name}" must be a plain file name. Choose the folder with -o.')
    if Path(name).suffix.lower() in FILE_SUFFIXES:
        raise UsageError(f'The name "{name}" must have no ending, as each file gets its own: --name {Path(name).stem}')


def _refuse_idle_options(onnx: bool, c: bool, precision: str | None, plain: bool, board: object) -> None:
    if precision == "int" and not c:
        raise UsageError("--precision int applies to C, and the ONNX file is always float32. Add --c-header.")
    if board is not None and not c:
        raise UsageError("--board applies to C, and the ONNX file is the same for every board. Add --c-header.")
    if plain and not onnx:
        raise UsageError("--plain applies to ONNX. Add --onnx.")


def _warn_if_blurred(model: Model) -> None:
    """Warn of columns whose variation float32 blurs.

    The checks cannot show it, as the model's examples are float32 already.
    """
    if names := [column.name for column, coarse in zip(model.inputs.columns, blurred(model), strict=True) if coarse]:
        warn(
            f"float32 has few values in the range of {names_of(names)}, so exports answer some rows differently from "
            "Model.predict in Python. The scores allow for that. Subtract the offset, in the data and on the device."
        )


def _given_up(model: Model) -> str:
    decision = {
        Classify.task: " There is no label: the highest score wins, in the order of `labels` in the metadata.",
        Detect.task: " There is no decision: a score above `threshold` in the metadata is an anomaly.",
    }
    gaps = " Fill each gap yourself, from `fill` in the metadata." * bool(model.gaps_allowed.any())
    return (
        "The plain graph takes one row and gives `scores`. It has no guard against NaN or infinity, which can get "
        f"a confident answer: refuse such rows yourself.{gaps}{decision.get(model.task, '')}"
    )


def _can_compile() -> bool:
    try:
        return bool(host_compiler())
    except NoCompilerError as error:
        warn(f"The C was not checked. {error}")
        return False


def _verified(path: Path, content: bytes, model: Model, reference: Reference) -> Parity | None:
    try:
        exported = FORMATS[path.suffix](path, content)
    except ModuleNotFoundError as error:
        raise EdgeElmError(f"{path} cannot be checked without {error.name}. Install it, or use --c-header.") from error
    parity = compare(reference, exported.answer(reference))
    if not parity.passed:
        limit = MAX_OUTPUT_STEP if usual_steps(reference).max() > MAX_OUTPUT_STEP else parity.tolerance
        raise EdgeElmError(
            f"{path} would not agree with the model: {'; '.join(parity.problems)} (limit {limit:g} σ). "
            f"Nothing was written. {likely_cause(model, reference, parity)}"
        )
    return parity


def _also_serving(kept: list[Path], reference: Reference, check_path: Path) -> Reference:
    """One check file serves the files of this export and those `kept` from an earlier one, if of the same model."""
    with suppress(EdgeElmError):  # an unreadable check file has nothing to keep
        earlier = read_check_file(check_path)
        if earlier.model_id != reference.model_id:
            for path in kept:
                warn(f"{path} is still that of an earlier model. Export it again, or delete it.")
        elif earlier.x.tobytes() == reference.x.tobytes():
            arrays: dict[str, Any] = earlier.arrays() | reference.arrays()
            return replace(reference, **arrays)
    return reference
