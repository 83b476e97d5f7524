import re
from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import (
    COUNT,
    PATH,
    READING,
    AutoOr,
    ByteCount,
    board_option,
    counts_option,
    data_options,
    features_option,
    force_option,
    json_option,
    keep_examples_option,
    monitor_choice_option,
    precision_option,
    reading_options,
    seed_option,
)
from edgeelm.cli.repeating import Repeatable, data_to_read, earlier_model, fits_option, like_option, with_options
from edgeelm.cli.terminal import aligned, headed, labelled, show
from edgeelm.errors import EdgeElmError

SECTIONS = {
    "Reading the data": "target drop keep task group group_from balanced test",
    "Reading text files": READING,
    "Recordings": "window hop sample_rate clips channels features",
    "Slow readings, and naming faults": "context rpm rpm_from orders bearing",
    "Anomalies and forecasts": "normal false_alarm_rate monitor lags horizon time recursive",
    "The model": "effort hidden activation C weight_scale seed",
    "Fitting a chip": "flash ram instructions board precision counts_per_unit",
    "Learning later": "learnable forgetting spare_classes",
    "Other ways to train": "ensemble combine method target_error solver scheduler",
}


class CountWithSuffix(click.ParamType):
    name = "count"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> int:
        match = re.fullmatch(r"(\d{1,10}(?:\.\d+)?) ?([km]?)", re.sub(r"[,_](?=\d{3})", "", str(value).strip().lower()))
        if not match or not (count := round(float(match[1]) * 1000 ** ["", "k", "m"].index(match[2]))):
            self.fail(f"{value!r} is not a count. Write it as 5000, 150k or 1.5m; k is 1,000.", param, ctx)
        return count


def _share_or_rate(text: str) -> float | str:
    return text if "/" in text else float(text)


@click.command(cls=Repeatable, sections=SECTIONS)
@click.argument("data", nargs=-1, type=PATH)
@click.option("-o", "--output", type=PATH, default="model.elm", show_default=True, help="The model file to write.")
@like_option
@fits_option
@data_options
@features_option
@click.option(
    "--false-alarm-rate",
    type=_share_or_rate,
    metavar="X|N/day",
    help="The share of healthy rows that a detector may flag (default: 0.01), or its monitor's alarms: 1/day, 2/hour.",
)
@monitor_choice_option
@click.option("--recursive", is_flag=True, help="Forecast one step and feed it back, instead of all steps at once.")
@click.option("--test", type=PATH, metavar="DATA", help="Score the finished model on this. Nothing is chosen on it.")
@click.option("--hidden", type=AutoOr(click.INT, "N"), default="auto", help="Neurons in the hidden layer.")
@click.option(
    "--activation",
    default="auto",
    metavar="A[,A...]|auto",
    help="relu, leaky_relu, tanh, sigmoid, sin, cos or linear. Several share the neurons equally.",
)
@click.option(
    "--C", "C", type=AutoOr(click.FLOAT, "X"), default="auto", help="Higher fits the training rows more closely."
)
@click.option("--weight-scale", type=AutoOr(click.FLOAT, "X"), default="auto", help="The steepness of random neurons.")
@click.option(
    "--effort",
    type=click.Choice(["fast", "balanced", "best"]),
    default="balanced",
    show_default=True,
    help="fast: one solve. balanced: also select neurons. best: also refine them.",
)
@click.option("--flash", type=ByteCount(), help="The flash that the model's code and constants may take, such as 16k.")
@click.option("--ram", type=ByteCount(), help="The RAM that the model may take, stack included.")
@click.option(
    "--instructions",
    type=CountWithSuffix(),
    help="The most that one prediction may take, features included, such as 150k. Cycles on AVR.",
)
@board_option
@precision_option
@counts_option
@click.option("--balanced", is_flag=True, help="Give rare classes as much weight as common ones.")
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
@click.option(
    "--ensemble",
    type=COUNT,
    default=1,
    metavar="N",
    help="Train with N seeds, and report their spread.",
)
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
@seed_option
@keep_examples_option
@force_option
@reading_options
@json_option
def command(
    data: tuple[Path, ...],
    output: Path,
    like: Path | None,
    fits: Path | None,
    test: Path | None,
    balanced: bool,
    keep_examples: bool,
    scheduler: str | None,
    force: bool,
    as_json: bool,
    reading: dict[str, Any],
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
    from edgeelm.data import DataOptions
    from edgeelm.data.names import expand
    from edgeelm.firmware.budget import chip_budget
    from edgeelm.jobs.origin import differences
    from edgeelm.jobs.train import train
    from edgeelm.outputs import check_output
    from edgeelm.report.description import describe
    from edgeelm.report.evaluation import evaluate
    from edgeelm.report.model_text import differences_in_words, next_steps, summary
    from edgeelm.training import Settings
    from edgeelm.training.learnable import Learnable
    from edgeelm.training.options import SignalOptions
    from edgeelm.variants.options import variant_of

    def taken(*names: str) -> list[Any]:
        return [chosen.pop(name) for name in names]

    data = data_to_read(data, like or fits)
    check_output(output, "model", [*data, *(expand(test) if test else ()), *filter(None, [like, fits])], force)
    signals = SignalOptions(*taken("features", "false_alarm_rate", "recursive", "counts_per_unit", "monitor"))
    learnable = Learnable.chosen(*taken("learnable", "forgetting", "spare_classes"))
    settings = Settings(
        n_hidden=chosen.pop("hidden"),
        variant=variant_of(*taken("method", "ensemble", "combine", "target_error")),
        budget=chip_budget(*taken("flash", "ram", "board", "precision", "instructions")),
        **{name: chosen.pop(name) for name in ("activation", "C", "weight_scale", "effort", "seed", "solver")},
    )
    model = train(
        data,
        DataOptions(**chosen, **reading),
        settings,
        balanced=balanced,
        keep_examples=keep_examples,
        signals=signals,
        learnable=learnable,
        scheduler=scheduler,
        fits=earlier_model() if fits else None,
    )
    model = with_options(model)
    model.save(output)
    facts = {"model": output, **describe(model)}
    lines = labelled([*summary(facts), ("Saved", str(output))])
    if like:
        facts["like"] = differences(earlier_model(), model)
        lines += ["", differences_in_words(facts["like"], like)]
    if fits:
        facts["fits"] = fits
    if test:
        try:
            facts["test"] = evaluate(model, [test], extrapolate=True)
        except EdgeElmError as error:
            show(facts, lines, as_json)
            raise EdgeElmError(f"{output} is saved, but not tested. {error}") from error
        lines += ["", f"Test on {test}", *scorecard(facts["test"], model)]
    show(facts, [*lines, "", *headed("Next", aligned(next_steps(facts), left=2))], as_json)
