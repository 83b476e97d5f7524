"""The commands that take a model to a device and prove it there: export, check, bench, firmware and verify."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import edgeelm
from edgeelm.cli import options
from edgeelm.cli.options import PATH
from edgeelm.cli.terminal import aligned, show
from edgeelm.errors import EdgeElmError, UsageError

if TYPE_CHECKING:
    from edgeelm.firmware.emulation import Firmware
    from edgeelm.jobs.verify import Verification

exported_file = click.argument("path", metavar="FILE.onnx|FILE.h", type=PATH)
frozen_option = click.option("--frozen", is_flag=True, help="Leave out the learning code of a --learnable model.")


@click.command()
@options.optional_model
@click.option("--onnx", is_flag=True, help="Write NAME.onnx.")
@click.option("--plain", is_flag=True, help="Make it a graph for other runtimes: one row in, scores out.")
@click.option("--c-header", is_flag=True, help="Write NAME.h.")
@click.option("--c-library", is_flag=True, help="Write a short NAME.h and NAME.c, for many files or other languages.")
@click.option("--loadable", is_flag=True, help="Make the C open its weights at run time, and write NAME.weights.")
@click.option("--weights", type=PATH, metavar="FILE", help="Write the weights here, for firmware that is --loadable.")
@click.option("--arduino", is_flag=True, help="Write a library folder for Arduino and PlatformIO.")
@options.precision
@options.board
@frozen_option
@click.option("--name", metavar="NAME", help="Of the files and C symbols (default: the model file's).")
@options.directory
@options.force
@options.as_json
def export(model_path: Path, frozen: bool, name: str | None, as_json: bool, **chosen: Any) -> None:
    """Write the model as ONNX or C, and check the result.

    With no format chosen, it writes NAME.onnx and NAME.h. If either disagrees with the model, nothing is written.
    NAME.check.npz, written beside them, lets check and bench run on the device.
    --board leaves only that processor's kernels in the header, beside the portable ones.
    An integer header that is far less accurate than the model needs --force.

    \b
    Example:
      edgeelm export --onnx --c-header
      edgeelm export pump.elm --arduino --precision int -o ~/Arduino/libraries
      edgeelm export pump.elm --c-library --loadable
      edgeelm export june.elm --weights june.weights
    """
    model = edgeelm.load(model_path)
    name = model_path.stem if name is None else name
    export = edgeelm.export_model(model.frozen() if frozen else model, name=name, **chosen)
    rows = [(f"Wrote {file.path}", file.parity.describe() if file.parity else "not checked") for file in export.files]
    rows += [(f"Wrote {path}", purpose) for path, purpose in export.companions]
    lines = aligned([*rows, (f"Wrote {export.check_file}", "copy it along, for check and bench")], left=2)
    if export.shape_id:
        lines.append(f"The shape id is {export.shape_id}. Firmware opens only weights that have its own.")
    if export.integer_score:
        lines.append(export.integer_score.describe())
    show(asdict(export), lines, as_json)


@click.command()
@exported_file
@click.option("--weights", type=PATH, metavar="FILE", help="For a loadable header to open (default: FILE.weights).")
@options.as_json
def check(path: Path, weights: Path | None, as_json: bool) -> None:
    """Check that an exported file gives the model's answers here.

    It runs the rows in FILE.check.npz, which export wrote beside the file, and exits with status 1 on a
    mismatch. A header is compiled with $CC and $CFLAGS (default: cc -O2), and a library with its FILE.c.

    \b
    Example:
      edgeelm check model.onnx
      CFLAGS=-Ofast edgeelm check model.h
      edgeelm check firmware/pump.h --weights june.weights
    """
    from edgeelm import harness

    parity = harness.check(path, weights)
    show({"file": path, **asdict(parity)}, [f"{weights or path} {parity.describe()}"], as_json)
    if not parity.passed:
        raise EdgeElmError(f"{path}: {'; '.join(parity.problems)}. Do not deploy it as built here; export it again.")


@click.command()
@exported_file
@click.option("--threads", type=click.IntRange(1, 256), default=1, metavar="N", help="For onnxruntime (default: 1).")
@options.as_json
def bench(path: Path, threads: int, as_json: bool) -> None:
    """Measure an exported file's latency and throughput here.

    It times the rows in FILE.check.npz, which export wrote beside the file. A header is compiled with $CC and
    $CFLAGS (default: cc -O3 -march=native).

    \b
    Example:
      edgeelm bench model.onnx --threads 4
      edgeelm bench model.h
    """
    from edgeelm import harness

    speed = harness.bench(path, threads)
    times = f"typically {speed.p50_us:,.2f} µs; 99 in 100 take under {speed.p99_us:,.2f} µs"
    rows = [
        ("One row", f"{times} ({speed.calls:,} warm calls)"),
        ("Batch", f"{speed.rows_per_second:,.0f} rows/s ({speed.batch_rows:,} rows at a time)"),
        ("Load", "none: it is compiled in" if speed.load_ms is None else f"{speed.load_ms:,.1f} ms"),
        ("Threads", speed.threads),
        ("CPU", speed.cpu),
        ("Runtime", speed.runtime),
    ]
    show({"file": path, **asdict(speed)}, aligned(rows, left=2), as_json)


@click.command()
@options.optional_model
@options.board
@options.precision
@frozen_option
@click.option("--name", metavar="NAME", help="Of the header and its symbols (default: the model file's).")
@click.option("-o", "--output", "directory", metavar="DIR", type=PATH, help="Where to write (default: NAME-BOARD).")
@options.force
@options.as_json
def firmware(
    model_path: Path,
    board: str | None,
    frozen: bool,
    name: str | None,
    directory: Path | None,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Build the model for a board and prove it in an emulator.

    It runs test rows through real images, and reports parity, flash, RAM with the measured stack, and instructions
    (cycles on AVR) an inference. It leaves a folder that builds with make, with an application to fill in.

    \b
    Example:
      edgeelm firmware --board cortex-m0 --precision int
    """
    from edgeelm.firmware.emulation import build_firmware, chosen_board

    model = edgeelm.load(model_path)
    model = model.frozen() if frozen else model
    target, name = chosen_board(model, board), name or model_path.stem
    built = build_firmware(model, target, directory=directory or f"{name}-{target.name}", name=name, **chosen)
    show(asdict(built), _firmware_lines(built), as_json)
    if not built.parity.passed:
        raise EdgeElmError(f"On {target.name}: {'; '.join(built.parity.problems)}. Do not deploy this build.")
    if built.learning and not built.learning.passed:
        raise EdgeElmError(f"On {target.name} the model does not learn what it does in Python. Do not deploy it.")


def _firmware_lines(firmware: "Firmware") -> list[str]:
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
    written = ["Nothing was written."]
    if firmware.directory:
        headers = f"two_slots.h and model/{firmware.prefix}.h" if firmware.learning else f"model/{firmware.prefix}.h"
        written = [
            f"Wrote {firmware.directory}/: start from {firmware.application}. Its Makefile builds with GCC.",
            f"Your own project needs only that file, with {headers}. The rest is for the emulated board.",
        ]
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
        *written,
    ]


@click.command()
@options.optional_model
@click.option("--port", metavar="PORT", help="The board's serial port, such as /dev/ttyACM0 or COM3.")
@options.baud
@click.option("--header", is_flag=True, help="Show the C that the board needs, and exit.")
@click.option("--name", metavar="NAME", help="With --header, the name of the export (default: the model file's).")
@options.as_json
def verify(model_path: Path, port: str | None, baud: int, header: bool, name: str | None, as_json: bool) -> None:
    """Prove the model on your own board, over a serial port.

    The firmware calls NAME_verify from the file that --header shows; an Arduino library has it as the example Verify.
    This sends it generated rows, compares its answers with the model's, and reports cycles, stack and whether it keeps
    up. Integers must agree bit for bit.

    \b
    Examples:
      edgeelm verify pump.elm --header > pump_verify.h
      edgeelm verify pump.elm --port /dev/ttyACM0
    """
    from edgeelm.export.c.text import noted_prefix
    from edgeelm.export.examples import verify_header
    from edgeelm.jobs.verify import verify

    if header == (port is not None):
        raise UsageError("Give either --port, to talk to the board, or --header, for the C that it needs first.")
    if port is None:
        click.echo(verify_header(noted_prefix(name or model_path.stem)), nl=False)
        return
    found = verify(edgeelm.load(model_path), port, baud)
    show(asdict(found), _verification_lines(found), as_json)
    if not found.parity.passed:
        raise EdgeElmError(
            f"On the board: {'; '.join(found.parity.problems)}. Do not deploy this build. Check that the header and "
            "its settings are as exported, and try your compiler's flags with: CFLAGS=... edgeelm check NAME.h"
        )


def _verification_lines(found: "Verification") -> list[str]:
    clock = found.cycles_per_second
    rows = [["", "Median cycles", "Most", "Median time", "Stack"]]
    for name, call in found.calls.items():
        median, most, stack = ("-" if figure is None else f"{figure:,}" for figure in asdict(call).values())
        time = f"{1000 * call.median_cycles / clock:,.3f} ms" if call.median_cycles and clock else "-"
        rows.append([name, median, most, time, stack])
    lines = [
        f"The board's {found.precision} model {found.model_id}: {found.parity.describe()}.",
        "",
        *aligned(rows),
        "",
    ]
    if all(call.stack is None for call in found.calls.values()) and found.parity.passed:
        lines.append("To have the stack measured, give the firmware's port a stack_limit.")
    if found.learns:
        lines.append("Learning was not run, and its time comes on top.")
    return [*lines, _pace_in_words(found)]


def _pace_in_words(found: "Verification") -> str:
    pace = found.pace
    if pace is None:
        is_timed = found.cycles_per_second and all(call.max_cycles for call in found.calls.values())
        cause = "the model has no sample rate" if is_timed else "the board has no running counter, or states no clock"
        return f"Whether it keeps up is not known, since {cause}."
    share = f"it takes {pace.load:.1%} of the processor at {found.cycles_per_second / 1e6:g} MHz"
    if pace.load >= 1:
        longer_hop = "raise NAME_HOP, " * bool(pace.queue_samples)
        return f"It does NOT keep up: {share}. Compile with -O2, {longer_hop}or train with --instructions."
    if not pace.queue_samples:
        return f"It keeps up: {share}."
    waiting = f"{pace.waiting_samples:,} samples arrive during the slowest decision"
    if pace.keeps_up:
        return f"It keeps up: {share}. {waiting}, and the queue holds {pace.queue_samples:,}."
    return f"It does NOT keep up: {waiting}, and the queue holds {pace.queue_samples:,}. Raise NAME_QUEUE_SAMPLES."
