from pathlib import Path
from typing import Any

import click

from edgeelm.cli.options import (
    PATH,
    AutoOr,
    ByteCount,
    board_option,
    data_argument,
    data_options,
    json_option,
    precision_option,
    seed_option,
)
from edgeelm.cli.terminal import show
from edgeelm.files import refuse_to_overwrite


@click.command()
@data_argument
@click.option("-o", "--output", type=PATH, default="model.elm", show_default=True, help="The model file to write.")
@data_options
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
@board_option
@precision_option
@click.option("--balanced", is_flag=True, help="Give rare classes as much weight as common ones.")
@seed_option
@json_option
def command(
    data: tuple[Path, ...], output: Path, test: Path | None, balanced: bool, as_json: bool, **chosen: Any
) -> None:
    """Train a model on tables, recordings or a series.

    Whatever you leave open is chosen on held-out rows.

    \b
    Examples:
      edgeelm train pumps.csv
      edgeelm train pumps.xlsx --target fault --drop operator --group pump_id
      edgeelm train pumps.csv --flash 4k --ram 512 --board cortex-m0 --precision int --effort best
    """
    from edgeelm.cli.scorecards import scorecard
    from edgeelm.cli.summaries import frontier_lines, labelled, model_lines
    from edgeelm.data import DataOptions
    from edgeelm.report.description import describe
    from edgeelm.report.evaluation import evaluate
    from edgeelm.search.budget import chip_budget
    from edgeelm.search.train import train
    from edgeelm.training import Settings

    refuse_to_overwrite(output, [*data, *filter(None, [test])])
    budget = chip_budget(*map(chosen.pop, ("flash", "ram", "board", "precision")))
    settings = Settings(
        *map(chosen.pop, ("hidden", "activation", "C", "weight_scale", "effort", "seed")), budget=budget
    )
    model = train(data, DataOptions(**chosen), settings, balanced=balanced)
    facts = {"model": output, **describe(model)}
    lines = [*model_lines(facts), *labelled([("Saved", str(output))]), *frontier_lines(facts)]
    if test:
        facts["test"] = evaluate(model, [test])
        lines += ["", f"Test on {test}", *scorecard(facts["test"])]
    model.save(output)
    show(facts, lines, as_json)
