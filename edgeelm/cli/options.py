"""The arguments and options that several commands share, as decorators."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
COUNT.name = "whole number"
OF_TEXT = "sep decimal skip_rows encoding time_unit layout"  # the parameters that say how a text file is read


def together(*decorators: Decorator) -> Decorator:
    """Return one decorator that adds several options, in this order."""

    def add(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return add


def take(chosen: dict[str, Any], *names: str) -> dict[str, Any]:
    """Remove some of a command's parameters from `chosen`, and return them."""
    return {name: chosen.pop(name) for name in names}


def list_of(number: click.ParamType) -> Callable[[str], list[Any]]:
    """Return the type of an option that takes numbers with commas between them."""
    return lambda text: [number(word.strip()) for word in text.split(",")]


def output(default: str, help: str) -> Decorator:
    return click.option("-o", "--output", type=PATH, default=default, show_default=True, help=help)


def monitor_settings(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = [each.partition("=") for text in given for each in text.split(",")]
    try:
        return {name.strip(): float(value) for name, _, value in pairs}
    except ValueError:
        raise click.BadParameter("write a name and a number, as in memory=16.") from None


def _gathering_reading(command: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(command)
    def with_dictionary(**chosen: Any) -> Any:
        reading = take(chosen, *OF_TEXT.split(), "rpm", "rpm_from")
        return command(reading=reading, **chosen)

    return with_dictionary


model = click.argument("model_path", metavar="MODEL", type=PATH)
data = click.argument("data", nargs=-1, required=True, type=PATH)
optional_model = click.argument("model_path", metavar="[MODEL]", default="model.elm", type=PATH)
keep_examples = click.option(
    "--keep-examples", is_flag=True, help="Store up to 1,000 real rows in the model file, for the report's charts."
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")
force = click.option(
    "--force", is_flag=True, help="Replace even another kind of file, or a model that has learned since it was trained."
)
precision = click.option(
    "--precision",
    type=click.Choice(["float32", "int"]),
    help="The arithmetic of the generated C. Default: what the model was sized for, or else float32.",
)
counts_per_unit = click.option(
    "--counts-per-unit",
    type=list_of(click.FLOAT),
    metavar="X[,X...]",
    help="The sensor's gain, for all channels or for each, where the files hold physical units and the chip counts.",
)
board = click.option(
    "--board",
    metavar="NAME",
    help="cortex-m0, cortex-m4f, cortex-m33, cortex-m55, rv32imc, atmega328p, aarch64, armv7, or a board folder.",
)
normal = click.option(
    "--normal",
    multiple=True,
    metavar="LABEL",
    help="For a detector, a label that means healthy. Default: any like normal, ok or 0, and those of training.",
)
hop = click.option("--hop", type=COUNT, metavar="N", help="Samples from one window's start to the next one's.")
features = click.option(
    "--features",
    metavar="NAME[,NAME...]|auto",
    help="What to compute from each window: any of stats, ranges, slices, bands, spectrogram, envelope, conv, "
    "correlations, counts, orders. By default train and tune choose, and a detector takes stats,bands.",
)
seed = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="The same seed gives the same model."
)
balanced = click.option("--balanced", is_flag=True, help="Give rare classes as much weight as common ones.")
baud = click.option("--baud", type=COUNT, default=115200, show_default=True, metavar="N", help="The port's speed.")
directory = click.option(
    "-o", "--output", "directory", metavar="DIR", type=PATH, default=".", help="Where to write (default: .)."
)
proba = click.option("--proba", is_flag=True, help="Add each class's probability.")
explain = click.option("--explain", is_flag=True, help="Add each feature's part of a detector's score.")
interval = click.option(
    "--interval", type=float, metavar="P", help="Add low and high, which hold this share of true values."
)
monitor = click.option(
    "--monitor",
    multiple=True,
    metavar="NAME=X",
    callback=monitor_settings,
    help="Override a setting of the monitor: memory, alarm, clear; switch, unknown; sensors.",
)
speed = together(
    click.option("--rpm", metavar="N|COL", help="The shaft's speed, in turns a minute: a constant, or a column."),
    click.option(
        "--rpm-from", metavar="REGEX", help=r"Take the speed from each file's path instead, as with '(\d+)rpm'."
    ),
)
context = together(
    click.option(
        "--context",
        multiple=True,
        metavar="COL",
        help="A slow reading, such as a temperature or the load: one value a window. Repeat for several.",
    ),
    click.option(
        "--orders",
        metavar="NAME=X,...",
        help="The faults to name, as multiples of the shaft's speed: outer=3.585,inner=5.415,unbalance=1.",
    ),
    click.option(
        "--bearing",
        metavar="balls=N,ball=D,pitch=D[,angle=A]",
        help="The orders outer, inner and ball, from a bearing's geometry. Both diameters have one unit.",
    ),
)
# These overrule how files are read. The command gets them as one dictionary, `reading`.
reading = together(
    click.option("--sep", metavar="CHAR", help="What separates the cells of a text file: a character, tab or space."),
    click.option("--decimal", metavar=".|,", help="The decimal mark, where the numbers do not show it."),
    click.option("--skip-rows", type=click.IntRange(min=0), metavar="N", help="Lines to skip above the header."),
    click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as utf-8 or cp1251."),
    click.option(
        "--time-unit",
        type=click.Choice(["ns", "us", "ms", "s", "min", "h", "d", "auto"]),
        help="The unit of a column of times that does not state one.",
    ),
    click.option(
        "--layout",
        type=click.Choice(["auto", "bare"]),
        help="bare takes text as plain rows and columns, and looks for no prefixes, counters or names of sensors.",
    ),
    speed,
    _gathering_reading,
)
# These become `DataOptions`, and have the names of its fields.
data_layout = together(
    click.option(
        "--target",
        multiple=True,
        metavar="COL",
        help="The column to predict, by name or by position from 1. Repeat for several. "
        "Default: the one named label, target, class or fault, or else the last.",
    ),
    click.option("--drop", multiple=True, metavar="COL", help="A column to leave out. Repeat for several."),
    click.option("--keep", multiple=True, metavar="COL", help="An input that looks like a clock or an ID."),
    click.option(
        "--task",
        type=click.Choice(["auto", "classify", "regress", "anomaly", "forecast"]),
        default="auto",
        help="Default: classify or regress, as the target suggests.",
    ),
    normal,
    click.option("--group", metavar="COL", help="Validate on whole groups of this column, such as a pump's id."),
    click.option(
        "--group-from", metavar="REGEX", help=r"Take the group from each file's path instead, as with 'user\d+'."
    ),
    click.option("--window", type=COUNT, metavar="N", help="Cut recordings into windows of N samples."),
    hop,
    click.option("--sample-rate", type=float, metavar="HZ", help="Samples a second. It overrides the files' own."),
    click.option("--clips", is_flag=True, help="Each file, block between blank lines or wide line is one example."),
    click.option("--channels", type=COUNT, metavar="N", help="A recording's channels, as in each line of --clips."),
    click.option("--lags", type=COUNT, metavar="N", help="Past values that a forecast starts from."),
    click.option("--horizon", type=COUNT, metavar="N", help="Steps to forecast."),
    click.option("--time", metavar="COL", help="The time column of a series, if it is not found by itself."),
    context,
)
