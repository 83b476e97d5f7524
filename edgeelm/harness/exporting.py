"""Export that proves itself: everything is built and checked before any file is replaced."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.export import Estimator, as_model, c, examples, to_onnx
from edgeelm.export.board_file import Board, load_board
from edgeelm.export.c.queue import warn_of_another_hop
from edgeelm.export.c.text import noted_prefix
from edgeelm.export.cancellation import require_float32
from edgeelm.export.weights_file import WEIGHTS_SUFFIX
from edgeelm.files import PathLike, write_files
from edgeelm.harness.checking import HeaderFile, OnnxFile
from edgeelm.harness.parity import MAX_OUTPUT_STEP, Parity, compare, likely_cause, usual_steps
from edgeelm.harness.precision import IntegerScore, chosen_precision, integer_score
from edgeelm.harness.reference import Reference, check_file_of, read_check_file
from edgeelm.harness.tools import NoCompilerError, host_compiler
from edgeelm.model import Classify, Detect, Model
from edgeelm.model.ranges import blurred
from edgeelm.outputs import FILE_SUFFIXES, Kind, check_replaceable, kind_of, refuse_file_name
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
    companions: list[tuple[Path, str]]  # the files that hold no model, each with its purpose
    shape_id: str | None  # of loadable firmware and its weights


@dataclass(frozen=True)
class CForm:
    """The options that say which C is written."""

    header: bool
    library: bool
    arduino: bool
    loadable: bool
    weights: Path | None

    def __post_init__(self) -> None:
        if self.header and self.library:
            raise UsageError("--c-header and --c-library both write NAME.h. Choose one.")
        if self.arduino and self.loadable:
            raise UsageError("--arduino holds its weights. For --loadable, put NAME.h beside the sketch instead.")
        if self.weights and self.has_code and not self.loadable:
            raise UsageError("--weights is for C that opens its weights at run time. Add --loadable.")
        if self.weights and (self.weights.is_dir() or self.weights.suffix.lower() in FILE_SUFFIXES - {".bin"}):
            raise UsageError(f"--weights takes the name of a binary file, such as pump.weights, not {self.weights}.")

    @property
    def has_code(self) -> bool:
        return self.header or self.library or self.arduino or self.loadable

    def weights_path(self, header_path: Path) -> Path | None:
        return self.weights or (header_path.with_suffix(WEIGHTS_SUFFIX) if self.loadable else None)


def export_model(
    model: Model | Estimator,
    directory: PathLike = ".",
    name: str = "model",
    *,
    onnx: bool = False,
    c_header: bool = False,
    c_library: bool = False,
    loadable: bool = False,
    weights: PathLike | None = None,
    arduino: bool = False,
    precision: str | None = None,
    plain: bool = False,
    board: Board | PathLike | None = None,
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
    c_library : bool
        Writes a short NAME.h and the NAME.c behind it, in place of the one header.
    loadable : bool
        Makes the header or the library open its weights at run time, and writes NAME.weights for it.
    weights : path, optional
        Where the weights go instead. Without `loadable`, only they and their check file are written.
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
    model, folder = as_model(model), Path(directory)
    _check_name(name)
    refuse_file_name(folder)
    form = CForm(c_header, c_library, arduino, loadable, None if weights is None else Path(weights))
    if not (onnx or form.has_code or form.weights):
        onnx, form = not model.is_blank, replace(form, header=True)
    if onnx:
        require_ready(model)
    has_c = form.has_code or form.weights is not None
    _refuse_idle_options(onnx, has_c, precision, plain, board)
    processors = None if board is None else load_board(board).processors
    precision = chosen_precision(model, precision) if has_c else "float32"
    prefix = noted_prefix(name) if form.has_code else "model"
    name = prefix if c_library or loadable else name  # another file includes the header, by a plain name
    onnx_path, header_path = folder / f"{name}.onnx", folder / f"{name}.h"
    _warn_if_blurred(model)

    staged = Staged(model, precision, force)
    if onnx:
        staged.add_onnx(onnx_path, plain)
    shape_id = staged.add_c(form, header_path, prefix, processors) if has_c else None
    score = integer_score(model, staged.reference, refuse=not force)
    if score and onnx:
        note(f"{onnx_path} stays float32: --precision int applies to C.")
    # A check file goes beside each file that holds the model.
    check_path = check_file_of(form.weights_path(header_path) or header_path)
    staged.add_check_file(check_path)
    if onnx and check_file_of(onnx_path) != check_path:
        staged.add_check_file(check_file_of(onnx_path))
    write_files(staged.contents)
    if plain:
        note(_given_up(model))
    return Export(staged.written, check_path, score, staged.companions, shape_id)


class Staged:
    """The files of an export. Each is checked as it is added, and none is written until all have passed."""

    def __init__(self, model: Model, precision: str, force: bool) -> None:
        self.model, self.precision, self.force = model, precision, force
        self.reference = Reference.of(model, precision)
        self.contents: dict[Path, bytes | str] = {}
        self.written: list[Written] = []
        self.companions: list[tuple[Path, str]] = []

    def add_onnx(self, path: Path, plain: bool) -> None:
        # The exporters only estimate what float32 loses. They are forced, because here each file is run and compared.
        graph = to_onnx(self.model, plain=plain, force=True).SerializeToString()
        try:
            exported = OnnxFile(path, graph)
        except ModuleNotFoundError as error:
            message = f"{path} cannot be checked without {error.name}. Install it, or use --c-header."
            raise EdgeElmError(message) from error
        self._add(path, graph, "ONNX export", self._verified(exported))

    def add_c(self, form: CForm, path: Path, prefix: str, processors: Collection[str] | None) -> str | None:
        """Add the header at `path` and all that goes with it, and return its shape id if it has one.

        One run of the compiled code checks every file.
        """
        model, precision, weights_path = self.model, self.precision, form.weights_path(path)
        loadable = weights_path is not None
        if form.library:
            header, code = c.to_c_library(model, prefix, precision, processors=processors, loadable=loadable)
        else:
            header, code = c.to_c_header(model, prefix, precision, processors=processors, loadable=loadable), None
        compiled = HeaderFile(weights_path if weights_path and not form.has_code else path, header.encode())
        compiled.code = code
        if weights_path:
            weights = c.to_weights(model, precision)
            compiled.add_weights(weights_path, weights)
        can_check = _can_compile()
        require_float32(model, force=can_check)
        parity = self._verified(compiled) if can_check else None

        if form.has_code:
            warn_of_another_hop(model, precision)
        if form.header or form.library or form.loadable:
            self._add(path, header, "C export", parity)
        if code:
            self._add(path.with_suffix(".c"), code, "C export", parity)
        if weights_path:
            self._add(weights_path, weights, "weights file", parity)
        if form.loadable:
            slots_path = path.with_name(f"{prefix}_slots.h")
            self._keep(slots_path, examples.weight_slots(prefix), "C export")
            self.companions.append((slots_path, "keeps weights in flash through a power cut, if you include it"))
        if form.arduino:
            self._add_arduino(path.parent / prefix, processors, parity)
        return compiled.macro("SHAPE_ID")

    def add_check_file(self, path: Path) -> None:
        """Add a check file. It goes on serving the files that an earlier export of the same model left beside it."""
        reference = self.reference.for_check_file()
        with suppress(EdgeElmError):  # an unreadable check file has nothing to keep
            earlier = read_check_file(path)
            if earlier.model_id != reference.model_id:
                for left in self._left_beside(path):
                    warn(f"{left} is still that of an earlier model. Export it again, or delete it.")
            elif earlier.x.tobytes() == reference.x.tobytes():
                arrays: dict[str, Any] = earlier.arrays() | reference.arrays()
                reference = replace(reference, **arrays)
        self._keep(path, reference.to_bytes(), "check file")

    def _add_arduino(self, folder: Path, processors: Collection[str] | None, parity: Parity | None) -> None:
        library = examples.arduino_library(self.model, folder.name, self.precision, processors)
        # A library whose header edgeelm wrote is edgeelm's as a whole. In any other, a file may be the user's.
        is_ours = kind_of(folder / "src" / f"{folder.name}.h") == "C export"
        for name, text in library.items():
            if not (self.force or is_ours):
                check_replaceable(folder / name, "C export")
            self.contents[folder / name] = text
        self.written.append(Written(folder, sum(len(text.encode()) for text in library.values()), parity))

    def _add(self, path: Path, content: bytes | str, kind: Kind, parity: Parity | None) -> None:
        """Take in a file that holds the model, with the outcome of its check."""
        self._keep(path, content, kind)
        self.written.append(Written(path, len(content.encode() if isinstance(content, str) else content), parity))

    def _keep(self, path: Path, content: bytes | str, kind: Kind) -> None:
        """Take a file in, unless it would replace one of another kind."""
        if not self.force:
            check_replaceable(path, kind)
        self.contents[path] = content

    def _verified(self, exported: HeaderFile | OnnxFile) -> Parity:
        reference = self.reference
        parity = compare(reference, exported.answer(reference))
        if not parity.passed:
            limit = MAX_OUTPUT_STEP if usual_steps(reference).max() > MAX_OUTPUT_STEP else parity.tolerance
            raise EdgeElmError(
                f"{exported.path} would not agree with the model: {'; '.join(parity.problems)} (limit {limit:g} σ). "
                f"Nothing was written. {likely_cause(self.model, reference, parity)}"
            )
        return parity

    def _left_beside(self, check_path: Path) -> list[Path]:
        """Return the earlier exports that this check file serves and that stay. A loadable header holds no model."""
        stem = check_path.name.removesuffix(".check.npz")
        paths = [check_path.with_name(stem + end) for end in (".onnx", ".h", WEIGHTS_SUFFIX)]
        left = [path for path in paths if path.is_file() and path not in self.contents]
        return [path for path in left if path.suffix != ".h" or b"_SHAPE_ID " not in path.read_bytes()]


def _check_name(name: str) -> None:
    if not name or Path(name).name != name:
        raise UsageError(f'The name "{name}" must be a plain file name. Choose the folder with -o.')
    if Path(name).suffix.lower() in FILE_SUFFIXES:
        raise UsageError(f'The name "{name}" must have no ending, as each file gets its own: --name {Path(name).stem}')


def _refuse_idle_options(onnx: bool, has_c: bool, precision: str | None, plain: bool, board: object) -> None:
    if precision == "int" and not has_c:
        raise UsageError("--precision int applies to C, and the ONNX file is always float32. Add --c-header.")
    if board is not None and not has_c:
        raise UsageError("--board applies to C, and the ONNX file is the same for every board. Add --c-header.")
    if plain and not onnx:
        raise UsageError("--plain applies to ONNX. Add --onnx.")


def _warn_if_blurred(model: Model) -> None:
    """Warn of columns whose variation float32 blurs.

    The checks cannot show it, as the model's examples are float32 already.
    """
    names = [column.name for column, coarse in zip(model.inputs.all_columns, blurred(model), strict=True) if coarse]
    if names:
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
