"""What a model adds to a linked image, found by compiling alone, and the refusal of one that is too large."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from edgeelm.errors import UsageError
from edgeelm.export.board_file import Board, load_board
from edgeelm.export.c import constant_bytes, to_c_header
from edgeelm.export.c.learning import learning_bytes
from edgeelm.features import WindowFeatures
from edgeelm.files import PathLike, shipped
from edgeelm.firmware.project import DoesNotFitError, Project, Run
from edgeelm.harness.c_protocol import HeaderText
from edgeelm.model import Model
from edgeelm.quantize import learns_from_counts, takes_counts
from edgeelm.runtime.steady import is_monitored

MONITOR_CALLS = {"predict": "monitor_step", "predict_i16": "monitor_step_i16"}  # by `main_call`
FLOAT_BYTES = 4
HARNESS_STACK = 32  # bytes that a test image takes above the function that it calls
CODE_ALLOWANCE = 0.8  # of the flash, left for weights when suggesting a width
LESS_RAM = "Train on fewer inputs (--drop, or a shorter --window), or choose a larger board."
LESS_LEARNING = (
    "The learning state grows with the square of the width: train with a smaller --hidden, or leave learning out "
    "with --frozen."
)


@dataclass(frozen=True)
class Footprint:
    """The bytes that one of the model's functions adds to an image.

    The caller's input and output arrays are not in it.
    """

    flash: int  # code, constants and the library functions that they need
    ram: int  # static data and stack
    stack: int  # an upper bound, where `build_firmware` measures


def footprint(model: Model, board: Board | PathLike, precision: str = "float32", call: str | None = None) -> Footprint:
    """Return the flash and RAM that one of the header's functions adds to an image at -O2.

    It needs the board's compiler but no emulator, and the result may exceed the board.

    Parameters
    ----------
    model : Model
        A model from `train`, `load` or an estimator's `to_model`.
    board : str or path
        The name of a board that ships with edgeelm, such as "cortex-m0", or a board folder of your own.
    precision : "float32" or "int"
        The arithmetic of the network.
    call : str, optional
        The function's name without the prefix. By default it is the prediction, from counts where it can be. For a
        model that learns it is "learn" or "learn_i16", which counts the state and all its functions.

    Examples
    --------
    >>> footprint(load("pump.elm"), "cortex-m0", "int").flash < 8192
    True
    """
    board, call = load_board(board), call or learning_call(model, precision) or main_call(model, precision)
    with ModelProject(model, board, precision, to_run=False) as project:
        if call not in project.calls:
            raise UsageError(f'This header has no "{call}" to measure, only {", ".join(project.calls)}.')
        return project.footprints([call])[call]


def queue_footprint(model: Model, board: Board, precision: str) -> Footprint:
    """Return what the queue adds to an image, with its window. A model of tables has none.

    Its stack is left out, because `take` needs less than the decision after it, and `put` is an interrupt's.
    """
    if model.inputs.source == "table":
        return Footprint(0, 0, 0)
    with ModelProject(model, board, precision, to_run=False) as project:
        size = project.footprints(["queue"])["queue"]
    return Footprint(size.flash, size.ram - size.stack, 0)


def main_call(model: Model, precision: str) -> str:
    """Return the function that firmware predicts with."""
    return "predict_i16" if takes_counts(model, precision) else "predict"


def deciding_call(model: Model, precision: str) -> str:
    """Return the function that the example applications decide with."""
    call = main_call(model, precision)
    return MONITOR_CALLS[call] if is_monitored(model) else call


def learning_call(model: Model, precision: str) -> str | None:
    """Return the function that firmware learns with, whose test image also judges, saves and restores; or None."""
    if model.learning is None:
        return None
    return "learn_i16" if learns_from_counts(model, precision) else "learn"


def input_bytes(model: Model, call: str) -> int:
    """Return the size of the arrays that the caller of this function holds."""
    if call.endswith("_i16") and isinstance(stage := model.stages[0], WindowFeatures):
        return stage.count_bytes
    return row_bytes(model, call)


def row_bytes(model: Model, call: str) -> int:
    """Return the flash of one test row for this function."""
    if call == "predict_int":
        return 2 * model.hidden.n_in
    return model.n_inputs * (2 if call.endswith("_i16") else 4)


class ModelProject(Project):
    """A project that holds a model's header. `calls` are its functions that firmware_stubs/calls has a test for."""

    def __init__(self, model: Model, board: Board, precision: str, prefix: str = "model", to_run: bool = True) -> None:
        self.model, self.precision, self._stubs = model, precision, shipped("firmware_stubs") / "calls"
        self.header = header = HeaderText(to_c_header(model, prefix, precision))
        offered = sorted(path.stem for path in self._stubs.glob("*.c") if header.offers(path.stem))
        self.calls = ["learn_i16" if call == "learn" and header.learns_from_counts else call for call in offered]
        files = header.files() | {"calls.h": (self._stubs / "calls.h").read_text("utf-8")}
        files["elm.h"] += f"#define ELM_IS_MONITORED {int(is_monitored(model))}\n"
        super().__init__(board, files, [], to_run=to_run)

    def footprints(self, calls: list[str]) -> dict[str, Footprint]:
        """Add the tests of these functions, and return what each function takes when it is linked alone."""
        for call in calls:
            source = self._stubs / ("learn.c" if call == "learn_i16" else f"{call}.c")
            self.add({f"{call}.c": source.read_text("utf-8")})
        self.tests += calls
        self.make(*(f"{call}.alone" for call in calls))
        found = {}
        for call in calls:
            size, stack = self.size(f"{call}.alone"), self._stack_bound(call)
            static = size.ram // 4 * 4  # odd bytes are the linker script's padding
            found[call] = Footprint(size.flash, static + stack, stack)
        return found

    def check_fit(self, sizes: Mapping[str, Footprint]) -> None:
        """Raise unless each of these functions fits the board, with its input and its output."""
        model, board = self.model, self.board
        for call, size in sizes.items():
            ram = size.ram + input_bytes(model, call) + FLOAT_BYTES * model.n_outputs
            if size.flash <= board.flash and ram <= board.ram:
                continue
            advice = _less_flash(model, board, self.precision, size.flash) if size.flash > board.flash else LESS_RAM
            advice = LESS_LEARNING if call.startswith("learn") else advice
            if call in MONITOR_CALLS.values():
                advice += " Or train with --monitor off, to do without steady decisions."
            raise DoesNotFitError(
                f"The model does not fit {board.name}: {call} takes {size.flash:,} bytes of flash and {ram:,} of RAM "
                f"with its input and output, and the board has {board.flash:,} and {board.ram:,}. {advice}"
            )

    def run_test(self, call: str, size: Footprint) -> Run:
        """Run the test image of a function, unless its stack would grow into its data."""
        self.make(f"{call}.elf")
        board, ram = self.board, self.size(f"{call}.elf").ram + size.stack + HARNESS_STACK
        if ram > board.ram:
            raise DoesNotFitError(
                f"The model leaves no room on {board.name}: the test image for {call} needs {ram:,} bytes of RAM, and "
                f"the board has {board.ram:,}. {LESS_LEARNING if call.startswith('learn') else LESS_RAM}"
            )
        return self.run(call)

    def _stack_bound(self, call: str) -> int:
        """Return the deepest path of calls, from the compiler's figure for a frame and the board's for library code."""
        frames: dict[str, int] = {}
        usage = (self.folder / f"{call}.su").read_text(errors="replace")
        for name, size in re.findall(r":(\w+)[\w.]*\t(\d+)\t", usage):  # a clone of f is f.constprop.0 or the like
            frames[name] = max(int(size), frames.get(name, 0))
        callees = {name: named - {name} for name, named in self.toolchain.callees(self.folder, call).items()}
        own = {name for name in callees if name.split(".")[0] in frames}
        functions = callees.keys() | {"memcpy", "memmove", "memset"}  # a board may leave these out of the link

        @cache
        def depth(name: str) -> int:
            if name not in own:
                return self.toolchain.board.library_stack
            return frames[name.split(".")[0]] + max(map(depth, callees[name] & functions), default=0)

        # A function that nothing names is called through a pointer, perhaps from the deepest point.
        indirect = own.difference({"call"}, *callees.values())
        return depth("call") + max(map(depth, indirect), default=0)


def check_constants_fit(model: Model, board: Board, precision: str) -> None:
    """Refuse a model whose constants alone overflow the board.

    This needs no compiler, which on AVR could not even build such arrays.
    """
    if (needed := constant_bytes(model, precision)) >= board.flash:
        raise DoesNotFitError(
            f"The model does not fit {board.name}: its constants alone take {needed:,} bytes of flash, and the board "
            f"has {board.flash:,}. {_less_flash(model, board, precision, needed)}"
        )
    if model.learning and (precision != "int" or learns_from_counts(model, precision)):
        flash, ram = learning_bytes(model)
        if needed + flash >= board.flash or ram >= 2 * board.ram:
            raise DoesNotFitError(
                f"The model does not fit {board.name}: with learning it takes over {needed + flash:,} bytes of flash "
                f"and about {ram:,} of RAM, and the board has {board.flash:,} and {board.ram:,}. {LESS_LEARNING}"
            )


def _less_flash(model: Model, board: Board, precision: str, needed: int) -> str:
    width = int(model.n_hidden * CODE_ALLOWANCE * board.flash / needed)
    ways = [f"training with --hidden {width} or less" if width else "training on fewer inputs", "a larger board"]
    if model.inputs.source == "recording":  # its features may be what takes the flash
        ways[0] = f"training with --board {board.name}, which chooses features that fit"
    if precision != "int":
        ways.insert(
            0, "--frozen with " * bool(model.learning) + "--precision int, which stores W in a quarter of the bytes"
        )
    return f"Try {'; or '.join(ways)}."
