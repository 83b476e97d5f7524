"""Options that mean the same in every command."""

import re
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
COUNT = click.IntRange(min=1)
COUNT.name = "whole number"
READING = "sep decimal skip_rows encoding time_unit layout"
SPEED = "rpm rpm_from"


def _gains(text: str) -> list[float]:
    return [float(gain) for gain in text.split(",")]


model_argument = click.argument("model_path", metavar="[MODEL]", default="model.elm", type=PATH)
keep_examples_option = click.option(
    "--keep-examples", is_flag=True, help="Store up to 1,000 real rows in the model file, for the report's charts."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object instead of text.")
force_option = click.option(
    "--force", is_flag=True, help="Replace even another kind of file, or a model that has learned since it was trained."
)
precision_option = click.option(
    "--precision",
    type=click.Choice(["float32", "int"]),
    help="The arithmetic of the generated C. Default: what the model was sized for, or else float32.",
)
counts_option = click.option(
    "--counts-per-unit",
    type=_gains,
    metavar="X[,X...]",
    help="The sensor's gain, for all channels or for each, where the files hold physical units and the chip counts.",
)
board_option = click.option(
    "--board",
    metavar="NAME",
    help="cortex-m0, cortex-m4f, cortex-m33, cortex-m55, rv32imc, atmega328p, aarch64, armv7, or a board folder.",
)
data_argument = click.argument("data", nargs=-1, required=True, type=PATH)
normal_option = click.option(
    "--normal",
    multiple=True,
    metavar="LABEL",
    help="For a detector, a label that means healthy. Default: any like normal, ok or 0, and those of training.",
)
hop_option = click.option("--hop", type=COUNT, metavar="N", help="Samples from one window's start to the next one's.")
features_option = click.option(
    "--features",
    metavar="NAME[,NAME...]|auto",
    help="What to compute from each window: any of stats, ranges, slices, bands, spectrogram, envelope, conv, "
    "correlations, counts, orders. By default train and tune choose, and a detector takes stats,bands.",
)
seed_option = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, metavar="N", help="The same seed gives the same model."
)


def _settings(_ctx: click.Context, _param: click.Parameter, given: tuple[str, ...]) -> dict[str, float]:
    pairs = [each.partition("=") for text in given for each in text.split(",")]
    try:
        return {name.strip(): float(value) for name, _, value in pairs}
    except ValueError:
        raise click.BadParameter("write a name and a number, as in memory=16.") from None


monitor_option = click.option(
    "--monitor",
    multiple=True,
    metavar="NAME=X",
    callback=_settings,
    help="Override a setting of the monitor: memory, alarm, clear; switch, unknown; sensors.",
)


def _choice(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> str | dict[str, float]:
    switches = {"on", "off"}.intersection(given)
    if switches and len(set(given)) > 1:
        raise click.BadParameter("give on, or off, or settings. Any setting turns the monitor on.")
    return given[0] if switches else _settings(ctx, param, given)


monitor_choice_option = click.option(
    "--monitor",
    multiple=True,
    metavar="on|off|NAME=X",
    callback=_choice,
    help="off: no monitor, and none charged to the budget. on: one even for a table whose rows have no order. "
    "Or override a setting: memory, alarm, clear; switch, unknown; sensors.",
)


class InSections(click.Command):
    """A command whose help lists its options under headings. `sections` gives each heading's parameter names."""

    def __init__(self, *args: Any, sections: dict[str, str], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.sections = sections

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        options = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        records = {option.name: record for option in options if (record := option.get_help_record(ctx))}
        headed = {heading: [records.pop(name) for name in names.split()] for heading, names in self.sections.items()}
        for heading, rows in {"Options": list(records.values()), **headed}.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


class AutoOr(click.ParamType):
    def __init__(self, number: click.ParamType, name: str) -> None:
        self.number, self.name = number, name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return "auto" if str(value).lower() == "auto" else self.number.convert(value, param, ctx)

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return f"{self.name}|auto"


class ByteCount(click.ParamType):
    name = "size"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([km]?)(?:i?b)?", str(value).strip().lower())
        if not match or not (size := int(float(match[1]) * 1024 ** ["", "k", "m"].index(match[2]))):
            self.fail(f"{value!r} is not a size. Write bytes as 512, 4k or 1.5m; k is 1,024.", param, ctx)
        return size


def _with_options(command: Callable[..., Any], options: list[Any]) -> Callable[..., Any]:
    for option in reversed(options):
        command = option(command)
    return command


def speed_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that give the shaft's speed, as `rpm` and `rpm_from`."""
    options = [
        click.option("--rpm", metavar="N|COL", help="The shaft's speed, in turns a minute: a constant, or a column."),
        click.option(
            "--rpm-from", metavar="REGEX", help=r"Take the speed from each file's path instead, as with '(\d+)rpm'."
        ),
    ]
    return _with_options(command, options)


def context_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that name a model's slow readings and its orders."""
    options = [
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
    ]
    return _with_options(command, options)


def reading_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that overrule how files are read. The command gets them as one dictionary, `reading`."""
    units = click.Choice(["ns", "us", "ms", "s", "min", "h", "d", "auto"])
    options = [
        click.option(
            "--sep", metavar="CHAR", help="What separates the cells of a text file: a character, tab or space."
        ),
        click.option("--decimal", metavar=".|,", help="The decimal mark, where the numbers do not show it."),
        click.option("--skip-rows", type=click.IntRange(min=0), metavar="N", help="Lines to skip above the header."),
        click.option("--encoding", metavar="NAME", help="The encoding of a text file, such as utf-8 or cp1251."),
        click.option("--time-unit", type=units, help="The unit of a column of times that does not state one."),
        click.option(
            "--layout",
            type=click.Choice(["auto", "bare"]),
            help="bare takes text as plain rows and columns, and looks for no prefixes, counters or names of sensors.",
        ),
        speed_options,
    ]

    @wraps(command)
    def with_dictionary(**chosen: Any) -> Any:
        reading = {name: chosen.pop(name) for name in f"{READING} {SPEED}".split()}
        return command(reading=reading, **chosen)

    return _with_options(with_dictionary, options)


def data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add to a command the options that become `DataOptions`, under the names of its fields."""
    options = [
        click.option(
            "--target",
            multiple=True,
            metavar="COL",
            help="The column to predict, by name or by position from 1. Repeat for several. Default: the last.",
        ),
        click.option("--drop", multiple=True, metavar="COL", help="A column to leave out. Repeat for several."),
        click.option("--keep", multiple=True, metavar="COL", help="An input that looks like a clock or an ID."),
        click.option(
            "--task",
            type=click.Choice(["auto", "classify", "regress", "anomaly", "forecast"]),
            default="auto",
            help="Default: classify or regress, as the target suggests.",
        ),
        normal_option,
        click.option("--group", metavar="COL", help="Validate on whole groups of this column, such as a pump's id."),
        click.option(
            "--group-from", metavar="REGEX", help=r"Take the group from each file's path instead, as with 'user\d+'."
        ),
        click.option("--window", type=COUNT, metavar="N", help="Cut recordings into windows of N samples."),
        hop_option,
        click.option("--sample-rate", type=float, metavar="HZ", help="Samples a second, where the files state none."),
        click.option(
            "--clips",
            is_flag=True,
            help="Each file, block between blank lines or wide line is one example.",
        ),
        click.option("--channels", type=COUNT, metavar="N", help="A recording's channels, as in each line of --clips."),
        click.option("--lags", type=COUNT, metavar="N", help="Past values that a forecast starts from."),
        click.option("--horizon", type=COUNT, metavar="N", help="Steps to forecast."),
        click.option("--time", metavar="COL", help="The time column of a series, if it is not found by itself."),
        context_options,
    ]
    return _with_options(command, options)
