from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edgeelm.cli.options import COUNT, json_option, model_argument
from edgeelm.cli.terminal import aligned, show
from edgeelm.errors import EdgeElmError, UsageError

if TYPE_CHECKING:
    from edgeelm.jobs.verify import Verification


@click.command()
@model_argument
@click.option("--port", metavar="PORT", help="The board's serial port, such as /dev/ttyACM0 or COM3.")
@click.option("--baud", type=COUNT, default=115200, show_default=True, metavar="N", help="The port's speed.")
@click.option("--header", "prints_header", is_flag=True, help="Show the C that the board needs, and exit.")
@click.option("--name", metavar="NAME", help="With --header, the name of the export (default: the model file's).")
@json_option
def command(
    model_path: Path, port: str | None, baud: int, prints_header: bool, name: str | None, as_json: bool
) -> None:
    """Prove the model on your own board, over a serial port.

    The firmware calls NAME_verify from the file that --header shows; an Arduino library has it as the example Verify.
    This sends it generated rows, compares its answers with the model's, and reports cycles, stack and whether it keeps
    up. Integers must agree bit for bit.

    \b
    Examples:
      edgeelm verify pump.elm --header > pump_verify.h
      edgeelm verify pump.elm --port /dev/ttyACM0
    """
    from edgeelm.export.examples import verify_header
    from edgeelm.export.naming import noted_prefix
    from edgeelm.jobs.verify import verify
    from edgeelm.runtime.loading import load

    if prints_header == (port is not None):
        raise UsageError("Give either --port, to talk to the board, or --header, for the C that it needs first.")
    if port is None:
        click.echo(verify_header(noted_prefix(name or model_path.stem)), nl=False)
        return
    found = verify(load(model_path), port, baud)
    show(asdict(found), _lines(found), as_json)
    if not found.parity.passed:
        raise EdgeElmError(
            f"On the board: {'; '.join(found.parity.problems)}. Do not deploy this build. Check that the header and "
            "its settings are as exported, and try your compiler's flags with: CFLAGS=... edgeelm check NAME.h"
        )


def _lines(found: "Verification") -> list[str]:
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
