import json
import math
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgeelm.cli.options import COUNT, PATH, hop_option, monitor_option, precision_option, reading_options
from edgeelm.errors import UsageError, warn
from edgeelm.files import shipped
from edgeelm.progress import listening

if TYPE_CHECKING:
    from edgeelm.cli.live_view import LiveView


def _print_unit(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo((shipped("firmware_stubs") / "examples" / "edgeelm.service").read_text("utf-8"), nl=False)
        context.exit()


@click.command()
@click.argument("model_path", metavar="MODEL", type=PATH)
@click.argument("source", metavar="[PORT|-|FILE]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Write a line of JSON for each decision, even on a terminal.")
@click.option("--state", type=PATH, metavar="FILE", help="Keep the monitor and what was learned here, across restarts.")
@click.option("--learn", is_flag=True, help="Let a blank detector learn the first samples as healthy, and then watch.")
@click.option("--baud", type=COUNT, default=115200, show_default=True, metavar="N", help="The port's speed.")
@click.option(
    "--silence",
    type=click.FloatRange(min=0),
    metavar="S",
    help="Seconds without a sample that are a sensor fault, or 0 for never. Default: five usual waits, and at least 3.",
)
@click.option("--any-rate", is_flag=True, help="Take samples at any pace, as when a recording is replayed.")
@click.option("--trigger", type=float, metavar="X", help="Start a clip when a channel leaves its rest by this much.")
@click.option("--proba", is_flag=True, help="Add each class's probability.")
@click.option("--explain", is_flag=True, help="Add each feature's part of a detector's score.")
@click.option("--interval", type=float, metavar="P", help="Add low and high, which hold this share of true values.")
@monitor_option
@hop_option
@precision_option
@reading_options
@click.option(
    "--unit",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_unit,
    help="Show a systemd unit that runs this as a service, and exit.",
)
def command(
    model_path: Path,
    source: str | None,
    as_json: bool,
    state: Path | None,
    baud: int,
    silence: float | None,
    any_rate: bool,
    reading: dict[str, Any],
    **chosen: Any,
) -> None:
    """Run a model live, on samples from a serial port, a pipe or a file.

    MODEL is an .elm file or an exported .onnx file. A line is one sample, such as 1,2,3 or x:1 y:2 z:3.

    A terminal shows a live view. Anything else gets a line of JSON for each decision, with the columns of
    predict --steady, and a line for each event, such as a lost port. Ctrl-C stops it.

    \b
    Examples:
      edgeelm run pump.elm /dev/ttyACM0
      ./read_sensor | edgeelm run pump.onnx - --json >> pump.log
      edgeelm run blank.elm COM3 --learn --state pump.state
    """
    from edgeelm.cli.live_view import LiveView
    from edgeelm.data.options import with_reading
    from edgeelm.live.graph import open_model
    from edgeelm.live.service import Service
    from edgeelm.live.sources import Source
    from edgeelm.live.stream import Stream

    if source is None and sys.stdin.isatty():
        raise UsageError("Name a serial port or a file, or pipe the samples in. To type them, give - as the source.")
    model = with_reading(open_model(model_path), **reading)
    has_view = sys.stdout.isatty() and not as_json
    chosen["proba"] |= has_view and model.task == "classify"
    service = Service(Stream(model, **chosen), state, silence, any_rate)
    if chosen["learn"] and not state:
        warn("What is learned will be lost when this stops. To keep it, add --state FILE.")
    if service.stream.model.is_blank and not chosen["learn"]:
        warn("This detector is not ready, so it names causes and never alarms. To commission it, add --learn.")
    with (
        closing(Source(source or "-", baud)) as opened,
        _stopping_with(service.stop),
        closing(service.lines(opened)) as moments,
    ):
        if has_view:
            _show(LiveView(service, f"{model_path} on {opened.name}"), moments)
        else:
            for lines in filter(None, moments):
                click.echo("\n".join(map(_as_json, lines)))


def _as_json(line: dict[str, Any]) -> str:
    """Return one line of JSON, which has no NaN or infinity."""
    broken = [key for key, value in line.items() if isinstance(value, float) and not math.isfinite(value)]
    return json.dumps(line | dict.fromkeys(broken))


def _show(view: "LiveView", moments: Iterator[list[dict[str, Any]]]) -> None:
    with listening(view), warnings.catch_warnings():  # text that went past the view would be drawn over
        warnings.showwarning = view.warning
        try:
            for lines in moments:
                view.show(lines)
        finally:
            view.draw()


@contextmanager
def _stopping_with(stop: Callable[[], None]) -> Iterator[None]:
    """Let Ctrl-C and systemd end the service between two windows, where its state is whole."""
    earlier = {number: signal.signal(number, lambda *_: stop()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
