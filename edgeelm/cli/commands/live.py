"""The commands that take samples as they arrive: capture and run."""

import json
import math
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import click

import edgeelm
from edgeelm.cli import options
from edgeelm.cli.options import PATH
from edgeelm.cli.terminal import aligned, show
from edgeelm.errors import UsageError, warn
from edgeelm.files import shipped

LEVELS = ("mean", "deviation", "low", "high")


def example_flag(flag: str, file: str, help: str) -> options.Decorator:
    """Return a flag that prints one of the example files and ends the command."""

    def print_it(context: click.Context, _: click.Parameter, wanted: bool) -> None:
        if wanted:
            click.echo((shipped("firmware_stubs") / "examples" / file).read_text("utf-8"), nl=False)
            context.exit()

    return click.option(flag, is_flag=True, is_eager=True, expose_value=False, callback=print_it, help=help)


@click.command()
@click.argument("port")
@click.option("--label", required=True, metavar="NAME", help="What is being recorded. It names the folder.")
@click.option("--seconds", type=float, default=30, show_default=True, metavar="S", help="Ctrl-C stops sooner.")
@options.baud
@click.option("-o", "--output", type=PATH, default="recordings", show_default=True, metavar="DIR", help="The data set.")
@example_flag("--sketch", "Capture.ino", "Show an Arduino sketch that prints samples, and exit.")
@options.as_json
def capture(port: str, label: str, seconds: float, baud: int, output: Path, as_json: bool) -> None:
    """Record the samples that a device prints to a serial port.

    They go to the next file in DIR/NAME/, ready for train. A line is one sample, such as 1,2,3 or x:1 y:2 z:3.

    \b
    Examples:
      edgeelm capture /dev/ttyACM0 --label walking --seconds 30
      edgeelm capture COM3 --label idle
      edgeelm train recordings/
    """
    from edgeelm.jobs.capture import capture

    facts = capture(port, label, seconds, baud, output)
    rate = f" at {facts['sample_rate']:.4g} Hz" if facts["sample_rate"] else ""
    levels = [[channel["name"], *(f"{channel[key]:.5g}" for key in LEVELS)] for channel in facts["channels"]]
    lines = [f"Saved {facts['file']}: {facts['samples']:,} samples{rate}.", *aligned([["channel", *LEVELS], *levels])]
    show(facts, lines, as_json)


@click.command()
@options.model
@click.argument("source", metavar="[PORT|-|FILE]", required=False)
@click.option("--json", "as_json", is_flag=True, help="Write a line of JSON for each decision, even on a terminal.")
@click.option("--state", type=PATH, metavar="FILE", help="Keep the monitor and what was learned here, across restarts.")
@click.option("--learn", is_flag=True, help="Let a blank detector learn the first samples as healthy, and then watch.")
@options.baud
@click.option(
    "--silence",
    type=click.FloatRange(min=0),
    metavar="S",
    help="Seconds without a sample that are a sensor fault, or 0 for never. Default: five usual waits, and at least 3.",
)
@click.option("--any-rate", is_flag=True, help="Take samples at any pace, as when a recording is replayed.")
@click.option("--trigger", type=float, metavar="X", help="Start a clip when a channel leaves its rest by this much.")
@options.proba
@options.explain
@options.interval
@options.monitor
@options.hop
@options.precision
@options.reading
@example_flag("--unit", "edgeelm.service", "Show a systemd unit that runs this as a service, and exit.")
def run(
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
    from edgeelm.live.graph import open_model
    from edgeelm.live.service import Service
    from edgeelm.live.sources import Source

    if source is None and sys.stdin.isatty():
        raise UsageError("Name a serial port or a file, or pipe the samples in. To type them, give - as the source.")
    model = edgeelm.with_reading(open_model(model_path), **reading)
    has_view = sys.stdout.isatty() and not as_json
    chosen["proba"] |= has_view and model.task == "classify"
    service = Service(edgeelm.Stream(model, **chosen), state, silence, any_rate)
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
            LiveView(service, f"{model_path} on {opened.name}").follow(moments)
        else:
            for lines in filter(None, moments):
                click.echo("\n".join(map(_as_json, lines)))


def _as_json(line: dict[str, Any]) -> str:
    """Return one line of JSON, which has no NaN or infinity."""
    broken = [key for key, value in line.items() if isinstance(value, float) and not math.isfinite(value)]
    return json.dumps(line | dict.fromkeys(broken))


@contextmanager
def _stopping_with(stop: Callable[[], None]) -> Iterator[None]:
    """Let Ctrl-C and systemd end the service between two windows, where its state is whole."""
    earlier = {number: signal.signal(number, lambda *_: stop()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
