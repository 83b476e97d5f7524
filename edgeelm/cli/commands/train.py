"""The command `train`. A model records its options as they were typed, so that --like and --fits can repeat them."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

import edgeelm
from edgeelm.cli import options
from edgeelm.cli.options import COUNT, PATH, take
from edgeelm.cli.terminal import aligned, headed, labelled, show
from edgeelm.errors import EdgeElmError, UsageError
from edgeelm.wording import quoted

Typed = dict[str, list[str]]  # the values that were typed for each flag: none for a switch, several if it was repeated

# The headings of the help, each with the parameters that it lists.
SECTIONS = {
    "Reading the data": "target drop keep task group group_from balanced test",
    "Reading text files": options.OF_TEXT,
    "Recordings": "window hop sample_rate clips channels features",
    "Slow readings, and naming faults": "context rpm rpm_from orders bearing",
    "Anomalies and forecasts": "normal false_alarm_rate monitor lags horizon time recursive",
    "The model": "effort n_hidden activation C weight_scale seed",
    "Fitting a chip": "flash ram instructions board precision counts_per_unit",
    "Learning later": "learnable forgetting spare_classes",
    "Other ways to train": "ensemble combine method target_error solver scheduler",
}
# These leave the model's answers as they are.
UNRECORDED = ("like", "fits", "output", "test", "as_json", "force", "scheduler", "keep_examples", "help")
# With --fits, the old model itself stands for these.
OF_THE_SHAPE = (
    *("--hidden", "--activation", "--features", "--counts-per-unit", "--recursive"),
    *("--flash", "--ram", "--instructions", "--board", "--precision"),
    *("--learnable", "--forgetting", "--spare-classes"),
    *("--method", "--ensemble", "--combine", "--target-error", "--solver"),
)


class TrainCommand(click.Command):
    """A command that lists its options under headings, and can repeat those of an earlier model.

    Its function gets two more parameters. `earlier` is the model named by --like or --fits, if any, and `typed`
    holds the options that shape the new model.
    """

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shown = [param for param in self.get_params(ctx) if isinstance(param, click.Option)]
        records = {option.name: record for option in shown if (record := option.get_help_record(ctx))}
        sections = {heading: [records.pop(name) for name in names.split()] for heading, names in SECTIONS.items()}
        for heading, rows in {"Options": list(records.values()), **sections}.items():
            with formatter.section(heading):
                formatter.write_dl(rows)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        flags = {
            param.name: max(param.opts, key=len)
            for param in self.params
            if isinstance(param, click.Option) and param.name not in UNRECORDED
        }
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        typed = {flags[param.name]: _texts(values[param.name or ""]) for param in given if param.name in flags}
        fits, earlier = isinstance(values.get("fits"), str), None
        if fits and isinstance(values.get("like"), str):
            raise UsageError("--fits repeats the old model's options too. Leave out --like.")
        if isinstance(name := values.get("fits" if fits else "like"), str):
            earlier = edgeelm.load(name)
            needs_none = fits and "options" not in earlier.training
            recorded = {} if needs_none else _recorded_options(earlier, name, set(flags.values()))
            recorded = _without_overruled(recorded, typed, earlier.training.get("columns", []))
            left_out = {*typed, *OF_THE_SHAPE} if fits else set(typed)
            kept = {flag: texts for flag, texts in recorded.items() if flag not in left_out}
            _refuse_board_folder(kept.get("--board", []), name)
            switches = [flag for flag, texts in kept.items() if not texts]
            args = [*switches, *(f"{flag}={text}" for flag, texts in kept.items() for text in texts), *args]
            typed = recorded | typed
        rest = super().parse_args(ctx, args)
        ctx.params |= {"earlier": earlier, "typed": typed}
        return rest


def _texts(value: Any) -> list[str]:
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []


def _recorded_options(model: "edgeelm.Model", name: str, known: set[str]) -> Typed:
    if "options" not in model.training:
        raise EdgeElmError(
            f"{name} records no options: it was made in Python, by another command or by an earlier edgeelm. "
            "Train it once with the options spelled out; edgeelm info shows what it was given."
        )
    if unknown := [flag for flag in model.training["options"] if flag not in known]:
        raise EdgeElmError(
            f"{name} was trained with {quoted(unknown[0])}, which this edgeelm cannot repeat. Upgrade it."
        )
    return dict(model.training["options"])


def _without_overruled(recorded: Typed, typed: Typed, columns: list[str]) -> Typed:
    """Return the recorded options, less those that the typed ones contradict.

    Those are a --drop of a column that is now kept, a --keep of a dropped one, and the other way to give the speed.
    """
    from edgeelm.data.names import loose

    def column(text: str) -> str:
        is_position = text not in columns and text.isdecimal() and 1 <= int(text) <= len(columns)
        return loose(columns[int(text) - 1] if is_position else text)

    speed_flags = {"--rpm", "--rpm-from"}
    remaining = {
        flag: texts for flag, texts in recorded.items() if not (flag in speed_flags and speed_flags & set(typed))
    }
    for flag, opposite in (("--drop", "--keep"), ("--keep", "--drop")):
        overruled = set(map(column, typed.get(opposite, [])))
        remaining[flag] = [text for text in recorded.get(flag, []) if column(text) not in overruled]
        if not remaining[flag]:
            del remaining[flag]
    return remaining


def _refuse_board_folder(recorded: list[str], name: str) -> None:
    """Refuse to repeat a board that was given as a folder.

    A model keeps no absolute path, and must not choose a folder whose commands would be run.
    """
    from edgeelm.export.board_file import board_names

    for board in recorded:
        if board not in board_names():
            raise UsageError(
                f"{name} was trained for the board folder {quoted(board)}, which --like does not look for. "
                "Pass --board again, with its path."
            )


def _without_place(text: str) -> str:
    """Return an option's value as a model records it, which is without the absolute path of a folder."""
    from edgeelm.jobs.origin import portable

    path = Path(text)
    is_place = path.is_absolute() and path.name and os.path.isdir(path)  # noqa: PTH112
    return f"./{portable([path])[0]}" if is_place else text  # a bare name could be that of a shipped board


def size(text: str) -> int:
    """Return the bytes that a text such as 16k stands for. The help shows the name of this function, as SIZE."""
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([km]?)(?:i?b)?", text.strip().lower())
    if not match or not (n_bytes := int(float(match[1]) * 1024 ** ["", "k", "m"].index(match[2]))):
        raise click.BadParameter(f"{text!r} is not a size. Write bytes as 512, 4k or 1.5m; k is 1,024.")
    return n_bytes


def count(text: str) -> int:
    """Return the number that a text such as 150k stands for. The help shows the name of this function, as COUNT."""
    match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([km]?)", re.sub(r"[,_](?=\d{3})", "", text.strip().lower()))
    if not match or not (number := round(float(match[1]) * 1000 ** ["", "k", "m"].index(match[2]))):
        raise click.BadParameter(f"{text!r} is not a count. Write it as 5000, 150k or 1.5m; k is 1,000.")
    return number


def _share_or_rate(text: str) -> float | str:
    return text if "/" in text else float(text)


def _auto_or(number: click.ParamType, metavar: str) -> dict[str, Any]:
    """Return the settings of an option that takes a number, or by default leaves it to training."""

    def convert(text: str) -> Any:
        return "auto" if text.lower() == "auto" else number(text)

    return {"type": convert, "default": "auto", "metavar": f"{metavar}|auto"}


def _monitor_choice(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> str | dict[str, float]:
    switches = {"on", "off"}.intersection(given)
    if switches and len(set(given)) > 1:
        raise click.BadParameter("give on, or off, or settings. Any setting turns the monitor on.")
    return given[0] if switches else options.monitor_settings(ctx, param, given)


@click.command(cls=TrainCommand)
@click.argument("data", nargs=-1, type=PATH)
@options.output("model.elm", "The model file to write.")
@click.option(
    "--like",
    type=PATH,
    metavar="MODEL",
    help="Repeat the options that MODEL was trained with, on its data or on DATA. Options given here replace its own.",
)
@click.option(
    "--fits",
    type=PATH,
    metavar="MODEL",
    help="As --like, and keep MODEL's features and shape, so that its --loadable firmware opens the new weights.",
)
@options.data_layout
@options.features
@click.option(
    "--false-alarm-rate",
    type=_share_or_rate,
    metavar="X|N/day",
    help="The share of healthy rows that a detector may flag (default: 0.01), or its monitor's alarms: 1/day, 2/hour.",
)
@click.option(
    "--monitor",
    multiple=True,
    metavar="on|off|NAME=X",
    callback=_monitor_choice,
    help="off: no monitor, and none charged to the budget. on: one even for a table whose rows have no order. "
    "Or override a setting: memory, alarm, clear; switch, unknown; sensors.",
)
@click.option("--recursive", is_flag=True, help="Forecast one step and feed it back, instead of all steps at once.")
@click.option("--test", type=PATH, metavar="DATA", help="Score the finished model on this. Nothing is chosen on it.")
@click.option("--hidden", "n_hidden", **_auto_or(click.INT, "N"), help="Neurons in the hidden layer.")
@click.option(
    "--activation",
    default="auto",
    metavar="A[,A...]|auto",
    help="relu, leaky_relu, tanh, sigmoid, sin, cos or linear. Several share the neurons equally.",
)
@click.option("--C", "C", **_auto_or(click.FLOAT, "X"), help="Higher fits the training rows more closely.")
@click.option("--weight-scale", **_auto_or(click.FLOAT, "X"), help="The steepness of random neurons.")
@click.option(
    "--effort",
    type=click.Choice(["fast", "balanced", "best"]),
    default="balanced",
    show_default=True,
    help="fast: try random neurons. balanced: also select the useful ones. best: also adjust their weights.",
)
@click.option("--flash", type=size, help="The flash that the model's code and constants may take, such as 16k.")
@click.option("--ram", type=size, help="The RAM that the model may take, stack included.")
@click.option(
    "--instructions",
    type=count,
    help="The most that one answer may take, with its features and the monitor, such as 150k. Cycles on AVR.",
)
@options.board
@options.precision
@options.counts_per_unit
@options.balanced
@click.option("--learnable", is_flag=True, help="Keep what is needed to go on learning, with update or on the device.")
@click.option(
    "--forgetting",
    type=float,
    metavar="X",
    help="Each new row multiplies the weight of older ones by X: 0.999 remembers about 1,000. Implies --learnable.",
)
@click.option(
    "--spare-classes",
    type=int,
    metavar="N",
    help="Slots for classes that the device is taught later. Implies --learnable.",
)
@click.option("--ensemble", type=COUNT, default=1, metavar="N", help="Train with N seeds, and report their spread.")
@click.option(
    "--combine",
    type=click.Choice(["average", "best"]),
    help="What an ensemble keeps: the average, which is N times as wide (the default), or the best seed.",
)
@click.option(
    "--method",
    type=click.Choice(["elm", "i-elm", "ci-elm", "ei-elm", "hinge", "hinge-ovo", "chaos"]),
    default="elm",
    help="Instead of the usual fit: grow neuron by neuron, use the hinge loss, or search the hidden weights.",
)
@click.option(
    "--target-error", type=float, metavar="X", help="Stop growing at this training RMSE, in deviations of the target."
)
@click.option(
    "--solver",
    type=click.Choice(["auto", "cholesky", "svd", "qr", "cg", "dual"]),
    default="auto",
    help="How the read-out is solved. With --C inf, it is the minimum-norm solution.",
)
@click.option("--scheduler", metavar="ADDRESS", help="Have this Dask cluster make the passes over a large input.")
@options.seed
@options.keep_examples
@options.force
@options.reading
@options.as_json
def train(
    data: tuple[Path, ...],
    output: Path,
    like: Path | None,
    fits: Path | None,
    earlier: "edgeelm.Model | None",
    typed: Typed,
    test: Path | None,
    force: bool,
    as_json: bool,
    **chosen: Any,
) -> None:
    """Train a model on tables, recordings or a series.

    Whatever you leave open is chosen on held-out rows.

    \b
    Examples:
      edgeelm train pumps.csv
      edgeelm train pumps.xlsx --target fault --drop operator --group pump_id
      edgeelm train pumps.csv --flash 4k --ram 512 --board cortex-m0 --precision int --effort best
      edgeelm train recordings/ --window 1024
      edgeelm train healthy/ --window 1024 --task anomaly --learnable
      edgeelm train flow.csv --task forecast --lags 48 --horizon 12
      edgeelm train this_year/ --like pump.elm -o pump2.elm
      edgeelm train june/ --fits pump.elm -o june.elm
    """
    from edgeelm.cli.tables import scorecard
    from edgeelm.data.names import expand
    from edgeelm.jobs.origin import differences, recorded_paths
    from edgeelm.outputs import check_output
    from edgeelm.report.description import describe
    from edgeelm.report.model_text import differences_in_words, next_steps, summary

    earlier_path = like or fits
    if not data:
        if not (earlier and earlier_path):
            raise click.UsageError("Missing argument 'DATA...'.")
        data = tuple(recorded_paths(earlier, earlier_path))
    check_output(output, "model", [*data, *(expand(test) if test else ()), *filter(None, [earlier_path])], force)
    model = _trained(data, earlier if fits else None, **chosen)
    recorded = {flag: list(map(_without_place, texts)) for flag, texts in typed.items()}
    model = replace(model, training={**model.training, "options": recorded})
    model.save(output)
    facts = {"model": output, **describe(model)}
    lines = labelled([*summary(facts), ("Saved", str(output))])
    if like and earlier:
        facts["like"] = differences(earlier, model)
        lines += ["", differences_in_words(facts["like"], like)]
    if fits:
        facts["fits"] = fits
    if test:
        try:
            facts["test"] = edgeelm.evaluate(model, [test], extrapolate=True)
        except EdgeElmError as error:
            show(facts, lines, as_json)
            raise EdgeElmError(f"{output} is saved, but not tested. {error}") from error
        lines += ["", f"Test on {test}", *scorecard(facts["test"], model)]
    show(facts, [*lines, "", *headed("Next", aligned(next_steps(facts), left=2))], as_json)


def _trained(data: tuple[Path, ...], fits: "edgeelm.Model | None", **chosen: Any) -> "edgeelm.Model":
    """Sort the options into the objects that `edgeelm.train` takes, and call it."""
    from edgeelm.variants import variant_of

    signals = edgeelm.SignalOptions(
        **take(chosen, "features", "false_alarm_rate", "recursive", "counts_per_unit", "monitor")
    )
    learnable = edgeelm.Learnable.chosen(**take(chosen, "learnable", "forgetting", "spare_classes"))
    settings = edgeelm.Settings(
        variant=variant_of(**take(chosen, "method", "ensemble", "combine", "target_error")),
        budget=edgeelm.chip_budget(**take(chosen, "flash", "ram", "board", "precision", "instructions")),
        **take(chosen, "n_hidden", "activation", "C", "weight_scale", "effort", "seed", "solver"),
    )
    others, reading = take(chosen, "balanced", "keep_examples", "scheduler"), chosen.pop("reading")
    layout = edgeelm.DataOptions(**chosen, **reading)  # the options that are left describe the data
    return edgeelm.train(data, layout, settings, signals=signals, learnable=learnable, fits=fits, **others)
