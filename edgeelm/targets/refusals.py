"""Refusing a model that is too large for a board, with the sizes and what to try."""

from collections.abc import Mapping

from edgeelm.export.c import constant_bytes
from edgeelm.export.c.learning import learning_bytes
from edgeelm.ir import Model
from edgeelm.targets.boards import Board
from edgeelm.targets.project import DoesNotFitError
from edgeelm.targets.sizing import MONITOR_CALLS, Footprint, input_bytes

FLOAT_BYTES = 4
CODE_ALLOWANCE = 0.8  # of the flash, left for weights when suggesting a width


def check_constants_fit(model: Model, board: Board, precision: str) -> None:
    """Needs no compiler, which on AVR could not even build such arrays."""
    if (needed := constant_bytes(model, precision)) >= board.flash:
        raise DoesNotFitError(
            f"The model does not fit {board.name}: its constants alone take {needed:,} bytes of flash, and the board "
            f"has {board.flash:,}. {_less_flash(model, board, precision, needed)}"
        )
    if model.learning and precision != "int":
        flash, ram = learning_bytes(model)
        if needed + flash >= board.flash or ram >= 2 * board.ram:
            raise DoesNotFitError(
                f"The model does not fit {board.name}: with learning it takes over {needed + flash:,} bytes of flash "
                f"and about {ram:,} of RAM, and the board has {board.flash:,} and {board.ram:,}. {_LESS_LEARNING}"
            )


def check_calls_fit(model: Model, board: Board, precision: str, sizes: Mapping[str, Footprint]) -> None:
    for call, size in sizes.items():
        buffers = input_bytes(model, call) + FLOAT_BYTES * model.n_outputs
        if size.flash > board.flash or size.ram + buffers > board.ram:
            advice = _less_flash(model, board, precision, size.flash) if size.flash > board.flash else _LESS_RAM
            advice = _LESS_LEARNING if call == "learn" else advice
            if call in MONITOR_CALLS.values():
                advice += " Or train with --monitor off, to do without steady decisions."
            raise DoesNotFitError(
                f"The model does not fit {board.name}: {call} takes {size.flash:,} bytes of flash and "
                f"{size.ram + buffers:,} of RAM with its input and output, and the board has {board.flash:,} and "
                f"{board.ram:,}. {advice}"
            )


def check_image_fits(board: Board, call: str, ram: int) -> None:
    if ram > board.ram:
        raise DoesNotFitError(
            f"The model leaves no room on {board.name}: the test image for {call} needs {ram:,} bytes of RAM, and the "
            f"board has {board.ram:,}. {_LESS_LEARNING if call == 'learn' else _LESS_RAM}"
        )


_LESS_RAM = "Train on fewer inputs (--drop, or a shorter --window), or choose a larger board."
_LESS_LEARNING = (
    "The learning state grows with the square of the width: train with a smaller --hidden, or leave learning out "
    "with --frozen."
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
