"""A model's trial on an emulated board: does it fit, does it give the same answers, and what does it cost?"""

from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from edgeelm.errors import EdgeElmError, UsageError, warn
from edgeelm.export.board_file import Board, board_names, load_board
from edgeelm.export.c.queue import warn_of_another_hop
from edgeelm.export.c.text import noted_prefix
from edgeelm.export.examples import example_for
from edgeelm.files import PathLike, shipped, write_files
from edgeelm.firmware import sizing
from edgeelm.firmware.project import Run
from edgeelm.firmware.sizing import FLOAT_BYTES, MONITOR_CALLS, Footprint, ModelProject, input_bytes, row_bytes
from edgeelm.firmware.toolchains import toolchain_for
from edgeelm.firmware.trials import LearningTrial, learning_trial, monitor_problem
from edgeelm.harness.c_protocol import Reports, read_answers
from edgeelm.harness.parity import Parity, compare
from edgeelm.harness.precision import IntegerScore, budgeted, chosen_precision, integer_score
from edgeelm.harness.reference import Reference
from edgeelm.model import Model
from edgeelm.outputs import check_replaceable, refuse_file_name
from edgeelm.progress import advance, note

MAX_ROWS, BRIEF_ROWS, FEWEST_ROWS = 64, 12, 4
MAX_ROW_BYTES = 1 << 17
HARNESS_FLASH = 1536  # start-up code, reporting and measuring
REDUCING_FLASH = 4096  # more, where it has to reduce each row for the orders
HARNESS_RAM = 128  # its static data and stack together
SELFTESTS = ("selftest", "selftest_in", "selftest_i16")
AS_WRITTEN = "examples.sha256"  # tells an example that was edited from one of an earlier model


@dataclass(frozen=True)
class CallReport:
    """The cost of one of the model's functions.

    `flash` and `ram` are the bytes that the function adds to an image; `ram` includes the measured `stack`.

    The counts are in the board's unit, over the rows. The test image also holds the rows and the code that runs them.
    """

    flash: int
    ram: int
    stack: int
    mean_count: int | None
    max_count: int | None
    image_flash: int
    image_ram: int


@dataclass(frozen=True)
class Firmware:
    board: str
    description: str
    board_flash: int
    board_ram: int
    precision: str
    prefix: str
    unit: str | None
    input_bytes: int  # of the caller's x, or of the queue that holds it, which no call's RAM includes
    calls: dict[str, CallReport]  # by the function's name without the prefix
    parity: Parity
    integer_score: IntegerScore | None
    learning: LearningTrial | None
    directory: Path | None
    compiler: str = ""  # that gave the figures, with its version
    application: str = "application.c"  # the example to start from
    queue_flash: int = 0  # that putting and taking samples adds, for a model of windows


def build_firmware(
    model: Model,
    board: Board | PathLike | None = None,
    precision: str | None = None,
    directory: PathLike | None = None,
    name: str = "model",
    *,
    brief: bool = False,
    monitored: bool = False,
    force: bool = False,
) -> Firmware:
    """Build an image for each of the header's functions, and run generated rows through it in the board's emulator.

    Parameters
    ----------
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    board : str or path, optional
        The name of a board that ships with edgeelm, such as "cortex-m0", or a board folder of your own. By default
        it is the one that the model was trained for.
    precision : "float32" or "int", optional
        By default it is the one that the model was trained for.
    directory : path, optional
        Receives the images, and sources that build with plain `make`, unless they gave wrong answers.
    name : str
        What starts every C symbol.
    brief : bool
        Runs a dozen rows, and leaves out `predict_proba`, the self-tests and the monitor.
    monitored : bool
        Keeps the monitor in a brief run.
    force : bool
        Writes into a directory that holds another project, and builds integers even though they spoil the answers.

    Returns
    -------
    Firmware
        Its `parity` says whether the board gave the model's answers, and its `calls` what each function costs.

    Examples
    --------
    >>> build_firmware(load("pump.elm"), "cortex-m0", "int", brief=True).parity.passed
    True
    """
    board, precision = chosen_board(model, board), chosen_precision(model, precision)
    folder = None if directory is None else Path(directory)
    if folder:
        refuse_file_name(folder)
    prefix = noted_prefix(name)
    if folder and not force:
        _refuse_foreign_project(folder, prefix)
    toolchain = toolchain_for(board)
    sizing.check_constants_fit(model, board, precision)
    main, deciding = sizing.main_call(model, precision), sizing.deciding_call(model, precision)
    examples = _examples(model, prefix, main == "predict_i16")
    with ModelProject(model, board, precision, prefix) as project:
        project.add(examples)
        project.applications = [name.removesuffix(".c") for name in examples if name.endswith(".c")]
        calls = _calls_to_try(project, main, brief, monitored)
        sizes = project.footprints(calls)
        optional = {call: sizes.pop(call) for call in calls if call != deciding and _is_optional(call, main)}
        project.check_fit(sizes)
        reference = Reference.of(model, precision)
        score = integer_score(model, reference, refuse=folder is not None and not force)
        sizes |= _those_that_fit(project, optional)
        reference = reference.thinned(min(BRIEF_ROWS if brief else MAX_ROWS, _rows_that_fit(board, model, sizes)))
        runs = _run_all(project, reference, sizes)
        printed = Reports("\n".join(run.output for run in runs.values()))
        parity = compare(reference, read_answers(printed, reference, project.header.learns_from_counts))
        if MONITOR_CALLS[main] in runs:
            decisions = printed.array("decisions", np.int32)[:, 0]
            if problem := monitor_problem(model, precision, reference, decisions):
                raise EdgeElmError(
                    f"On {board.name}, {MONITOR_CALLS[main]} {problem}. "
                    "Check the compiler's flags; if they are the board's own, this is a bug in edgeelm."
                )
        reports = {call: _report(call, sizes[call], run) for call, run in runs.items()}
        learn = sizing.learning_call(model, precision)
        learning = learning_trial(model, reference, runs[learn]) if learn else None
        if not parity.passed or (learning and not learning.passed):
            folder = None
        if folder:
            _keep_project(project, folder, examples)
            warn_of_another_hop(model, precision)
    queue = sizing.queue_footprint(model, board, precision)
    return Firmware(
        board=board.name,
        description=toolchain.board.description,
        board_flash=board.flash,
        board_ram=board.ram,
        precision=precision,
        prefix=prefix,
        unit=board.unit,
        input_bytes=queue.ram or input_bytes(model, main),
        calls=reports,
        parity=parity,
        integer_score=score,
        learning=learning,
        directory=folder,
        compiler=toolchain.compiler(),
        application=f"{project.applications[-1]}.c",
        queue_flash=queue.flash,
    )


def most_counted(model: Model, board: Board, precision: str, call: str) -> int:
    """Return the most instructions or cycles that one NAME_`call` takes on a few of the model's rows.

    For the function that learns, it is those that judging with the state takes.
    """
    with ModelProject(model, board, precision) as project:
        sizes = project.footprints([call])
        project.check_fit(sizes)
        reference = Reference.of(model, precision, min(BRIEF_ROWS, _rows_that_fit(board, model, sizes)))
        project.add({"rows.c": _rows_source(reference, sizes)})
        return max(project.run_test(call, sizes[call]).cost("judge" if call.startswith("learn") else call).counts)


def chosen_board(model: Model, given: Board | PathLike | None) -> Board:
    if (board := budgeted(model, "board", given, board_names())) is None:
        raise UsageError(f"Choose a board with --board: {', '.join(board_names())}.")
    return load_board(board)


def check_counter(run: Run) -> None:
    """Raise unless the two loops of common/counter.c differ by exactly their known length."""
    short, long = run.cost("spin").counts
    expected = int(run.array("extra_turns", np.int32)[0, 0]) * run.board.loop_cost
    if long - short != expected:
        raise EdgeElmError(
            f"The counter of {run.board.name} gives {long - short:,} {run.board.unit} for a loop of {expected:,}. "
            "Check the emulator's version, and ticks_per_count in board.toml."
        )


def _calls_to_try(project: ModelProject, main: str, brief: bool, monitored: bool) -> list[str]:
    unwanted = set(MONITOR_CALLS.values())
    # A blank detector's monitor_step is only a stub. The monitor that it really calls is counted under learn.
    if not project.model.is_blank and (monitored or not brief):
        unwanted.remove(MONITOR_CALLS[main])
    if brief:
        unwanted |= {"predict_proba", *SELFTESTS}
    if project.header.learns_from_counts:  # predict_i16 reports the same floats, from a third of the RAM
        unwanted.add("predict")
    return [call for call in project.calls if call not in unwanted]


def _examples(model: Model, prefix: str, in_counts: bool) -> dict[str, str]:
    """Return the files that are for the user to edit. A blank detector's only application is the one that learns."""
    sources = {"application.c": "application.c"}
    if model.learning:
        sources["two_slots.h"] = "../learning/two_slots.h"
        sources["application.c" if model.is_blank else "learning_application.c"] = "../learning/learning_application.c"
    files = {}
    for name, source in sources.items():
        text = example_for(model, source, prefix, in_counts)
        files[name] = text.replace(f'#include "{prefix}.h"', f'#include "model/{prefix}.h"')
    return files


def _takes_floats(call: str) -> bool:
    return call not in ("predict_int", "selftest") and not call.endswith("_i16")


def _is_optional(call: str, main: str) -> bool:
    """Return whether an application that does not decide with this function can do without it."""
    return call in (*SELFTESTS, *MONITOR_CALLS.values()) or (main == "predict_i16" and _takes_floats(call))


def _those_that_fit(project: ModelProject, sizes: dict[str, Footprint]) -> dict[str, Footprint]:
    """Return the optional calls that fit the board. The others are left out."""
    model, board, prefix = project.model, project.board, project.header.prefix
    fitting, of_floats = {}, []
    for call, size in sizes.items():
        x = input_bytes(model, call) * (call != "selftest")
        rows, y = (0, 0) if call in SELFTESTS else (FEWEST_ROWS * row_bytes(model, call), FLOAT_BYTES * model.n_outputs)
        if size.flash + rows + HARNESS_FLASH <= board.flash and size.ram + x + y + HARNESS_RAM <= board.ram:
            fitting[call] = size
            continue
        project.leave_out(call)
        if _takes_floats(call) and "predict_i16.c" in project.files:
            of_floats.append(f"{prefix}_{call}")
        else:
            warn(
                f"{prefix}_{call} was not run: it takes {size.flash:,} bytes of flash and {size.ram + x:,} of RAM, "
                f"which leaves no room on {board.name}. Do not call it there."
            )
    if of_floats:
        note(f"{board.name} has no room for these functions of floats, so they were not run: {', '.join(of_floats)}.")
    return fitting


def _rows_that_fit(board: Board, model: Model, sizes: dict[str, Footprint]) -> int:
    harness = HARNESS_FLASH + REDUCING_FLASH * bool(model.inputs.orders)
    return min(
        min(board.flash - size.flash - harness, max(MAX_ROW_BYTES, FEWEST_ROWS * row_bytes(model, call)))
        // row_bytes(model, call)
        for call, size in sizes.items()
        if call not in SELFTESTS
    )


def _rows_source(reference: Reference, calls: Iterable[str]) -> str:
    """Return the C tables of test rows. Each image links only the table that it reads."""

    def table(declaration: str, rows: list[list[str]]) -> str:
        return (
            f"const {declaration}[] BOARD_FLASH = {{\n" + "".join(f"    {', '.join(row)},\n" for row in rows) + "};\n"
        )

    parts = [
        '/* Generated rows, spread like those of training. */\n#include <math.h>\n\n#include "board.h"\n',
        f"const size_t n_rows = {len(reference.x)};\n",
    ]
    if any(_takes_floats(call) and call not in SELFTESTS for call in calls):
        floats = [["NAN" if np.isnan(value) else f"{value!s}f" for value in row] for row in reference.x]
        parts.append(table("float x_rows", floats))
    if reference.counts is not None:
        parts.append(table("int16_t count_rows", reference.counts.astype(str).tolist()))
    if reference.q is not None:
        parts.append(table("int16_t q_rows", reference.q.astype(str).tolist()))
    return "\n".join(parts)


def _run_all(project: ModelProject, reference: Reference, sizes: dict[str, Footprint]) -> dict[str, Run]:
    board, runs = project.board, dict[str, Run]()
    counter = (shipped("firmware_stubs") / "common/counter.c").read_text("utf-8")
    project.add({"rows.c": _rows_source(reference, sizes), "counter.c": counter})
    project.tests.append("counter")
    project.make(*(f"{test}.elf" for test in project.tests), "emulator")
    if board.unit:
        check_counter(project.run("counter"))
    for call, size in sizes.items():
        advance(f"Emulating {board.name}", len(runs), len(sizes))
        runs[call] = project.run_test(call, size)
    advance(f"Emulating {board.name}", len(runs), len(sizes))
    return runs


def _report(call: str, size: Footprint, run: Run) -> CallReport:
    cost = run.cost("learn" if call == "learn_i16" else call, counted=call not in SELFTESTS)
    return CallReport(
        flash=size.flash,
        ram=size.ram - size.stack + cost.stack,
        stack=cost.stack,
        mean_count=cost.mean_count,
        max_count=max(cost.counts, default=None),
        image_flash=run.size.flash,
        image_ram=run.size.ram + cost.stack,
    )


def _refuse_foreign_project(folder: Path, prefix: str) -> None:
    """Raise if writing the project of the header `prefix` here could replace a file of the user."""
    check_replaceable(folder / "model" / f"{prefix}.h", "C export")
    if folder.is_dir() and not (folder / "elm.h").exists():
        sources = [path.name for path in folder.iterdir() if path.name == "Makefile" or path.suffix in (".c", ".mk")]
        if sources:
            raise EdgeElmError(
                f"{folder} holds another project ({min(sources)}). Choose a new folder with -o, or use --force."
            )


def _keep_project(project: ModelProject, folder: Path, examples: Iterable[str]) -> None:
    """Copy the sources and the images to the user's folder. An example that was edited there stays as it is."""
    files = project.files | {image.name: image.read_bytes() for image in sorted(project.folder.glob("*.elf"))}
    record, fresh = folder / AS_WRITTEN, {name: _line(name, files[name]) for name in examples}
    unedited = [*fresh.values(), *(record.read_bytes().splitlines(keepends=True) if record.exists() else [])]
    for example in (folder / name for name in fresh):
        if example.exists() and _line(example.name, example.read_bytes()) not in unedited:
            del files[example.name]
            note(f"Kept your {example}; see that it includes this model's header, or delete it to get a fresh one.")
    files[AS_WRITTEN] = b"".join(fresh.values())
    write_files({folder / name: content for name, content in files.items()})


def _line(name: str, content: bytes) -> bytes:
    return f"{sha256(content).hexdigest()}  {name}\n".encode()
