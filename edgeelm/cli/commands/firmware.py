from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeelm.cli.options import PATH, board_option, force_option, json_option, model_argument, precision_option
from edgeelm.cli.terminal import aligned, show
from edgeelm.errors import EdgeElmError

if TYPE_CHECKING:
    from edgeelm.firmware.emulation import Firmware


@click.command()
@model_argument
@board_option
@precision_option
@click.option("--frozen", is_flag=True, help="Leave out the learning code of a --learnable model.")
@click.option("--name", metavar="NAME", help="Of the header and its symbols (default: the model file's).")
@click.option("-o", "--output", "directory", metavar="DIR", type=PATH, help="Where to write (default: NAME-BOARD).")
@force_option
@json_option
def command(
    model_path: Path,
    board: str | None,
    precision: str | None,
    frozen: bool,
    name: str | None,
    directory: Path | None,
    force: bool,
    as_json: bool,
) -> None:
    """Build the model for a board and prove it in an emulator.

    It runs test rows through real images, and reports parity, flash, RAM with the measured stack, and instructions
    (cycles on AVR) an inference. It leaves a folder that builds with make, with an application to fill in.

    \b
    Example:
      edgeelm firmware --board cortex-m0 --precision int
    """
    from edgeelm.firmware.emulation import build_firmware, chosen_board
    from edgeelm.runtime.loading import load

    model = load(model_path).frozen() if frozen else load(model_path)
    target, name = chosen_board(model, board), name or model_path.stem
    firmware = build_firmware(model, target, precision, directory or f"{name}-{target.name}", name, force=force)
    show(asdict(firmware), _lines(firmware), as_json)
    if not firmware.parity.passed:
        raise EdgeElmError(f"On {target.name}: {'; '.join(firmware.parity.problems)}. Do not deploy this build.")
    if firmware.learning and not firmware.learning.passed:
        raise EdgeElmError(f"On {target.name} the model does not learn what it does in Python. Do not deploy it.")


def _lines(firmware: "Firmware") -> list[str]:
    unit = firmware.unit
    rows = [["Function", "Flash", "RAM", "Stack", *([f"Mean {unit}", "Most"] if unit else [])]]
    for name, call in firmware.calls.items():
        counts = (call.mean_count, call.max_count) if unit else ()
        figures = (call.flash, call.ram, call.stack, *counts)
        rows.append([f"{firmware.prefix}_{name}", *("" if figure is None else f"{figure:,}" for figure in figures)])
    on_top = f"Your array of inputs takes another {firmware.input_bytes:,} bytes of RAM."
    if firmware.queue_flash:
        on_top = (
            f"The queue of samples takes another {firmware.queue_flash:,} bytes of flash "
            f"and {firmware.input_bytes:,} of RAM."
        )
    return [
        f"{firmware.description}: {firmware.board_flash:,} bytes of flash and {firmware.board_ram:,} of RAM.",
        f"The {firmware.precision} header, built by {firmware.compiler} at -O2, {firmware.parity.describe()}.",
        *([firmware.integer_score.describe()] if firmware.integer_score else []),
        *(firmware.learning.describe() if firmware.learning else []),
        "",
        *aligned(rows),
        "",
        "Each row gives the bytes that one function adds to your program. Its RAM includes its stack.",
        "The functions share their code and constants, so do not add the rows up.",
        on_top,
        f"The {unit} are counted in an emulator, and are not a time on the device."
        if unit
        else "This emulator counts nothing. For speed, run edgeelm bench on the device.",
        f"Wrote {firmware.directory}/: start from {firmware.application}. Its Makefile builds with GCC."
        if firmware.directory
        else "Nothing was written.",
    ]
